// A fusion made ready to run.
#pragma once

#include "common/cuda/kernels.hpp"
#include "common/planning/fusion.hpp"
#include "common/planning/tuner.hpp"

#include <bench_host/backend.hpp>

namespace bh::planning {

/// What a launch is given when it runs.
struct Call {
  const Graph& graph;
  const std::vector<void*>& buffers;
  const Lane& lane;
  void* scratch;
  void* zeroed;
  bool add;                ///< Gradients are added to.
  std::uint32_t* overflow; ///< Null unless gradients are checked.
  const bh_step_state* state;

  cudaStream_t stream() const { return lane.stream; }

  /// Null for the tensor -1.
  template <class T = void> T* at(std::int32_t tensor) const {
    return tensor < 0 ? nullptr : static_cast<T*>(buffers[tensor]);
  }

  cuda::Parts parts(const std::vector<std::int32_t>& tensors) const {
    cuda::Parts found;
    found.reserve(tensors.size());
    for (const std::int32_t tensor : tensors) {
      found.push_back({at(tensor), graph.tensors[tensor].shape.c});
    }
    return found;
  }

  cuda::Destination destination(std::int32_t tensor) const {
    const bool gradient = graph.tensors[tensor].role == BH_GRADIENT;
    return {at(tensor), graph.tensors[tensor].dtype, gradient && add,
            gradient ? overflow : nullptr};
  }

  cuda::Reducer with_scratch(cuda::Reducer reducer) const {
    reducer.scratch = scratch;
    return reducer;
  }
};

struct Launch {
  std::function<void(const Call&)> run;
  std::vector<std::int32_t> tensors; ///< All that it reads or writes; -1 is ignored.
  std::string engine;
  std::uint64_t scratch_bytes = 0;
  std::uint32_t group_flags = 0;
  bool may_overlap = false;       ///< It may run on the side stream: nothing reads its result.
  std::uint64_t zeroed_bytes = 0; ///< Memory of its own that is zero when it starts.
};

/// What making launches needs.
struct Lowering {
  Graph& graph; ///< Masks are added to its tensors.
  Tuner& tuner;
  cuda::Reducer reducer;
  std::uint32_t flags;
  std::uint64_t workspace_cap;
  int trials;
  Launch (*lower_product)(Lowering&, const Fusion&); ///< For every fusion that holds a product.
  std::vector<std::vector<std::int32_t>> consumers;
  Views views;
  std::map<std::int32_t, std::int32_t> masks; ///< A ReLU's result, to the tensor of its bits.
};

inline cuda::Rows rows_of(const Tensor& tensor) {
  return {tensor.shape.pixels(), tensor.shape.c, tensor.dtype};
}

/// All of a node's inputs and outputs.
inline std::vector<std::int32_t> tensors_of(const Node& node) {
  std::vector<std::int32_t> tensors = node.inputs;
  tensors.insert(tensors.end(), node.outputs.begin(), node.outputs.end());
  return tensors;
}

/// Adds a tensor for the bits of `relu`'s result, if a backward node will want them; else -1.
std::int32_t add_mask(Lowering& lowering, const Node& relu);

/// Fusions must come in order. Throws Unsupported for what the backend cannot run.
Launch lower(Lowering& lowering, const Fusion& fusion);

/// A weight gradient that first makes its input anew, from that of the batch norm `norm`.
Launch lower_recomputing(Lowering& lowering, const Fusion& fusion, std::int32_t norm);

/// Where the fusion has a product, these two give only what follows it, and take the channels' sums
/// from `Call::zeroed`.
Launch lower_batch_norm(Lowering& lowering, const Fusion& fusion);
Launch lower_batch_norm_backward(Lowering& lowering, const Fusion& fusion);

/// The input of `add` that is not `known`, or -1 if `add` is.
std::int32_t other_term(const Graph& graph, std::int32_t add, std::int32_t known);

inline bool is_linear(const Node& node) { return node.op.starts_with("linear"); }
inline std::uint32_t group_flags(const Engine& engine) {
  return engine.tensor_cores ? BH_GROUP_TENSOR_CORES : 0;
}

Problem problem_of(const Lowering& lowering, const Node& node);
const Engine& tune(Lowering& lowering, const Node& node, const Problem& problem);
/// Whether the weights' pass `node`, which ends in `gradient`, is one for the side stream.
bool may_overlap(const Lowering& lowering, const Node& node, std::int32_t gradient);

} // namespace bh::planning
