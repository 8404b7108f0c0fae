#include "verify/oracle.hpp"

#include "run/initial_values.hpp"
#include "verify/compare.hpp"

#include <bench_host/random.hpp>

#include <cstring>
#include <fstream>

namespace bh::host {
namespace {

ValueSource nudged(const ValueSource& source, bh_dtype dtype, int draw) {
  const double bound = resolution(dtype).first / 4;
  return [=](std::size_t variable, std::int64_t first, std::int64_t count) {
    Values values = source(variable, first, count);
    const Values nudges =
        random_values(random_bits(random_key(draw, "nudge"), variable), count, bound, first);
    std::ranges::transform(values, nudges, values.begin(),
                           [](double value, double by) { return value * (1 + by); });
    return values;
  };
}

} // namespace

ValueSource weights_for_step(const Network& network, std::uint64_t seed, int step) {
  return conditioned_values(network, random_bits(random_key(seed, "check"), step));
}

Oracle compute_oracle(const OpenBackend& backend, Workload workload, const Dataset& data,
                      Progress& progress, AmpPolicy types, double loss_scale, int draw) {
  workload.amp = types;
  workload.compile_flags = oracle_flags;
  Executor executor(backend, workload, data);
  const BatchPlan& plan = executor.full_plan();
  const std::vector<Variable>& variables = plan.network.variables;
  Oracle oracle(checked_steps);
  for (int step = 0; step < checked_steps; ++step) {
    progress.update("computing the oracle", step, checked_steps);
    const ValueSource weights = weights_for_step(plan.network, workload.seed, step);
    executor.model().load(draw > 0 ? nudged(weights, types.dtype, draw) : weights);
    executor.edit_state([&](bh_step_state& state) {
      state.loss_scale = static_cast<float>(loss_scale);
      state.loss_sum = 0;
    });
    for (std::int64_t batch = 0; batch < workload.accumulate_steps; ++batch) {
      executor.enqueue(plan, batch == 0 ? BH_OVERWRITE : BH_ADD);
    }
    oracle[step] = read_results(executor, plan.network, loss_scale);
    for (std::size_t i = 0; i < variables.size(); ++i) {
      Values& values = oracle[step].values.emplace_back();
      if (variables[i].gradient >= 0) {
        values = executor.model().unscaled_gradient(i, loss_scale);
        workload.team->average(values);
      } else if (!variables[i].trainable()) {
        values = executor.model().value(i);
      }
    }
  }
  return oracle;
}

void write_oracle(const Oracle& oracle, const std::filesystem::path& path) {
  std::ofstream file(path, std::ios::binary);
  const auto write = [&](const Values& values) {
    std::vector<float> narrow(values.size());
    std::ranges::transform(values, narrow.begin(), convert<float, double>);
    file.write(reinterpret_cast<const char*>(narrow.data()), std::ssize(narrow) * 4);
  };
  for (const OracleStep& step : oracle) {
    write(step.output.empty() ? Values{step.loss} : step.output);
    write(step.input_gradient);
    std::ranges::for_each(step.values, write);
  }
  if (!file.flush()) {
    throw Error(std::string("cannot write to the temporary folder: ") + std::strerror(errno));
  }
}

Oracle read_oracle(const std::filesystem::path& path, const Network& network) {
  std::ifstream file(path, std::ios::binary);
  const auto read = [&](std::int32_t tensor) {
    const std::int64_t count = tensor >= 0 ? network.tensor(tensor).shape.elements() : 0;
    std::vector<float> narrow(count);
    if (!file.read(reinterpret_cast<char*>(narrow.data()), count * 4)) {
      throw Error("the oracle does not fit the model. Was the model file changed during the run?");
    }
    return Values(narrow.begin(), narrow.end());
  };
  Oracle oracle(checked_steps);
  for (OracleStep& step : oracle) {
    step.loss = network.loss >= 0 ? read(network.loss)[0] : 0;
    step.output = read(network.loss < 0 ? network.output : -1);
    step.input_gradient = read(network.input_gradient);
    for (const Variable& variable : network.variables) {
      step.values.push_back(read(variable.trainable() ? variable.gradient : variable.tensor));
    }
  }
  return oracle;
}

} // namespace bh::host
