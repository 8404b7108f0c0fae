#include "verify/step_check.hpp"

#include "verify/inspection.hpp"

#include <bench_host/random.hpp>

#include <fmt/format.h>

#include <numeric>

namespace bh::host {
namespace {

/// A power of two at which a probe's gradients lie well inside fp16's range.
double first_loss_scale(const StepGraphs& graphs, const Workload& workload) {
  const Network& network = graphs.network();
  const Batches& batches = graphs.batches();
  const auto samples = static_cast<double>(std::reduce(batches.begin(), batches.end()));
  // A mean's gradient should have a norm of about 64 in each pixel or token.
  double wanted = 64 * samples * static_cast<double>(network.labels_per_sample());
  if (workload.sums_loss) {
    wanted = 64.0 / workload.comm->size();
  } else if (network.labels < 0) {
    wanted = HUGE_VAL;
    for (const std::int32_t output : network.outputs) {
      const Shape& shape = network.tensor(output).shape;
      const auto area = static_cast<double>(shape.h * shape.w);
      wanted = std::min(wanted, network.targets.empty() ? 2048 / static_cast<double>(shape.pixels())
                                                        : 32 * samples * area * std::sqrt(shape.c));
    }
  }
  return std::exp2(std::clamp(std::floor(std::log2(wanted)), -14.0, 15.0));
}

void merge(Findings& all, const Findings& some) {
  for (const auto member : {&Findings::group, &Findings::loss, &Findings::output,
                            &Findings::gradient, &Findings::statistics, &Findings::update}) {
    if (!(some.*member).place.empty()) {
      (all.*member).consider(some.*member);
    }
  }
}

} // namespace

StepChecker::StepChecker(StepRunner& runner, Oracle& oracle, const Dataset& data,
                         Findings& findings, bool inspects)
    : runner_(runner), oracle_(oracle), data_(data), findings_(findings),
      full_(oracle, runner.workload(), data, Mode::step, runner.full_step()),
      trial_runner_(runner, oracle),
      error_kind_(runner.workload().has_backward() || !has_kinks(full_.network().graph)
                      ? ProbeKind::quiet
                      : ProbeKind::live),
      best_kind_(error_kind_) {
  const Trainer* trainer = trial_runner_.trainer();
  const bool can = inspects && trainer != nullptr &&
                   count_stages(trainer->executor(), trainer->executor().full_plan()) > 1;
  inspects_ = runner.comm().all(can);
}

void StepChecker::reset_history() {
  trial_runner_.reset_history();
  accumulated_.clear();
}

Trial StepChecker::next_trial(const StepGraphs& graphs, ProbeKind kind) {
  const Workload& workload = runner_.workload();
  Trial trial = make_trial(graphs, workload, data_, kind,
                           random_bits(random_key(workload.seed, when_.c_str()), trials_++));
  double& scale = history_[{&graphs, kind}].loss_scale;
  trial.loss_scale = scale = scale > 0 ? scale : first_loss_scale(graphs, workload);
  trial.earlier_gradients = graphs.mode() == Mode::step ? accumulated_ : Arrays();
  return trial;
}

StepOutcome StepChecker::run(Trial& trial, ProbeKind kind) {
  StepOutcome outcome = trial_runner_.run(trial);
  outcome.update.place += outcome.update.place.empty() ? "" : ' ' + when_;
  if (TrialHistory& known = history_[{&trial.graphs, kind}]; known.loss_scale != trial.loss_scale) {
    known = {trial.loss_scale, {}};
  }
  return outcome;
}

/// Returns whether that decides the step. If each group is right, and the step gave what its groups
/// gave one by one, it does not matter how far rounding has carried the results from the exact
/// ones.
bool StepChecker::inspect_groups(const Trial& trial, const Arrays& results, Outcome& outcome) {
  const Communicator& comm = runner_.comm();
  trial_runner_.load(trial);
  Inspection found =
      inspect(trial_runner_.trainer()->executor(), trial, trial_runner_.trainer()->write_mode());
  merge(outcome.findings, found.findings);
  if (&trial.graphs == &full_) {
    findings_.groups_checked =
        std::max(findings_.groups_checked, found.findings.groups_checked / trial.batches.size());
  }
  if (!comm.all(found.fault.passed())) {
    outcome.passed = false;
    outcome.fault = found.fault;
    outcome.fault.place += ' ' + when_;
    outcome.certain = comm.any(found.certain);
    return true;
  }
  trial.average_over_ranks(found.results);
  const ToleranceReport agreement = check_tolerances(
      trial.graphs.evaluator(), results, [&](Arithmetic) { return found.results; }, {false});
  outcome.inspected =
      comm.all(found.conclusive && agreement.fault < 0 && agreement.inconclusive.empty());
  return outcome.inspected;
}

void StepChecker::check_results(const Trial& trial, ProbeKind kind, StepOutcome step,
                                Outcome& outcome) {
  const Network& network = trial.graphs.network();
  std::erase_if(step.results,
                [&](const auto& entry) { return step.out_of_range.contains(entry.first); });
  ToleranceReport found = check_tolerances(trial.graphs.evaluator(), step.results,
                                           std::bind_front(&Trial::compute, &trial),
                                           {.excuses_swamped = true,
                                            .noise = &history_[{&trial.graphs, kind}].noise,
                                            .spreads = trial.probe.output_spreads,
                                            .comm = &runner_.comm()});
  for (auto& [tensor, finding] : found.findings) {
    Finding& worst = finding_for(outcome.findings, network, tensor);
    if (worst.place.empty() || finding.share() > worst.share() || tensor == found.fault) {
      finding.place = name_of_result(network, tensor) + ' ' + when_;
      worst.consider(finding);
    }
  }
  outcome.findings.error = step.out_of_range.empty() ? found.error : HUGE_VAL;
  outcome.passed = runner_.comm().all(found.fault < 0);
  outcome.certain = runner_.comm().any(found.certain);
  outcome.fault = found.fault >= 0 ? found.findings[found.fault] : Finding();
  outcome.inconclusive = std::move(found.inconclusive);
  outcome.inconclusive.merge(step.out_of_range);
}

StepChecker::Outcome StepChecker::attempt(const StepGraphs& graphs, ProbeKind kind) {
  Outcome outcome;
  Trial trial = next_trial(graphs, kind);
  StepOutcome step = run(trial, kind);
  Arrays& results = step.results;
  outcome.findings.update = step.update;
  if (!inspects_ || !inspect_groups(trial, results, outcome)) {
    check_results(trial, kind, step, outcome);
  }
  if (outcome.passed && !outcome.findings.update.passed()) {
    outcome.passed = false;
    outcome.certain = true;
    outcome.fault = outcome.findings.update;
  }
  if (runner_.gradients_accumulate() && graphs.mode() == Mode::step && accumulated_.empty()) {
    std::erase_if(results, [&](const auto& entry) {
      return graphs.network().tensor(entry.first).role != BH_GRADIENT;
    });
    const auto finite = [&](auto& one) { return oracle_.is_finite(one.second); };
    accumulated_ = std::ranges::all_of(results, finite) ? std::move(results) : Arrays();
  }
  return outcome;
}

StepChecker::Outcome StepChecker::check(const StepGraphs& graphs, ProbeKind kind) {
  Outcome outcome = until_decided([&] { return attempt(graphs, kind); });
  merge(findings_, outcome.findings);
  if (!outcome.passed) {
    throw VerificationError(outcome.fault.passed() ? "a result is wrong on another rank"
                                                   : outcome.fault.text());
  }
  if (kind == error_kind_ && &graphs == &full_ && std::isnan(findings_.error)) {
    findings_.error = outcome.findings.error;
  }
  return outcome;
}

/// With both kinds of probe, unless the first is conclusive.
void StepChecker::check_conclusively(const StepGraphs& graphs) {
  const bool kinked = has_kinks(graphs.network().graph);
  const bool is_full = &graphs == &full_;
  const Outcome first = check(graphs, kinked ? ProbeKind::live : ProbeKind::quiet);
  std::set<std::int32_t> open = first.inconclusive;
  if (is_full) {
    findings_.inspected = first.inspected;
    best_kind_ = kinked ? ProbeKind::live : ProbeKind::quiet;
  }
  if (kinked && !first.inspected) {
    when_ = when_ == "in step 1" ? "in step 2" : when_;
    const Outcome second = check(graphs, ProbeKind::quiet);
    std::erase_if(open, [&](std::int32_t tensor) { return !second.inconclusive.contains(tensor); });
    const bool quiet_is_tighter = !(second.findings.error > first.findings.error) &&
                                  (graphs.network().loss >= 0 || !first.inconclusive.empty());
    if (is_full && runner_.comm().any(quiet_is_tighter)) {
      best_kind_ = ProbeKind::quiet;
    }
  }
  if (runner_.comm().any(!open.empty()) && findings_.inconclusive.empty()) {
    findings_.inconclusive = fmt::format(
        "rounding in this precision changes {} by more than half its size, even in a right "
        "backend, so right cannot be told from wrong",
        open.empty() ? "a result" : name_of_result(graphs.network(), *open.rbegin()));
  }
}

void StepChecker::require_update(const Finding& update) {
  if (!update.place.empty()) {
    findings_.update.consider(update);
  }
  update.require();
}

/// Checks the update, and only records the results' error. Returns the step's results.
Arrays StepChecker::measure_error(Trial& trial) {
  StepOutcome step = run(trial, error_kind_);
  require_update(step.update);
  if (std::isnan(findings_.error)) {
    findings_.error =
        check_tolerances(full_.evaluator(), step.results, std::bind_front(&Trial::compute, &trial),
                         {.measures_noise = false, .spreads = trial.probe.output_spreads})
            .error;
  }
  return std::move(step.results);
}

/// Returns whether the step looks right.
bool StepChecker::check_briefly() {
  constexpr double most_plausible_error = 0.05;
  Trial trial = next_trial(full_, error_kind_);
  const Arrays results = measure_error(trial);
  const bool plausible = runner_.comm().largest(findings_.error) <= most_plausible_error;
  if (plausible && runner_.updates()) {
    Finding update = trial_runner_.update_again(trial, results);
    update.place += " in step 2";
    require_update(update);
  }
  return plausible;
}

void StepChecker::check_first(bool briefly) {
  reset_history();
  when_ = "in step 1";
  if (!briefly || !inspects_ || runner_.gradients_accumulate() || !check_briefly()) {
    check_conclusively(full_);
    when_ = "in step 2"; // It has the optimizer's state from the first, and accumulated gradients.
    if (runner_.gradients_accumulate() && trial_runner_.steps() < 2) {
      check(full_, best_kind_);
    }
    if (std::isnan(findings_.error) || (runner_.updates() && trial_runner_.steps() < 2)) {
      Trial trial = next_trial(full_, error_kind_);
      measure_error(trial);
    }
  }
  accumulated_.clear();
  if (!runner_.recipe().plain) {
    trial_runner_.check_recipe(next_trial(full_, error_kind_));
  }
  trial_runner_.require_movement();
  if (trial_runner_.plan_sets_overflow() && runner_.workload().amp.dtype == BH_F16) {
    trial_runner_.check_first_overflow(next_trial(full_, ProbeKind::live));
    trial_runner_.check_first_overflow(next_trial(full_, ProbeKind::quiet));
  }
  trial_runner_.check_overflow();
}

void StepChecker::check_again(const std::string& when) {
  reset_history();
  when_ = when;
  if (inspects_) {
    check_conclusively(full_);
  } else {
    check(full_, best_kind_);
  }
  accumulated_.clear();
}

void StepChecker::check_short_step(const Batches& batches) {
  const StepGraphs graphs(oracle_, runner_.workload(), data_, Mode::step, batches);
  reset_history();
  when_ = "in an epoch's last step";
  check_conclusively(graphs);
  std::erase_if(history_, [&](const auto& entry) { return entry.first.first == &graphs; });
  accumulated_.clear();
}

/// Without its groups, an evaluation shows only two numbers, which one fault in five may leave
/// near the right ones.
void StepChecker::check_evaluation(std::int64_t batch, const std::string& when) {
  constexpr int most_trials = 5;
  const StepGraphs graphs(oracle_, runner_.workload(), data_, Mode::evaluation, {batch});
  when_ = when;
  for (int trial = 0; trial < most_trials && !check(graphs, ProbeKind::live).inspected; ++trial) {
  }
  std::erase_if(history_, [&](const auto& entry) { return entry.first.first == &graphs; });
}

void StepChecker::load_probe() {
  reset_history();
  trial_runner_.load(next_trial(full_, error_kind_));
}

} // namespace bh::host
