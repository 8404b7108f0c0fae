#pragma once

#include "common/planning/engine.hpp"

#include <bench_host/device.hpp>

#include <limits>

namespace bh::planning {

/// Times engines on random operands, since zeros draw less power and so run faster than real data.
/// They find L2 as in a step: it holds what was just written of the first operand, and no other.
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
    if (problem.shortcut) {
      operands_.epilogue.shortcut = {make(problem.shortcut->x.elements(), problem.dtype),
                                     make(problem.shortcut->filter().elements(), problem.dtype),
                                     nullptr, operands_.epilogue.affine};
    }

    const auto fills_l2 = static_cast<std::int64_t>(l2_bytes() / bh_dtype_bytes(problem.dtype));
    filler_ = {make(fills_l2, problem.dtype), static_cast<std::uint64_t>(fills_l2), problem.dtype};
    filler_overflow_ = static_cast<std::uint32_t*>(make(1, BH_F32));
    const Shape& first = problem.pass == Pass::forward ? problem.window.x : problem.window.y;
    fresh_elements_ = std::min(fills_l2 / 2, first.pixels() * cuda::padded(first.c));
    preparing_ms_ = replay([] {}, most_launches);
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
    return std::max(replay(launch, rough < 0.5F ? most_launches : 1) - preparing_ms_, 0.0F);
  }

private:
  static constexpr int most_launches = 4;

  std::uint64_t l2_bytes() const {
    int bytes = 0;
    cuda::check(cudaDeviceGetAttribute(&bytes, cudaDevAttrL2CacheSize, device_.raw().index),
                "asking for the size of L2");
    return bytes;
  }

  void prepare_l2() const {
    const auto dtype = static_cast<bh_dtype>(filler_.dtype);
    cuda::convert(filler_, {filler_.data, dtype, false, filler_overflow_}, stream_.handle);
    cuda::convert({filler_.data, fresh_elements_, dtype}, {operands_.first, dtype}, stream_.handle);
  }

  /// Milliseconds for a launch and its preparation. Without a graph, a kernel of 10 us would be
  /// hidden behind the cost of launching it.
  float replay(const std::function<void()>& launch, int launches) {
    const cuda::GraphExec graph = capture(launch, launches);
    const auto replay_once = [&] {
      cuda::check(cudaGraphLaunch(graph.get(), stream_.handle), "cudaGraphLaunch");
    };
    float least = std::numeric_limits<float>::max();
    for (int round = 0; round < 5; ++round) {
      least = std::min(least, measure(replay_once));
    }
    return least / static_cast<float>(launches);
  }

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
        prepare_l2();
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
  bh_span filler_{};
  std::uint32_t* filler_overflow_ = nullptr; // Looking for one makes a kernel read all of it.
  std::uint64_t fresh_elements_ = 0;
  float preparing_ms_ = 0;
  cuda::Event begin_ = cuda::make_event();
  cuda::Event end_ = cuda::make_event();
};

} // namespace bh::planning
