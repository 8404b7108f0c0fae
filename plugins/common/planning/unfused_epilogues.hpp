// For libraries whose engines have no epilogues: runs the epilogue as a separate kernel.
#pragma once

#include "common/planning/engine.hpp"

#include <bench_host/device.hpp>
#include <bench_host/workspace.hpp>

namespace bh::planning {

/// That of a forward pass or a data gradient, in place on its result.
inline void run_epilogue(const Problem& problem, int multiprocessors, const Stream& stream,
                         const Operands& operands) {
  const cuda::Rows rows = problem.epilogue_rows();
  const cuda::Reducer reducer{multiprocessors};
  const Epilogue& epilogue = operands.epilogue;
  void* result = operands.result.data;
  if (epilogue.affine.channels > 0) {
    cuda::apply_affine(rows, epilogue.affine, epilogue.bias, epilogue.addend, result, reducer,
                       stream.handle);
  } else if (epilogue.bias != nullptr || epilogue.relu) {
    cuda::add_bias(rows, epilogue.bias, epilogue.relu, result, epilogue.new_mask, stream.handle);
  }
  if (problem.epilogue == EpilogueKind::statistics) {
    cuda::add_statistics(rows, {{result, rows.channels}}, epilogue.sums, reducer, stream.handle);
  } else if (problem.epilogue == EpilogueKind::drelu) {
    cuda::apply_mask(rows, result, epilogue.mask, result, stream.handle);
  } else if (epilogue.mean != nullptr) {
    cuda::BatchNormBackward args;
    args.rows = rows;
    args.dy = args.masked_dy = result;
    args.other_dy = epilogue.addend;
    args.mask = epilogue.mask;
    args.mean = epilogue.mean;
    cuda::add_gradient_sums(args, epilogue.x, epilogue.sums, reducer, stream.handle);
  }
}

inline Problem without_gelu(Problem problem) {
  if (problem.has_gelu()) {
    problem.epilogue = problem.biased ? EpilogueKind::bias : EpilogueKind::none;
    problem.gelu = Gating::none;
  }
  return problem;
}

/// `engine` is for the problem without its GELU, which becomes a kernel of its own.
inline Engine with_unfused_gelu(Engine engine, const Problem& problem) {
  if (!problem.has_gelu() || !engine.launch) {
    return engine;
  }
  engine.fuses_epilogue = false;
  engine.launch = [rows = problem.epilogue_rows(), forward = problem.pass == Pass::forward,
                   gelu = Activation::gelu(problem.gelu == Gating::tanh),
                   product = engine.launch](const Stream& stream, Operands operands) {
    void* result = operands.result.data;
    void* x = operands.epilogue.gelu_input != nullptr ? operands.epilogue.gelu_input : result;
    operands.result.data = forward ? x : result;
    product(stream, operands);
    cuda::activation(rows, gelu, forward ? nullptr : result, x, result, stream.handle);
  };
  return engine;
}

class UnfusedEpilogues {
public:
  UnfusedEpilogues(const Device& device, int multiprocessors)
      : multiprocessors_(multiprocessors),
        counters_(device.allocate_zeroed(2 * cuda::Reducer::counter_bytes)) {}

  /// `unfused` stores its result as `unfused_dtype`. `can_add` says that it can accumulate into a
  /// weight gradient. The new engine must not outlive this object.
  Engine attach(Engine unfused, const Problem& problem, bh_dtype unfused_dtype,
                bool can_add) const {
    if (!unfused.launch) {
      return unfused;
    }
    Engine engine = unfused;
    engine.fuses_epilogue = false;
    if (problem.pass != Pass::weights) {
      engine.launch = [this, problem, gemm = unfused.launch](const Stream& stream,
                                                             const Operands& operands) {
        gemm(stream, operands);
        run_epilogue(problem, multiprocessors_, stream, operands);
      };
      return engine;
    }
    // A gradient that the engine cannot store in place goes through the workspace. The kernel that
    // moves it also looks for overflow.
    const auto count =
        static_cast<std::uint64_t>(padded_layout(problem.window.filter(), BH_FILTER).extent);
    const cuda::Rows dy = problem.epilogue_rows();
    const std::uint64_t raw_at = aligned(unfused.workspace_bytes);
    engine.workspace_bytes = std::max(
        raw_at + (can_add ? 0 : count * bh_dtype_bytes(unfused_dtype)),
        problem.epilogue == EpilogueKind::bias_gradient ? reducer({}, nullptr).scratch_bytes(dy)
                                                        : 0);
    engine.launch = [=, this, gemm = unfused.launch](const Stream& stream,
                                                     const Operands& operands) {
      cuda::Destination to = operands.result;
      void* result = can_add || (to.dtype == unfused_dtype && !to.add)
                         ? to.data
                         : offset_by(operands.workspace, raw_at);
      gemm(stream, {operands.first,
                    operands.second,
                    {result, unfused_dtype, can_add && to.add},
                    operands.workspace});
      to.add = to.add && !can_add;
      if (result != to.data || to.overflow != nullptr) {
        cuda::convert({result, count, unfused_dtype}, to, stream.handle);
      }
      if (operands.epilogue.dbias.data != nullptr) {
        cuda::bias_backward(dy, operands.first, operands.epilogue.dbias,
                            reducer(stream, operands.workspace), stream.handle);
      }
    };
    return engine;
  }

private:
  cuda::Reducer reducer(const Stream& stream, void* scratch) const {
    void* counters = offset_by(counters_.get(), stream.side ? cuda::Reducer::counter_bytes : 0);
    return {multiprocessors_, static_cast<unsigned*>(counters), scratch};
  }

  int multiprocessors_;
  Buffer counters_; // The main stream's, then the side stream's.
};

} // namespace bh::planning
