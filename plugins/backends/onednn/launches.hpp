// The launch groups of an inference plan, each with the layouts in which it takes its tensors.
#pragma once

#include "backends/onednn/fusion.hpp"

#include <bench_host/op_backend.hpp>

namespace bh::onednn {

struct Access {
  std::int32_t tensor = -1;
  memory::desc layout = {}; ///< Empty for the host's: dense, with channels innermost.
};

struct Launch {
  std::vector<Access> inputs;
  std::vector<Access> outputs;
  /// Its operands are those of `inputs` and `outputs`. It also gets the run's weights_version.
  std::function<void(const OpCall&, std::uint64_t)> run;
  std::string engine;
  std::uint64_t scratch_bytes = 0;
  bool emulated = false;
};

/// Of the tensor in that layout, which may be empty.
memory::desc desc_of(const Tensor& tensor, const memory::desc& layout);

/// `tag` is nhwc, or `any` to let oneDNN choose the layouts of a convolution's activations. The
/// launch keeps the weights folded and reordered, in memory from `device`.
Launch product_launch(const Device& device, const Graph& graph, const Fusion& fusion, Tag tag);

/// Its result keeps the `layout` of its input.
Launch pool_launch(const Graph& graph, const Node& node, const memory::desc& layout);

Launch kernel_launch(const Node& node, Kernel kernel);

} // namespace bh::onednn
