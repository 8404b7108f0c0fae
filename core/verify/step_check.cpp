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

std::string name_of_result(const Network& network, std::int32_t tensor) {
  for (const Variable& variable : network.variables) {
    if (variable.gradient == tensor) {
      return "the gradient of " + network.tensor(variable.tensor).name;
    }
  }
  return tensor == network.loss             ? "the loss"
         : tensor == network.correct        ? "the count of right predictions"
         : tensor == network.output         ? "the output"
         : tensor == network.input_gradient ? "the gradient of the input"
                                            : network.tensor(tensor).name;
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
    : subject_(subject), trainer_(dynamic_cast<Trainer*>(&subject)), oracle_(oracle), data_(data),
      findings_(findings), full_(oracle, subject.workload(), Use::step, subject.full_step()),
      inspects_(inspects && trainer_ != nullptr &&
                count_stages(trainer_->executor(), trainer_->executor().full_plan()) > 1),
      updates_(subject, oracle),
      error_kind_(subject.workload().has_backward() || !has_kinks(full_.network().graph)
                      ? ProbeKind::quiet
                      : ProbeKind::live) {
  inspects_ = subject.team().largest(inspects_ ? 0 : 1) == 0;
}

void StepChecker::start_over() {
  subject_.start_over();
  updates_.start_over();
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

/// If it `poisons`, the gradients hold what the step must clear or overwrite.
void StepChecker::load(const Trial& trial, bool poisons) {
  constexpr double poison = 1000;
  trial.load(subject_);
  if (trainer_ == nullptr) {
    return;
  }
  poison_workspace(trainer_->executor());
  trainer_->executor().model().clear_gradients();
  const std::vector<Variable>& variables = trial.graphs.network().variables;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (variables[i].gradient < 0) {
      continue;
    }
    const Placed gradient = subject_.place(i, Facet::gradient);
    if (!trial.earlier_gradients.empty()) {
      oracle_.store(trial.earlier_gradients.at(variables[i].gradient), gradient);
    } else if (poisons && !subject_.gradients_pile_up()) {
      oracle_.store(oracle_.random(shape_of(gradient.view), BH_F16, 0, 0, poison), gradient);
    }
  }
}

Arrays StepChecker::results_of(const Trial& trial) {
  const StepGraphs& graphs = trial.graphs;
  const Network& network = graphs.network();
  Arrays results;
  for (const std::int32_t tensor : {network.loss < 0 ? network.output : -1, network.input_gradient}) {
    if (graphs.results().contains(tensor)) {
      results[tensor] = oracle_.fetch(subject_.place_result(tensor));
    }
  }
  for (std::size_t i = 0; i < network.variables.size(); ++i) {
    const Variable& variable = network.variables[i];
    if (variable.gradient >= 0) {
      results[variable.gradient] = oracle_.fetch(subject_.place(i, Facet::gradient));
    } else if (graphs.results().contains(variable.tensor)) {
      results[variable.tensor] = oracle_.fetch(subject_.place(i, Facet::value));
    }
  }
  trial.add_sums(subject_.read_state(), results);
  return results;
}

/// Whether a gradient is not finite, on any rank. A step must then have been skipped.
bool StepChecker::overflowed(const Trial& trial, const Arrays& results, bool skipped) {
  const Network& network = trial.graphs.network();
  bool found = skipped && subject_.gradients_pile_up(); // The step has cleared them.
  for (const auto& [tensor, array] : results) {
    const bool of_parameter = network.tensor(tensor).role == BH_GRADIENT;
    if ((!of_parameter && tensor != network.input_gradient) ||
        std::isfinite(oracle_.sum_of_squares(array))) {
      continue;
    }
    found = true;
    if (of_parameter && !skipped && subject_.updates() && subject_.scale_is_dynamic()) {
      throw Wrong(fmt::format("{} is not finite at a loss scale of {:g}, and yet the overflow flag "
                              "was not set, so the update was not skipped. {}",
                              name_of_result(network, tensor), trial.loss_scale,
                              node_text(network.graph, *trial.graphs.evaluator().source_of(tensor))));
    }
  }
  return subject_.team().largest(found ? 1 : 0) > 0;
}

/// Runs the step, at lower loss scales if it overflows, and checks its update.
Arrays StepChecker::run(Trial& trial, ProbeKind kind, Findings& findings) {
  constexpr int most_reductions = 3;
  constexpr double reduction = 32;
  const Evidence* evidence = trainer_ != nullptr ? trainer_->evidence() : nullptr;
  ++steps_;
  for (int reductions = 0;; ++reductions) {
    load(trial, true);
    // At the usual rates, weight decay would move a weight by less than a rounding.
    subject_.edit_state(
        [&](bh_step_state& state) { state.learning_rate = steps_ % 2 == 0 ? 0.5 : 0.25; });
    const bh_step_state before = subject_.read_state();
    if (trial.graphs.use() == Use::evaluation) {
      subject_.evaluate(trial.graphs.batches());
    } else {
      subject_.run_steps(std::array{trial.graphs.batches()});
    }
    Arrays results = results_of(trial); // At once, so that work which is still under way shows.
    const bool skipped = subject_.read_state().skipped != before.skipped;
    const bool overflow = overflowed(trial, results, skipped);
    if (!overflow && skipped && reductions == most_reductions) {
      throw Wrong("the overflow flag is set, and the update skipped, though every gradient is finite");
    }
    if (!overflow && !skipped) {
      if (evidence != nullptr && &trial.graphs == &full_) {
        check_joined(trial, evidence->read(trial.cursor / evidence->samples_per_step()));
      }
      if (subject_.updates() && trial.graphs.use() == Use::step) {
        findings.update = updates_.check(trial, before, results);
        findings.update.place += ' ' + when_;
      }
      return results;
    }
    start_over();
    if (reductions == most_reductions) {
      return results;
    }
    trial.earlier_gradients.clear();
    trial.loss_scale /= reduction;
    experience_[{&trial.graphs, kind}] = {trial.loss_scale, {}};
  }
}

/// Work on another stream or thread that ended too late for the results is wrong by the oracle.
/// This finds what ended in time for those, but after the clock had stopped.
void StepChecker::check_joined(const Trial& trial, const Evidence::Row& at_the_end) const {
  const Evidence& evidence = *trainer_->evidence();
  evidence.checker().drain();
  evidence.enqueue();
  const Evidence::Row later = evidence.read(trial.cursor / evidence.samples_per_step());
  for (const Evidence::Column& column : evidence.columns()) {
    if (column.is_result() && !column.is_same(at_the_end, later)) {
      const Network& network = full_.network();
      throw Wrong(fmt::format("{} changed after its step had ended: work was left on a stream or a "
                              "thread that was not joined. {}",
                              name_of_result(network, column.tensor),
                              node_text(network.graph, *full_.evaluator().source_of(column.tensor))));
    }
  }
}

/// Returns whether that settles it. If each group is right, and the step gave what its groups gave
/// one by one, it does not matter how far rounding has carried the results from the exact ones.
bool StepChecker::inspect_groups(const Trial& trial, const Arrays& results, Outcome& outcome) {
  const Team& team = subject_.team();
  load(trial, false);
  Inspection found = inspect(trainer_->executor(), trial, trainer_->write_mode());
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
  Arrays results = run(trial, kind, outcome.findings);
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
    const auto finite = [&](auto& one) { return std::isfinite(oracle_.sum_of_squares(one.second)); };
    piled_ = std::ranges::all_of(results, finite) ? std::move(results) : Arrays();
  }
  return outcome;
}

