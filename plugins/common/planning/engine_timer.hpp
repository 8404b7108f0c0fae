#pragma once

#include "common/planning/engine.hpp"

#include <bench_host/device.hpp>

#include <limits>

namespace bh::planning {

/// Times engines on random operands, since zeros draw less power and so run faster than real data.
class EngineTimer {
public:
  EngineTimer(const Device& device, const Problem& problem)
      : device_(device), stream_{cuda::native(device.stream())} {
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
    // As under a dynamic loss scale.
    if (problem.pass == Pass::weights && problem.dtype == BH_F16) {
      operands_.result.overflow = static_cast<std::uint32_t*>(make(1, BH_F32));
    }
    make_epilogue(problem);
  }

  /// Milliseconds per launch. Gives up early on an engine that is far behind `best`.
  float time(const Engine& engine, float best) {
    if (workspace_ == nullptr || engine.workspace_bytes > workspace_bytes_) {
      workspace_.reset();
      workspace_ = device_.allocate(engine.workspace_bytes);
      workspace_bytes_ = engine.workspace_bytes;
      operands_.workspace = workspace_.get();
    }
    const auto launch = [&] { engine.launch(stream_, operands_); };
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
    const cuda::GraphExec replay = capture(launch, launches);
    const auto replay_once = [&] {
      cuda::check(cudaGraphLaunch(replay.get(), stream_.handle), "cudaGraphLaunch");
    };
    float least = std::numeric_limits<float>::max();
    for (int round = 0; round < 5; ++round) {
      least = std::min(least, measure(replay_once));
    }
    return least / static_cast<float>(launches);
  }

private:
  void* make(std::int64_t count, bh_dtype dtype) {
    const auto padded = static_cast<std::uint64_t>(cuda::padded(count));
    void* data = buffers_.emplace_back(device_.allocate(padded * bh_dtype_bytes(dtype))).get();
    cuda::fill_random({data, padded, dtype}, stream_.handle);
    return data;
  }

  void make_epilogue(const Problem& problem) {
    Shape shape = problem.epilogue_shape();
    shape.c = cuda::padded(shape.c);
    const EpilogueKind kind = problem.epilogue;
    const bool backward_sums =
        kind == EpilogueKind::drelu_sums || kind == EpilogueKind::add_drelu_sums;
    Epilogue& epilogue = operands_.epilogue;
    if (backward_sums || kind == EpilogueKind::statistics) {
      buffers_.push_back(device_.allocate_zeroed(cuda::channel_sums_bytes(shape.c)));
      epilogue.sums = static_cast<double*>(buffers_.back().get());
    }
    if (backward_sums || kind == EpilogueKind::drelu) {
      epilogue.mask = static_cast<std::uint8_t*>(make(shape.elements() / 8, BH_F16));
    }
    if (backward_sums) {
      epilogue.x = {{make(shape.elements(), problem.dtype), shape.c}};
      epilogue.mean = static_cast<float*>(make(shape.c, BH_F32));
    }
    if (kind == EpilogueKind::affine || kind == EpilogueKind::add_affine) {
      const void* parameter = make(shape.c, BH_F32);
      epilogue.affine = {
          static_cast<int>(shape.c), BH_F32, parameter, parameter, parameter, parameter, 2};
    }
    if (kind == EpilogueKind::add_drelu_sums || kind == EpilogueKind::add_affine) {
      epilogue.addend = make(shape.elements(), problem.dtype);
    }
    epilogue.relu = kind == EpilogueKind::bias_relu;
    if (problem.biased) {
      epilogue.bias = make(shape.c, problem.dtype);
    }
    if (problem.has_gelu()) {
      epilogue.gelu_input = make(shape.elements(), problem.dtype);
    }
    if (kind == EpilogueKind::bias_gradient) {
      epilogue.dbias = {make(shape.c, BH_F32)};
    }
  }

  float measure(const std::function<void()>& work) {
    cuda::record(begin_, stream_.handle);
    work();
    cuda::record(end_, stream_.handle);
    return cuda::elapsed_ms(begin_.get(), end_.get());
  }

  cuda::GraphExec capture(const std::function<void()>& launch, int launches) const {
    cuda::begin_capture(stream_.handle);
    try {
      for (int i = 0; i < launches; ++i) {
        launch();
      }
    } catch (const Error&) {
      cuda::end_capture(stream_.handle);
      throw;
    }
    return cuda::end_capture(stream_.handle);
  }

  const Device& device_;
  Stream stream_;
  std::vector<Buffer> buffers_;
  Buffer workspace_;
  std::uint64_t workspace_bytes_ = 0;
  Operands operands_;
  cuda::Event begin_ = cuda::make_event();
  cuda::Event end_ = cuda::make_event();
};

} // namespace bh::planning
