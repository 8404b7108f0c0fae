// Replaces two ops, ReLU and convolution, with kernels of your own. The backend that the option
// "rest" names runs all the others. docs/ops.md lists the ops, with their inputs and outputs.
#include <bench_host/op_backend.hpp>

namespace {

void relu(const float* x, float* y, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    y[i] = x[i] <= 0 ? 0 : x[i];
  }
}

/// Called once for each node. The kernel that it returns runs in every step.
bh::Kernel prepare_relu(const bh::Graph& graph, const bh::Node& node, std::uint32_t /*flags*/) {
  const bh::Tensor& x = graph.input(node, 0);
  // A node that is refused goes to the rest.
  if (x.dtype != BH_F32) {
    node.refuse("only fp32 is supported");
  }
  // x and y have one layout, and ReLU keeps the zeros in its padding, so they can be seen as flat.
  const auto run = [](const bh::OpCall& call) {
    const std::int64_t count = call.inputs[0].tensor->layout.extent;
    const auto* from = static_cast<const float*>(call.inputs[0].data);
    auto* to = static_cast<float*>(call.outputs[0].data);
    relu(from, to, count);
  };
  return {run, "my ReLU"};
}

/// A tensor's elements, in the layout that the rest has chosen.
struct Array {
  explicit Array(const bh::Operand& operand)
      : data(static_cast<float*>(operand.data)), shape(operand.tensor->shape),
        strides(operand.tensor->layout.strides) {}

  float& operator()(std::int64_t n, std::int64_t c, std::int64_t h, std::int64_t w) const {
    return data[n * strides[0] + c * strides[1] + h * strides[2] + w * strides[3]];
  }

  float* data;
  bh::Shape shape;
  const std::int64_t* strides;
};

struct Window {
  bh::Pair stride;
  bh::Pair pad;
  bh::Pair dilation;
};

/// The output channel k of sample n, at one pixel.
float convolve(const Array& x, const Array& filter, const Window& window, std::int64_t n,
               std::int64_t k, bh::Pair pixel) {
  float sum = 0;
  for (std::int64_t r = 0; r < filter.shape.h; ++r) {
    for (std::int64_t s = 0; s < filter.shape.w; ++s) {
      const std::int64_t h = pixel.h * window.stride.h - window.pad.h + r * window.dilation.h;
      const std::int64_t w = pixel.w * window.stride.w - window.pad.w + s * window.dilation.w;
      if (h < 0 || h >= x.shape.h || w < 0 || w >= x.shape.w) {
        continue;
      }
      for (std::int64_t c = 0; c < x.shape.c; ++c) {
        sum += x(n, c, h, w) * filter(k, c, r, s);
      }
    }
  }
  return sum;
}

/// Forward only: conv_backward_data and conv_backward_weights are ops of their own. A kernel for a
/// gradient must add to an output whose `add` is set.
bh::Kernel prepare_conv(const bh::Graph& graph, const bh::Node& node, std::uint32_t /*flags*/) {
  if (graph.input(node, 0).dtype != BH_F32) {
    node.refuse("only fp32 is supported");
  }
  const Window window{node.pair("stride"), node.pair("pad"), node.pair("dilation")};
  const auto run = [window](const bh::OpCall& call) {
    const Array x(call.inputs[0]);
    const Array filter(call.inputs[1]);
    const Array y(call.outputs[0]);
    for (std::int64_t i = 0; i < y.shape.pixels(); ++i) {
      const std::int64_t n = i / y.shape.w / y.shape.h;
      const bh::Pair pixel{i / y.shape.w % y.shape.h, i % y.shape.w};
      for (std::int64_t k = 0; k < y.shape.c; ++k) {
        const float bias = call.inputs.size() > 2 ? Array(call.inputs[2])(0, k, 0, 0) : 0;
        y(n, k, pixel.h, pixel.w) = convolve(x, filter, window, n, k, pixel) + bias;
      }
    }
  };
  return {run, "my convolution"};
}

/// Each op lists the attributes that it knows. A node with another, such as `groups`, is refused.
struct Backend : bh::OpBackend {
  Backend(const bh::Device&, const bh::Options&)
      : OpBackend({{"relu", {{}, prepare_relu}},
                   {"conv", {{"stride", "pad", "dilation"}, prepare_conv}}}) {}
};

constexpr std::array options{
    bh::option(BH_OPTION_TEXT, "rest", "reference", "The backend for the other ops")};

} // namespace

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::backend_table<Backend>>(
      {.name = "my_plugin",
       .version = "0.1",
       .description = "My own ReLU and convolution",
       .device = "cpu",
       .options = options});
}
