#include "verify/trial.hpp"

#include <numeric>

namespace bh::host {

StepGraphs::StepGraphs(Oracle& oracle, const Workload& workload, const Dataset& data, Mode mode,
                       Batches batches)
    : mode_(mode), batches_(std::move(batches)) {
  for (const std::int64_t batch : std::set(batches_.begin(), batches_.end())) {
    entries_.try_emplace(batch, oracle, workload.network(batch, mode, parts_of(batches_, batch)),
                         workload.compile_flags, flatness_of(workload, data));
  }
  const Network& last = network();
  results_ = {last.loss, mode == Mode::evaluation ? last.correct : -1,
              batches_.back() == workload.input.n ? last.input_gradient : -1};
  if (last.loss < 0) {
    results_.insert(last.outputs.begin(), last.outputs.end());
  }
  for (const Variable& variable : last.variables) {
    results_.insert(last.tensor(variable.tensor).role == BH_STATE ? variable.tensor
                                                                  : variable.gradient);
  }
  results_.erase(-1);
}

Arrays Trial::start() const {
  const Network& network = graphs.network();
  Arrays values = earlier_gradients;
  for (std::size_t i = 0; i < network.variables.size(); ++i) {
    const std::int32_t tensor = network.variables[i].tensor;
    values[tensor] = oracle().convert(probe.variables[i], network.tensor(tensor).dtype);
  }
  if (network.loss_scale >= 0) {
    values[network.loss_scale] = oracle().upload({}, {loss_scale});
  }
  return values;
}

Arrays Trial::compute(Arithmetic arithmetic) const {
  Arrays values = start();
  std::set<std::int32_t> kept = graphs.results();
  std::ranges::transform(values, std::inserter(kept, kept.end()), &Arrays::value_type::first);
  kept.insert(graphs.network().losses.begin(), graphs.network().losses.end());
  bh_step_state sums{};
  for (std::size_t place = 0; place < batches.size(); ++place) {
    const Network& network = graphs.network(place);
    const Batch& batch = batches[place];
    const bool rounds = arithmetic.kind == Arithmetic::Kind::rounded;
    for (const auto& [tensor, drawn] : batch.tensors_of(network)) {
      values[tensor] = rounds ? oracle().convert(drawn, network.tensor(tensor).dtype) : drawn;
    }
    values = graphs.evaluator(place).evaluate(std::move(values), kept, arithmetic, batch.position);
    for (const std::int32_t loss : network.losses) {
      sums.loss_sum += oracle().download(values.at(loss))[0] * static_cast<double>(batch.size);
    }
    if (network.correct >= 0) {
      sums.correct += std::llround(oracle().download(values.at(network.correct))[0]);
    }
  }
  std::erase_if(values, [&](auto& entry) { return !graphs.results().contains(entry.first); });
  add_sums(sums, values);
  average_over_ranks(values);
  return values;
}

void Trial::average_over_ranks(Arrays& results) const {
  for (const Variable& variable : graphs.network().variables) {
    if (variable.gradient >= 0 && comm.size() > 1) {
      Array& gradient = results.at(variable.gradient);
      Values values = oracle().download(gradient);
      comm.average(values);
      gradient = oracle().upload(gradient.shape, values);
    }
  }
}

void Trial::load(StepRunner& runner) const {
  for (std::size_t i = 0; i < probe.variables.size(); ++i) {
    runner.write(i, [&](const TensorRef& to) { oracle().store(probe.variables[i], to); });
  }
  runner.edit_state([&](bh_step_state& state) {
    state.cursor = cursor;
    state.loss_scale = static_cast<float>(loss_scale);
    state.loss_sum = 0;
    state.correct = 0;
    state.overflow = 0;
    state.floor_streak = 0;
  });
}

void Trial::add_sums(const bh_step_state& state, Arrays& results) const {
  const Network& network = graphs.network();
  const Batches& sizes = graphs.batches();
  const auto samples = static_cast<double>(std::reduce(sizes.begin(), sizes.end()));
  if (graphs.results().contains(network.loss)) {
    results[network.loss] = oracle().upload({}, {state.loss_sum / samples});
  }
  if (graphs.results().contains(network.correct)) {
    results[network.correct] = oracle().upload({}, {static_cast<double>(state.correct)});
  }
}

std::string name_of_result(const Network& network, std::int32_t tensor) {
  for (const Variable& variable : network.variables) {
    if (variable.gradient == tensor) {
      return "the gradient of " + network.tensor(variable.tensor).name;
    }
  }
  return tensor == network.loss               ? "the loss"
         : tensor == network.correct          ? "the count of right predictions"
         : Tensors{tensor} == network.outputs ? "the output"
         : network.is_output(tensor)          ? "the output " + network.tensor(tensor).name
         : tensor == network.input_gradient   ? "the gradient of the input"
                                              : network.tensor(tensor).name;
}

Trial make_trial(const StepGraphs& graphs, const Workload& workload, const Dataset& data,
                 ProbeKind kind, std::uint64_t key) {
  Oracle& oracle = graphs.evaluator().oracle();
  const Communicator& comm = *workload.comm;
  const Mode mode = graphs.mode();
  // At the start of a step, and far beyond those that are timed.
  const std::uint64_t cursor =
      (key >> 40 | 1 << 24) * workload.input.n * workload.accumulate_steps * comm.size();
  Trial trial{graphs, comm, make_probe(oracle, workload, data, mode, kind, key), cursor, {}};
  std::uint64_t position = cursor;
  for (const std::int64_t size : graphs.batches()) {
    const std::int64_t before = mode == Mode::step ? comm.rank() * size : 0;
    trial.batches.push_back(draw_batch(oracle, workload, data, mode, size, position + before));
    position += size * (mode == Mode::step ? comm.size() : 1);
  }
  return trial;
}

} // namespace bh::host
