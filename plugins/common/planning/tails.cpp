#include "common/planning/tails.hpp"

#include <bench_host/workspace.hpp>

namespace bh::planning {

SeparateTails::SeparateTails(const Device& device, int multiprocessors)
    : multiprocessors_(multiprocessors),
      counters_(device.allocate_zeroed(2 * cuda::Reducer::counter_bytes)) {}

cuda::Reducer SeparateTails::reducer(const Lane& lane, void* scratch) const {
  void* counters = offset_by(counters_.get(), lane.side ? cuda::Reducer::counter_bytes : 0);
  return {multiprocessors_, static_cast<unsigned*>(counters), scratch};
}

void SeparateTails::finish_result(const Problem& problem, const Lane& lane,
                                  const Operands& operands) const {
  const cuda::Rows rows = problem.epilogue_rows();
  const Tail& tail = operands.tail;
  void* result = operands.result.data;
  if (tail.bias != nullptr || tail.relu) {
    cuda::add_bias(rows, tail.bias, tail.relu, result, tail.new_mask, lane.stream);
  }
  if (problem.tail == TailKind::statistics) {
    cuda::add_statistics(rows, {{result, rows.channels}}, tail.sums, reducer(lane, nullptr),
                         lane.stream);
  } else if (problem.tail == TailKind::gate) {
    cuda::apply_mask(rows, result, tail.gate, result, lane.stream);
  } else if (tail.gate != nullptr) {
    cuda::BatchNormBackward args;
    args.rows = rows;
    args.dy = args.gated = result;
    args.other_dy = tail.addend;
    args.mask = tail.gate;
    args.mean = tail.mean;
    cuda::add_gradient_sums(args, tail.x, tail.sums, reducer(lane, nullptr), lane.stream);
  }
}

Engine SeparateTails::attach(Engine bare, const Problem& problem, bh_dtype bare_dtype,
                             bool can_add) const {
  if (!bare.launch) {
    return bare;
  }
  Engine engine = bare;
  engine.fuses_tail = false;
  if (problem.pass != Pass::weights) {
    engine.launch = [this, problem, product = bare.launch](const Lane& lane,
                                                           const Operands& operands) {
      product(lane, operands);
      finish_result(problem, lane, operands);
    };
    return engine;
  }
  // A gradient that the engine cannot deliver itself goes through the workspace. The kernel that
  // moves it also looks for overflow.
  const auto count =
      static_cast<std::uint64_t>(padded_layout(problem.window.filter(), BH_FILTER).extent);
  const cuda::Rows dy = problem.epilogue_rows();
  const std::uint64_t raw_at = aligned(bare.workspace_bytes);
  engine.workspace_bytes = std::max(
      raw_at + (can_add ? 0 : count * bh_dtype_bytes(bare_dtype)),
      problem.tail == TailKind::bias_gradient ? reducer({}, nullptr).scratch_bytes(dy) : 0);
  engine.launch = [=, this, product = bare.launch](const Lane& lane, const Operands& operands) {
    cuda::Destination to = operands.result;
    void* result = can_add || (to.dtype == bare_dtype && !to.add)
                       ? to.data
                       : offset_by(operands.workspace, raw_at);
    product(lane, {operands.first,
                   operands.second,
                   {result, bare_dtype, can_add && to.add},
                   operands.workspace});
    to.add = to.add && !can_add;
    if (result != to.data || to.overflow != nullptr) {
      cuda::convert({result, count, bare_dtype}, to, lane.stream);
    }
    if (operands.tail.dbias.data != nullptr) {
      cuda::bias_backward(dy, operands.first, operands.tail.dbias,
                          reducer(lane, operands.workspace), lane.stream);
    }
  };
  return engine;
}

} // namespace bh::planning
