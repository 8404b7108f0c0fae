#include "verify/oracle.hpp"

#include "run/initial_values.hpp"

#include <bench_host/random.hpp>

#include <cstring>
#include <fstream>

namespace bh::host {

std::vector<Values> weights_for_step(const Network& network, std::uint64_t seed, int step) {
  return conditioned_values(network, random_bits(random_key(seed, "check"), step));
}

Oracle compute_oracle(const OpenBackend& reference, Workload workload, const Dataset& data,
                      Progress& progress, AmpPolicy types, double loss_scale) {
  workload.amp = types;
  workload.compile_flags = 0;
  Executor executor(reference, workload, data);
  const BatchPlan& plan = executor.full_plan();
  const std::vector<Variable>& variables = plan.network.variables;
  Oracle oracle(checked_steps);
  for (int step = 0; step < checked_steps; ++step) {
    progress.update("computing the oracle", step, checked_steps);
    executor.model().load(weights_for_step(plan.network, workload.seed, step));
    executor.edit_state([&](bh_step_state& state) {
      state.loss_scale = static_cast<float>(loss_scale);
      state.loss_sum = 0;
    });
    for (std::int64_t batch = 0; batch < workload.accumulate_steps; ++batch) {
      executor.enqueue(plan, batch == 0 ? BH_OVERWRITE : BH_ADD);
    }
    oracle[step].loss = executor.read_state().loss_sum /
                        static_cast<double>(workload.accumulate_steps * workload.input.n);
    for (std::size_t i = 0; i < variables.size(); ++i) {
      oracle[step].values.push_back(variables[i].trainable()
                                        ? executor.model().unscaled_gradient(i, loss_scale)
                                        : executor.model().value(i));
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
    write({step.loss});
    std::ranges::for_each(step.values, write);
  }
  if (!file.flush()) {
    throw Error(std::string("cannot write to the temporary folder: ") + std::strerror(errno));
  }
}

Oracle read_oracle(const std::filesystem::path& path, const Network& network) {
  std::ifstream file(path, std::ios::binary);
  const auto read = [&](std::int64_t count) {
    std::vector<float> narrow(count);
    if (!file.read(reinterpret_cast<char*>(narrow.data()), count * 4)) {
      throw Error("the oracle does not fit the model. Was the model file changed during the run?");
    }
    return Values(narrow.begin(), narrow.end());
  };
  Oracle oracle(checked_steps);
  for (OracleStep& step : oracle) {
    step.loss = read(1)[0];
    for (const Variable& variable : network.variables) {
      step.values.push_back(read(network.tensor(variable.tensor).shape.elements()));
    }
  }
  return oracle;
}

} // namespace bh::host
