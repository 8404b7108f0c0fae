#include "verify/step_check.hpp"

#include "verify/inspection.hpp"

#include <bench_host/random.hpp>

#include <fmt/format.h>

#include <numeric>

namespace bh::host {
namespace {

/// A power of two at which a probe's gradients lie well inside fp16's range.
double first_loss_scale(const StepGraphs& graphs) {
  const Network& network = graphs.network();
  const Batches& batches = graphs.batches();
  const auto samples = static_cast<double>(std::reduce(batches.begin(), batches.end()));
  const auto pixels = static_cast<double>(network.tensor(network.output).shape.pixels());
  const double wanted = network.labels >= 0 ? 64 * samples : 2048 / pixels;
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

StepChecker::StepChecker(Subject& subject, Oracle& oracle, const Dataset& data, Findings& findings,
                         bool inspects)
    : subject_(subject), oracle_(oracle), data_(data), findings_(findings),
      full_(oracle, subject.workload(), data, Use::step, subject.full_step()),
      runner_(subject, oracle),
      error_kind_(subject.workload().has_backward() || !has_kinks(full_.network().graph)
                      ? ProbeKind::quiet
                      : ProbeKind::live),
      best_kind_(error_kind_) {
  const Trainer* trainer = runner_.trainer();
  const bool can = inspects && trainer != nullptr &&
                   count_stages(trainer->executor(), trainer->executor().full_plan()) > 1;
  inspects_ = subject.team().largest(can ? 0 : 1) == 0;
}

void StepChecker::start_over() {
  runner_.start_over();
  piled_.clear();
}

Trial StepChecker::next_trial(const StepGraphs& graphs, ProbeKind kind) {
  const Workload& workload = subject_.workload();
  Trial trial = make_trial(graphs, workload, data_, kind,
                           random_bits(random_key(workload.seed, when_.c_str()), trials_++));
  double& scale = experience_[{&graphs, kind}].loss_scale;
  trial.loss_scale = scale = scale > 0 ? scale : first_loss_scale(graphs);
  trial.earlier_gradients = graphs.use() == Use::step ? piled_ : Arrays();
  return trial;
}

StepOutcome StepChecker::run(Trial& trial, ProbeKind kind) {
  StepOutcome outcome = runner_.run(trial);
  outcome.update.place += outcome.update.place.empty() ? "" : ' ' + when_;
  if (Experience& known = experience_[{&trial.graphs, kind}];
      known.loss_scale != trial.loss_scale) {
    known = {trial.loss_scale, {}};
  }
  return outcome;
}

/// Returns whether that settles it. If each group is right, and the step gave what its groups gave
/// one by one, it does not matter how far rounding has carried the results from the exact ones.
bool StepChecker::inspect_groups(const Trial& trial, const Arrays& results, Outcome& outcome) {
  const Team& team = subject_.team();
  runner_.load(trial);
  Inspection found = inspect(runner_.trainer()->executor(), trial, runner_.trainer()->write_mode());
  merge(outcome.findings, found.findings);
  if (&trial.graphs == &full_) {
    findings_.groups_checked =
        std::max(findings_.groups_checked, found.findings.groups_checked / trial.batches.size());
  }
  if (team.largest(found.fault.passed() ? 0 : 1) > 0) {
    outcome.passed = false;
    outcome.fault = found.fault;
    outcome.fault.place += ' ' + when_;
    outcome.certain = team.largest(found.certain ? 1 : 0) > 0;
    return true;
  }
  trial.average_over_ranks(found.results);
  const Judgement tie =
      judge(trial.graphs.evaluator(), results, [&](Arithmetic) { return found.results; }, {false});
  outcome.inspected =
      team.largest(found.conclusive && tie.fault < 0 && tie.inconclusive.empty() ? 0 : 1) == 0;
  return outcome.inspected;
}

void StepChecker::judge_results(const Trial& trial, ProbeKind kind, const Arrays& results,
                                Outcome& outcome) {
  const Network& network = trial.graphs.network();
  Judgement found =
      judge(trial.graphs.evaluator(), results, std::bind_front(&Trial::compute, &trial),
            {.noise = &experience_[{&trial.graphs, kind}].noise,
             .spreads = {{network.output, trial.probe.output_spread}},
             .team = &subject_.team()});
  for (auto& [tensor, finding] : found.findings) {
    Finding& worst = finding_for(outcome.findings, network, tensor);
    if (worst.place.empty() || finding.share() > worst.share() || tensor == found.fault) {
      finding.place = name_of_result(network, tensor) + ' ' + when_;
      worst.consider(finding);
    }
  }
  outcome.findings.error = found.error;
  outcome.passed = subject_.team().largest(found.fault < 0 ? 0 : 1) == 0;
  outcome.certain = subject_.team().largest(found.certain ? 1 : 0) > 0;
  outcome.fault = found.fault >= 0 ? found.findings[found.fault] : Finding();
  outcome.inconclusive = std::move(found.inconclusive);
}

StepChecker::Outcome StepChecker::attempt(const StepGraphs& graphs, ProbeKind kind) {
  Outcome outcome;
  Trial trial = next_trial(graphs, kind);
  StepOutcome step = run(trial, kind);
  Arrays& results = step.results;
  outcome.findings.update = step.update;
  if (!inspects_ || !inspect_groups(trial, results, outcome)) {
    judge_results(trial, kind, results, outcome);
  }
  if (outcome.passed && !outcome.findings.update.passed()) {
    outcome.passed = false;
    outcome.certain = true;
    outcome.fault = outcome.findings.update;
  }
  if (subject_.gradients_pile_up() && graphs.use() == Use::step && piled_.empty()) {
    std::erase_if(results, [&](const auto& entry) {
      return graphs.network().tensor(entry.first).role != BH_GRADIENT;
    });
    const auto finite = [&](auto& one) {
      return std::isfinite(oracle_.sum_of_squares(one.second));
    };
    piled_ = std::ranges::all_of(results, finite) ? std::move(results) : Arrays();
  }
  return outcome;
}

StepChecker::Outcome StepChecker::check(const StepGraphs& graphs, ProbeKind kind) {
  Outcome outcome = until_decided([&] { return attempt(graphs, kind); });
  merge(findings_, outcome.findings);
  if (!outcome.passed) {
    throw Wrong(outcome.fault.passed() ? "a result is wrong on another rank"
                                       : outcome.fault.text());
  }
  if (kind == error_kind_ && &graphs == &full_ && std::isnan(findings_.error)) {
    findings_.error = outcome.findings.error;
  }
  return outcome;
}

/// With both kinds of probe, unless one settles it.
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
    const bool quiet_tells_more = !(second.findings.error > first.findings.error) &&
                                  (graphs.network().loss >= 0 || !first.inconclusive.empty());
    if (is_full && subject_.team().largest(quiet_tells_more ? 1 : 0) > 0) {
      best_kind_ = ProbeKind::quiet;
    }
  }
  if (subject_.team().largest(open.empty() ? 0 : 1) > 0 && findings_.inconclusive.empty()) {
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

/// Holds only the update to anything. Returns the step's results.
Arrays StepChecker::measure_error(Trial& trial) {
  StepOutcome step = run(trial, error_kind_);
  require_update(step.update);
  if (std::isnan(findings_.error)) {
    findings_.error =
        judge(full_.evaluator(), step.results, std::bind_front(&Trial::compute, &trial),
              {.measures_noise = false,
               .spreads = {{full_.network().output, trial.probe.output_spread}}})
            .error;
  }
  return std::move(step.results);
}

/// Returns whether the step looks right.
bool StepChecker::check_briefly() {
  constexpr double most_plausible_error = 0.05;
  Trial trial = next_trial(full_, error_kind_);
  const Arrays results = measure_error(trial);
  const bool plausible = subject_.team().largest(findings_.error) <= most_plausible_error;
  if (plausible && subject_.updates()) {
    Finding update = runner_.update_again(trial, results);
    update.place += " in step 2";
    require_update(update);
  }
  return plausible;
}

void StepChecker::check_first(bool briefly) {
  start_over();
  when_ = "in step 1";
  if (!briefly || !inspects_ || subject_.gradients_pile_up() || !check_briefly()) {
    check_conclusively(full_);
    when_ = "in step 2"; // It has the optimizer's state from the first, and any pile of gradients.
    if (subject_.gradients_pile_up() && runner_.steps() < 2) {
      check(full_, best_kind_);
    }
    if (std::isnan(findings_.error) || (subject_.updates() && runner_.steps() < 2)) {
      Trial trial = next_trial(full_, error_kind_);
      measure_error(trial);
    }
  }
  runner_.require_movement();
  piled_.clear();
  if (runner_.plan_sets_overflow() && subject_.workload().amp.dtype == BH_F16) {
    runner_.check_first_overflow(next_trial(full_, ProbeKind::live));
    runner_.check_first_overflow(next_trial(full_, ProbeKind::quiet));
  }
  runner_.check_overflow();
}

void StepChecker::check_again(const std::string& when) {
  start_over();
  when_ = when;
  if (inspects_) {
    check_conclusively(full_);
  } else {
    check(full_, best_kind_);
  }
  piled_.clear();
}

void StepChecker::check_short_step(const Batches& batches) {
  const StepGraphs graphs(oracle_, subject_.workload(), data_, Use::step, batches);
  start_over();
  when_ = "in an epoch's last step";
  check_conclusively(graphs);
  std::erase_if(experience_, [&](const auto& entry) { return entry.first.first == &graphs; });
  piled_.clear();
}

/// Without its groups, an evaluation shows only two numbers, which one fault in five may leave
/// near the right ones.
void StepChecker::check_evaluation(std::int64_t batch, const std::string& when) {
  constexpr int most_trials = 5;
  const StepGraphs graphs(oracle_, subject_.workload(), data_, Use::evaluation, {batch});
  when_ = when;
  for (int trial = 0; trial < most_trials && !check(graphs, ProbeKind::live).inspected; ++trial) {
  }
  std::erase_if(experience_, [&](const auto& entry) { return entry.first.first == &graphs; });
}

void StepChecker::load_probe() {
  start_over();
  runner_.load(next_trial(full_, error_kind_));
}

} // namespace bh::host