StepChecker::Outcome StepChecker::check(const StepGraphs& graphs, ProbeKind kind) {
  Outcome outcome = until_decided([&] { return attempt(graphs, kind); });
  merge(findings_, outcome.findings);
  if (!outcome.passed) {
    throw Wrong(outcome.fault.passed() ? "a result is wrong on another rank" : outcome.fault.text());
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
    when_ = is_full ? "in step 2" : when_;
    const Outcome second = check(graphs, ProbeKind::quiet);
    std::erase_if(open, [&](std::int32_t tensor) { return !second.inconclusive.contains(tensor); });
    const bool quiet_tells_more =
        !(second.findings.error > first.findings.error) &&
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

/// A further step, which also needs the optimizer's state from the first.
void StepChecker::measure_error() {
  Trial trial = next_trial(full_, error_kind_);
  Findings found;
  const Arrays results = run(trial, error_kind_, found);
  merge(findings_, found);
  found.update.require();
  if (std::isnan(findings_.error)) {
    findings_.error =
        judge(full_.evaluator(), results, std::bind_front(&Trial::compute, &trial),
              {.measures_noise = false,
               .spreads = {{full_.network().output, trial.probe.output_spread}}})
            .error;
  }
}

/// A plan that sets the flag itself may look at only some of its gradients. So the scale rises until
/// the first of them overflows.
void StepChecker::check_first_overflow() {
  Trial trial = next_trial(full_, best_kind_);
  for (bool found = false; !found && trial.loss_scale < 0x1p40;) {
    trial.loss_scale *= 4;
    start_over();
    load(trial, false);
    subject_.run_steps(std::array{full_.batches()});
    found = subject_.read_state().skipped != 0 || overflowed(trial, results_of(trial), false);
  }
}

void StepChecker::check_overflow() {
  const std::vector<Variable>& variables = full_.network().variables;
  const auto first = std::ranges::find_if(variables, &Variable::trainable);
  if (!subject_.updates() || !subject_.scale_is_dynamic() || first == variables.end()) {
    return;
  }
  if (trainer_ != nullptr && subject_.workload().amp.dtype == BH_F16 &&
      (trainer_->executor().full_plan().plan.info().flags & BH_PLAN_SETS_OVERFLOW) != 0) {
    check_first_overflow();
  }
  start_over();
  const Values before = subject_.value(first - variables.begin());
  subject_.edit_state([](bh_step_state& state) { state.loss_scale = HUGE_VALF; });
  subject_.run_steps(std::array{full_.batches()});
  if (subject_.read_state().skipped != 1) {
    throw Wrong("at an infinite loss scale no gradient is finite, and yet the overflow flag was not "
                "set, so the update was not skipped");
  }
  const Values after = subject_.value(first - variables.begin());
  if (!std::ranges::equal(std::as_bytes(std::span(before)), std::as_bytes(std::span(after)))) {
    throw Wrong("a step that overflowed was counted as skipped, and yet changed " +
                full_.network().tensor(first->tensor).name);
  }
}

void StepChecker::check_first() {
  start_over();
  when_ = "in step 1";
  check_conclusively(full_);
  when_ = "in step 2";
  if (subject_.gradients_pile_up() && steps_ < 2) {
    check(full_, best_kind_);
  }
  if (std::isnan(findings_.error) || (subject_.updates() && steps_ < 2)) {
    measure_error();
  }
  if (updates_.is_idle()) {
    throw Wrong("the update of every weight leaves it as it was, though it has a gradient");
  }
  check_overflow();
  piled_.clear();
}

void StepChecker::check_again(const std::string& when) {
  start_over();
  when_ = when;
  check(full_, best_kind_);
  piled_.clear();
}

void StepChecker::check_short_step(const Batches& batches) {
  const StepGraphs graphs(oracle_, subject_.workload(), Use::step, batches);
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
  const StepGraphs graphs(oracle_, subject_.workload(), Use::evaluation, {batch});
  when_ = when;
  for (int trial = 0; trial < most_trials && !check(graphs, ProbeKind::live).inspected; ++trial) {
  }
  std::erase_if(experience_, [&](const auto& entry) { return entry.first.first == &graphs; });
}

void StepChecker::load_probe() {
  start_over();
  load(next_trial(full_, error_kind_), false);
}

} // namespace bh::host
