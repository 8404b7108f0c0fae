#include "common/planning/bench.hpp"

#include <limits>

namespace bh::planning {

Bench::Bench(const Device& device, const Problem& problem)
    : device_(device), lane_{cuda::native(device.stream())} {
  const auto operand = [&](const Shape& shape, Pass result_of) {
    return make(shape.n * shape.h * shape.w * cuda::padded(shape.c),
                problem.pass == result_of ? problem.result_dtype : problem.dtype);
  };
  Shape filter_shape = problem.window.filter();
  filter_shape.n = cuda::padded(filter_shape.n);
  void* x = operand(problem.window.x, Pass::data);
  void* y = operand(problem.window.y, Pass::forward);
  void* filter = operand(filter_shape, Pass::weights);
  operands_ = problem.pass == Pass::forward ? Operands{x, filter, {y}}
              : problem.pass == Pass::data  ? Operands{y, filter, {x}}
                                            : Operands{y, x, {filter}};
  operands_.result.dtype = problem.result_dtype;
  if (problem.pass == Pass::weights && problem.dtype == BH_F16) { // As under a dynamic loss scale.
    operands_.result.overflow = static_cast<std::uint32_t*>(make(1, BH_F32));
  }
  make_tail(problem);
}

void* Bench::make(std::int64_t count, bh_dtype dtype) {
  const auto padded = static_cast<std::uint64_t>(cuda::padded(count));
  void* data = buffers_.emplace_back(device_.allocate(padded * bh_dtype_bytes(dtype))).get();
  cuda::fill_random({data, padded, dtype}, lane_.stream);
  return data;
}

void Bench::make_tail(const Problem& problem) {
  const Shape& shape = problem.epilogue_shape();
  const TailKind kind = problem.tail;
  const bool backward_sums = kind == TailKind::gate_sums || kind == TailKind::add_gate_sums;
  Tail& tail = operands_.tail;
  if (backward_sums || kind == TailKind::statistics) {
    buffers_.push_back(device_.allocate_zeroed(cuda::channel_sums_bytes(shape.c)));
    tail.sums = static_cast<double*>(buffers_.back().get());
  }
  if (backward_sums || kind == TailKind::gate) {
    tail.gate = static_cast<std::uint8_t*>(make(shape.elements() / 8, BH_F16));
  }
  if (backward_sums) {
    tail.x = {{make(shape.elements(), problem.dtype), shape.c}};
    tail.mean = static_cast<float*>(make(shape.c, BH_F32));
  }
  if (kind == TailKind::add_gate_sums) {
    tail.addend = make(shape.elements(), problem.dtype);
  }
  if (kind == TailKind::biased) {
    tail.bias = make(shape.c, problem.dtype);
  }
  if (kind == TailKind::bias_gradient) {
    tail.dbias = {make(shape.c, BH_F32)};
  }
}

float Bench::time(const Engine& engine, float best) {
  if (workspace_ == nullptr || engine.workspace_bytes > workspace_bytes_) {
    workspace_.reset();
    workspace_ = device_.allocate(engine.workspace_bytes);
    workspace_bytes_ = engine.workspace_bytes;
    operands_.workspace = workspace_.get();
  }
  const auto launch = [&] { engine.launch(lane_, operands_); };
  // The first launch also loads kernels, which never takes this long.
  constexpr float loading_ms = 500;
  if (const float first = measure(launch); first > 2 * best + loading_ms) {
    return first;
  }
  const float rough = measure(launch);
  if (rough > 2 * best + 0.1F || rough > 10) {
    return rough;
  }
  // Replayed, or a kernel of 10 us would be hidden behind the cost of launching it.
  const int launches = rough < 0.5F ? 4 : 1;
  const cuda::Replay replay = capture(launch, launches);
  const auto replay_once = [&] {
    cuda::check(cudaGraphLaunch(replay.get(), lane_.stream), "cudaGraphLaunch");
  };
  float least = std::numeric_limits<float>::max();
  for (int round = 0; round < 5; ++round) {
    least = std::min(least, measure(replay_once));
  }
  return least / static_cast<float>(launches);
}

float Bench::measure(const std::function<void()>& work) {
  cuda::record(begin_, lane_.stream);
  work();
  cuda::record(end_, lane_.stream);
  return cuda::elapsed_ms(begin_.get(), end_.get());
}

cuda::Replay Bench::capture(const std::function<void()>& launch, int launches) const {
  cuda::begin_capture(lane_.stream);
  try {
    for (int i = 0; i < launches; ++i) {
      launch();
    }
  } catch (const Error&) {
    cuda::end_capture(lane_.stream);
    throw;
  }
  return cuda::end_capture(lane_.stream);
}

} // namespace bh::planning
