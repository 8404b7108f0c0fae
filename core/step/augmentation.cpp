#include "step/augmentation.hpp"

#include <fmt/format.h>

#include <numeric>

namespace bh::host {
namespace {

/// The variables are shared. Returns the copy's output.
std::int32_t add_view_copy(Network& network, const Graph& original, const std::string& suffix) {
  Tensors copies(original.tensors.size());
  std::iota(copies.begin(), copies.end(), 0);
  const auto copy = [&](std::int32_t index) {
    Tensor tensor = original.tensors[index];
    tensor.name += suffix;
    return copies[index] = network.graph.add(std::move(tensor));
  };
  network.inputs.push_back({"input" + suffix, Input::Type::image, 0, copy(network.input)});
  for (Node node : original.nodes) {
    node.layer += suffix;
    std::ranges::for_each(node.inputs, [&](std::int32_t& tensor) { tensor = copies[tensor]; });
    std::ranges::transform(node.outputs, node.outputs.begin(), copy);
    network.graph.nodes.push_back(std::move(node));
  }
  return copies[network.output];
}

} // namespace

std::vector<bh_augmentation> augmentations_of(const Workload& workload, Mode mode) {
  constexpr std::uint32_t size = sizeof(bh_augmentation);
  if (mode == Mode::step) {
    const std::uint32_t flags =
        (workload.augment.reflects ? BH_AUGMENT_REFLECT : 0) |
        (workload.augment.flip == Augment::Flip::alternate ? BH_AUGMENT_ALTERNATE : 0);
    return {{size, flags, 0, 0, 1}};
  }
  constexpr std::uint32_t mirror = BH_AUGMENT_MIRROR;
  constexpr std::uint32_t reflect = BH_AUGMENT_REFLECT;
  std::vector<bh_augmentation> views{
      {size, 0, 0, 0, 2},         {size, mirror, 0, 0, 2},
      {size, reflect, -1, -1, 1}, {size, reflect | mirror, -1, -1, 1},
      {size, reflect, 1, 1, 1},   {size, reflect | mirror, 1, 1, 1}};
  views.resize(workload.test_views);
  const double total = std::transform_reduce(views.begin(), views.end(), 0.0, std::plus(),
                                             std::mem_fn(&bh_augmentation::weight));
  std::ranges::for_each(views, [&](bh_augmentation& view) { view.weight /= total; });
  return views;
}

Network add_test_views(Network forward, const std::vector<bh_augmentation>& views) {
  if (views.size() == 1) {
    return forward;
  }
  const Graph original = forward.graph;
  const auto add_node = [&](const std::string& op, std::size_t view, const Tensors& inputs,
                            const Attributes& attributes) {
    const std::string layer = fmt::format("test_views.{}{}", op, view + 1);
    const std::int32_t result = forward.graph.add({layer, original.tensors[forward.output].shape});
    forward.graph.nodes.push_back({layer, op, inputs, {result}, attributes});
    return result;
  };
  std::int32_t sum = -1;
  for (std::size_t i = 0; i < views.size(); ++i) {
    const std::int32_t scores =
        i == 0 ? forward.output : add_view_copy(forward, original, fmt::format(".view{}", i + 1));
    const std::int32_t weighted =
        add_node("affine", i, {scores}, {{"scale", {views[i].weight}}, {"shift", {0}}});
    sum = i == 0 ? weighted : add_node("add", i, {sum, weighted}, {});
  }
  forward.output = sum;
  forward.outputs = {sum};
  return forward;
}

} // namespace bh::host
