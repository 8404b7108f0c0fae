// Describes each pass as a Product.
#include "backends/reference_cuda/convolution.hpp"

#include "backends/reference_cuda/product_kernels.hpp"
#include "backends/reference_cuda/staging.hpp"
#include "common/window.hpp"

namespace bh::reference_cuda {
namespace {

/// A filter that covers its input is a 1x1 filter over all of that. Otherwise the data gradient
/// would try every tap for each pixel, which has only one.
Window flattened(const Window& w) {
  const bool covers = w.kernel.h == w.x.h && w.kernel.w == w.x.w && w.pad.h == 0 && w.pad.w == 0;
  return covers && w.groups == 1 ? Window{{w.x.n, w.x.elements() / w.x.n}, w.y, {1, 1}} : w;
}

/// Those of x for each pixel of y or, `transposed`, those of y for each pixel of x.
Patches patches_of(const Window& w, bool transposed) {
  const Shape& image = transposed ? w.y : w.x;
  const Shape& pixels = transposed ? w.x : w.y;
  const auto axis = [&](std::int64_t Shape::* size, std::int64_t Pair::* side, std::int64_t pitch) {
    // Longer than the image and than any two shares' steps together.
    const std::int64_t far =
        w.y.*size + (w.x.*size + w.pad.*side + w.kernel.*side * w.dilation.*side) / w.stride.*side;
    return PatchAxis{IndexDivisor(pixels.*size),
                     IndexDivisor(w.kernel.*side),
                     IndexDivisor(w.stride.*side),
                     static_cast<int>(w.pad.*side),
                     static_cast<int>(w.dilation.*side),
                     static_cast<int>(image.*size),
                     pitch,
                     transposed ? static_cast<int>(far + 1) : 0};
  };
  return {axis(&Shape::h, &Pair::h, image.w * image.c), axis(&Shape::w, &Pair::w, image.c),
          IndexDivisor(image.c / w.groups)};
}

Product product_of(const Window& w, Pass pass) {
  const std::int64_t in = w.x.c / w.groups;
  const std::int64_t out = w.y.c / w.groups;
  const std::int64_t terms = w.taps() * in; // The length of one filter.
  Product p;
  p.groups = w.groups;
  p.patches = patches_of(w, pass == Pass::data);
  p.rows_are_pixels = pass != Pass::weights;
  p.a_group_stride = p.patches.channels.value();
  p.columns = pass == Pass::data ? in : out;
  if (pass == Pass::forward) {
    p.rows = w.y.pixels();
    p.depth = terms;
    p.b_strides = {1, terms, out * terms};
    p.c_strides = {w.y.c, 1, out};
  } else if (pass == Pass::data) {
    p.rows = w.x.pixels();
    p.depth = w.taps() * out;
    p.b_strides = {terms, 1, out * terms};
    p.c_strides = {w.x.c, 1, in};
  } else {
    p.rows = terms;
    p.depth = w.y.pixels();
    p.b_strides = {w.y.c, 1, out};
    p.c_strides = {1, terms, out * terms};
  }
  p.b_run = IndexDivisor(pass == Pass::data ? out : p.depth); // There, each tap is a run.
  p.b_run_stride = in;
  return p;
}

Kernel prepare_product(const Graph& graph, const Node& node, std::uint32_t /*flags*/) {
  const Pass pass = pass_of(node);
  const Window window = window_of(graph, node);
  const bool biases_x = pass == Pass::data && node.inputs.size() > 2; // So x keeps its channels.
  Product product = product_of(biases_x ? window : flattened(window), pass);
  split_product(product);
  const std::size_t image = pass == Pass::weights && !is_transposed(node) ? 1 : 0;
  const auto launch = [=](const Arrays& a) {
    Product bound = product;
    bound.a = a.in[image].data;
    bound.b = a.in[1 - image].data;
    bound.bias = a.in.size() > 2 ? a.in[2].data : nullptr;
    bound.c = a.out[0].data;
    launch_product(bound, a.scratch, a.stream);
  };
  const std::int64_t partial_sums = product.parts > 1 ? product.parts * product.results() : 0;
  Kernel kernel = staged_kernel(graph, node, launch, partial_sums * sizeof(double));
  kernel.emulated = is_half(graph.input(node, 0).dtype);
  return kernel;
}

} // namespace

Ops product_ops() {
  load_product_kernels();
  Ops ops;
  for (const std::string pass : {"", "_backward_data", "_backward_weights"}) {
    ops["conv" + pass] = {{"stride", "pad", "dilation", "groups"}, prepare_product};
    ops["conv_transpose" + pass] = ops["conv" + pass];
    ops["linear" + pass] = {{}, prepare_product};
  }
  return ops;
}

} // namespace bh::reference_cuda
