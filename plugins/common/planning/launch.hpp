// Lowering turns each fusion into a launch: a function that enqueues its kernels.
#pragma once

#include "common/cuda/kernels.hpp"
#include "common/planning/memory.hpp"
#include "common/planning/patterns.hpp"
#include "common/planning/tuner.hpp"
#include "common/planning/views.hpp"

#include <bench_host/backend.hpp>

#include <set>

namespace bh::planning {

/// What a launch is given when it runs.
struct Call {
  const Graph& graph;
  const std::vector<void*>& buffers;
  const Stream& current_stream;
  void* scratch;
  void* zeroed;
  bool add;                ///< Gradients are added to.
  std::uint32_t* overflow; ///< Null unless gradients are checked.
  const bh_step_state* state;

  cudaStream_t stream() const { return current_stream.handle; }

  /// Null for the tensor -1.
  template <class T = void> T* at(std::int32_t tensor) const {
    return tensor < 0 ? nullptr : static_cast<T*>(buffers[tensor]);
  }

  cuda::Typed typed(std::int32_t tensor) const {
    return tensor < 0 ? cuda::Typed() : cuda::Typed{at(tensor), graph.tensors[tensor].dtype};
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

enum class Overlap : std::uint8_t {
  none,
  early,   ///< It may run on the side stream, ahead of the first launch that uses its tensors.
  deferred ///< It may lag behind on the side stream, since nothing reads its results.
};

struct Launch {
  std::function<void(const Call&)> run;
  std::vector<std::int32_t> tensors; ///< All that it reads or writes; -1 is ignored.
  std::string engine;
  std::uint64_t scratch_bytes = 0;
  std::uint32_t group_flags = 0;
  Overlap overlap = Overlap::none;
  std::uint64_t zeroed_bytes = 0; ///< Memory of its own that is zero when it starts.
  std::vector<Reuse> reuses = {}; ///< In the order of the writes, and then of preference.
  /// If not -1, later launches find its zeroed memory as this, which is in no one's `tensors`.
  std::int32_t zeroed_tensor = -1;
};

/// The state that the lowerings of one graph share.
struct Lowering {
  Graph& graph; ///< Masks are added to its tensors.
  Tuner& tuner;
  cuda::Reducer reducer;
  std::uint32_t flags;
  std::uint64_t workspace_cap;
  int trials;
  std::vector<std::vector<std::int32_t>> consumers;
  Views views;
  std::map<std::int32_t, std::int32_t> masks = {}; ///< By the backward node that reads each.
  /// The parts that a batch norm read, to the tensor of their channels' totals.
  std::map<std::vector<std::int32_t>, std::int32_t> totals = {};
  std::map<std::int32_t, std::int32_t> sums = {};     ///< A part's, which its convolution made.
  std::map<std::int32_t, std::int32_t> selected = {}; ///< By argmax: see cuda::NormPool.
  /// The results of products that went from the first pixel to the last, and so left those in L2.
  std::set<std::int32_t> written_in_order = {};
};

inline cuda::Rows rows_of(const Tensor& tensor) {
  return {tensor.shape.pixels(), tensor.shape.c, tensor.dtype};
}

/// A node's first output, or -1 for the node -1.
inline std::int32_t result_of(const Graph& graph, std::int32_t node) {
  return node >= 0 ? graph.nodes[node].outputs[0] : -1;
}

/// All of a node's inputs and outputs.
inline std::vector<std::int32_t> tensors_of(const Node& node) {
  std::vector<std::int32_t> tensors = node.inputs;
  tensors.insert(tensors.end(), node.outputs.begin(), node.outputs.end());
  return tensors;
}

/// Adds a tensor for the bit mask of the fusion's ReLU or clip, if it has one whose backward node
/// will read that. Otherwise returns -1. With a "pool", it is the mask of the pool's result.
std::int32_t add_mask(Lowering& lowering, const Fusion& fusion);

/// The mask that a relu_backward node reads, or -1 for the node -1.
inline std::int32_t mask_of(const Lowering& lowering, std::int32_t relu) {
  return relu >= 0 ? lowering.masks.at(relu) : -1;
}

/// Whether a batch norm will read the tensor as a concat's last part, and knows the others' sums.
bool will_be_summed_alone(const Lowering& lowering, std::int32_t part);

/// Fusions must come in order. Throws Unsupported for what the backend cannot run.
Launch lower(Lowering& lowering, const Fusion& fusion);

} // namespace bh::planning
