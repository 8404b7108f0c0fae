#include "verify/op_audit.hpp"

#include "base/stopwatch.hpp"
#include "verify/group_check.hpp"
#include "verify/group_context.hpp"
#include "verify/tolerance.hpp"

#include <fmt/format.h>

#include <numeric>

namespace bh::host {

void load_op_inputs(OpRunner& runner, Oracle& oracle, std::uint64_t seed) {
  for (const auto& [tensor, values] : random_inputs(oracle, runner.graph(), seed)) {
    oracle.store(values, runner.place(tensor));
  }
  runner.note_new_inputs();
}

OpAudit::OpAudit(OpRunner& runner, Oracle& oracle, const std::string& oracle_device,
                 std::uint64_t seed)
    : runner_(runner), oracle_(oracle), seed_(seed), expected_(runner.passes().size()) {
  result_.oracle_device = oracle_device;
  result_.findings.inspected = true;
  for (const OpPass& pass : runner.passes()) {
    result_.findings.groups_checked += pass.plan.info().groups.size();
  }
}

void OpAudit::check_before_timing() {
  check_steps("before_timing", 2, "");
  first_timed_ = runner_.steps();
}

void OpAudit::check_after_timing() {
  check_steps("after_timing", 1, ", after timing,");
  result_.complete = true;
}

void OpAudit::check_steps(const char* stage, int count, const std::string& when) {
  const Stopwatch watch;
  Outcome outcome = until_decided([&] {
    load_op_inputs(runner_, oracle_, seed_++);
    Outcome found;
    for (int i = 0; i < count && found.passed; ++i) {
      found = check_step();
    }
    return found;
  });
  oracle_.release_memory();
  result_.stage_seconds[stage] = watch.seconds();
  if (!outcome.passed) {
    outcome.fault.place += when;
    result_.findings.group.consider(outcome.fault);
    outcome.fault.require();
  }
}

OpAudit::Outcome OpAudit::check_step() {
  const Graph& graph = runner_.graph();
  Arrays inputs;
  for (std::int32_t i = 0; i < std::ssize(graph.tensors); ++i) {
    if (graph.tensors[i].role == BH_STATE) {
      runner_.write_prior_values(i, runner_.place(i).view);
    }
    if (graph.tensors[i].role == BH_INPUT || graph.tensors[i].role == BH_STATE) {
      inputs[i] = oracle_.fetch(runner_.place(i));
    }
  }
  runner_.run_burst(0, {1});
  Outcome outcome;
  for (std::size_t i = 0; i < expected_.size() && outcome.passed; ++i) {
    outcome = check_pass(i, inputs);
  }
  return outcome;
}

/// The oracle starts from what earlier passes saved as the backend gave it, so that both see the
/// same ReLU masks.
OpAudit::Outcome OpAudit::check_pass(std::size_t index, const Arrays& inputs) {
  const OpPass& pass = runner_.passes()[index];
  const Graph& graph = pass.plan.graph();
  Arrays given;
  Arrays results;
  std::set<std::int32_t> kept;
  for (std::int32_t i = 0; i < std::ssize(graph.tensors); ++i) {
    const std::int32_t origin = pass.origins[i];
    const std::int32_t role = graph.tensors[i].role;
    if (role == BH_INPUT || role == BH_STATE) {
      given[i] = inputs.contains(origin) ? inputs.at(origin) : oracle_.fetch(runner_.place(origin));
    }
    if (role != BH_INPUT && role != BH_INTERNAL) {
      results[i] = oracle_.fetch(runner_.place(origin));
      kept.insert(i);
    }
  }
  const Evaluator evaluator(oracle_, graph, pass.plan.compile_flags());
  ToleranceReport report = check_tolerances(evaluator, results, [&](Arithmetic arithmetic) {
    return evaluator.evaluate(given, kept, arithmetic);
  });
  for (auto& [tensor, finding] : report.findings) {
    finding.place = place_in(pass.plan, tensor);
  }
  if (report.fault >= 0) {
    return {false, report.certain, report.findings.at(report.fault)};
  }

  Findings& findings = result_.findings;
  findings.error = std::fmax(findings.error, report.error);
  for (const auto& [tensor, finding] : report.findings) {
    (index == 0 ? findings.output : findings.gradient).consider(finding);
    if (report.inconclusive.contains(tensor) || std::isinf(finding.tolerance)) {
      findings.inconclusive = fmt::format("rounding or overflow leaves too little of {} to judge",
                                          graph.tensors[tensor].name);
    }
  }
  // Both of two right steps may be a tolerance from the exact result, as where atomics add it up.
  const std::uint64_t step = runner_.steps() - 1;
  Expected& expected = expected_[index].at(step % 2) = {pass.evidence->read(step), {}};
  for (const Evidence::Column& column : pass.evidence->columns()) {
    const Array& exact = report.exact.at(column.tensor);
    const std::span<const float> values = column.in(expected.row);
    const double squares =
        std::max(std::inner_product(values.begin(), values.end(), values.begin(), 0.0),
                 oracle_.sum_of_squares(exact) * static_cast<double>(column.count) /
                     static_cast<double>(exact.shape.elements()));
    expected.allowed.push_back(2 * report.findings.at(column.tensor).tolerance *
                               std::sqrt(squares));
  }
  return {};
}

Burst OpAudit::run_burst(std::int64_t lead_in, const std::vector<std::int64_t>& counts) {
  const std::uint64_t first = runner_.steps();
  Burst burst = runner_.run_burst(lead_in, counts);
  for (std::size_t i = 0; i < expected_.size(); ++i) {
    const Evidence& evidence = *runner_.passes()[i].evidence;
    const std::uint64_t count = std::min(runner_.steps() - first, evidence.capacity());
    std::uint64_t step = runner_.steps() - count;
    for (const Evidence::Row& row : evidence.read(step, count)) {
      require_expected(i, step++, row);
    }
  }
  return burst;
}

void OpAudit::require_expected(std::size_t pass, std::uint64_t step,
                               const Evidence::Row& row) const {
  const OpPass& timed = runner_.passes()[pass];
  const Expected& expected = expected_[pass].at(step % 2);
  for (std::size_t i = 0; i < expected.allowed.size(); ++i) {
    const Evidence::Column& column = timed.evidence->columns()[i];
    const auto error_at = [&](std::size_t at) {
      const double error = std::abs(double{row[at]} - expected.row[at]);
      return std::isnan(error) ? HUGE_VAL : error;
    };
    double squares = 0;
    std::size_t worst = column.first;
    for (std::size_t at = column.first; at < column.first + column.count; ++at) {
      squares += error_at(at) * error_at(at);
      worst = error_at(at) > error_at(worst) ? at : worst;
    }
    if (std::sqrt(squares) > expected.allowed[i]) {
      throw VerificationError(fmt::format(
          "{} {} in timed step {}. {}", place_in(timed.plan, column.tensor),
          std::isnan(row[worst]) ? "is NaN or was not written" : "is not what it was before timing",
          step - first_timed_ + 1,
          element_text(timed.plan.graph().tensors[column.tensor].shape,
                       timed.evidence->index_of(worst), row[worst], expected.row[worst])));
    }
  }
}

} // namespace bh::host
