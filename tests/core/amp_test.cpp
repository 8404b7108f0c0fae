// The AMP and backward passes, against the tables of Apex's opt levels.
#include "base/yaml.hpp"
#include "graph/model.hpp"
#include "graph/subgraph.hpp"
#include "support/support.hpp"

namespace bh::host::test {
namespace {

Network build(int level, const std::string& layers =
                             "[conv: {out: 4, kernel: 3}, batch_norm, relu, linear: {out: 2}]") {
  const Model model(parse_yaml("input: [3, 8, 8]\nclasses: 2\nlayers: " + layers, "m.yaml"));
  const AmpPolicy policy{level, level == 0 ? BH_F32 : BH_F16};
  return add_backward(apply_amp(add_loss(model.build({2, 3, 8, 8}, 2, true)), policy), 1);
}

std::string types(const Network& network, const Names& tensors) {
  std::string text;
  for (const std::string& name : tensors) {
    const auto found = std::ranges::find(network.graph.tensors, name, &Tensor::name);
    text += (text.empty() ? "" : " ") +
            std::string(found != network.graph.tensors.end() ? dtype_name(found->dtype) : "none");
  }
  return text;
}

} // namespace

BOOST_AUTO_TEST_SUITE(amp)

BOOST_AUTO_TEST_CASE(each_level_has_apexs_types) {
  const Names tensors{"conv",
                      "conv.weight",
                      "conv.weight.grad",
                      "batch_norm",
                      "batch_norm.weight",
                      "batch_norm.running_var",
                      "batch_norm.mean",
                      "loss.value"};
  BOOST_TEST(types(build(0), tensors) == "fp32 fp32 fp32 fp32 fp32 fp32 fp32 fp32");
  BOOST_TEST(types(build(1), tensors) == "fp16 fp16 fp32 fp16 fp32 fp32 fp32 fp32");
  BOOST_TEST(types(build(2), tensors) == "fp16 fp16 fp16 fp16 fp32 fp32 fp32 fp32");
  BOOST_TEST(types(build(3), tensors) == "fp16 fp16 fp16 fp16 fp16 fp16 fp32 fp32");
}

BOOST_AUTO_TEST_CASE(only_o1_and_o2_keep_fp32_weights_behind_the_half_ones) {
  for (int level = 0; level < 4; ++level) {
    for (const Variable& variable : build(level).variables) {
      BOOST_TEST(variable.has_master ==
                 ((level == 1 || level == 2) && variable.layer != "batch_norm"));
    }
  }
}

BOOST_AUTO_TEST_CASE(o1_follows_its_inputs_and_widens_mixed_ones) {
  const std::string layers =
      "[batch_norm, conv: {out: 3, kernel: 1}, add: {from: [input, conv]}, linear: {out: 2}]";
  const Names tensors{"input", "batch_norm", "conv", "add", "linear"};
  BOOST_TEST(types(build(1, layers), tensors) == "fp32 fp32 fp16 fp32 fp16");
  BOOST_TEST(types(build(2, layers), tensors) == "fp16 fp16 fp16 fp16 fp16");
}

BOOST_AUTO_TEST_CASE(the_input_gets_no_gradient) {
  const Graph graph = build(0).graph;
  BOOST_TEST(std::ranges::count(graph.nodes, "conv_backward_data", &Node::op) == 0);
  BOOST_TEST(count_macs(graph) == 2 * (2 * 36 * 4 * 27) + 3 * (2 * 144 * 2));
}

BOOST_AUTO_TEST_CASE(a_subgraph_hides_only_what_nothing_else_reads) {
  const Graph whole = build(0).graph;
  const Graph part = extract(whole, Wiring(whole), {1, 2}).graph;
  const auto role = [&](const char* name) {
    return std::ranges::find(part.tensors, name, &Tensor::name)->role;
  };
  BOOST_TEST(role("conv") == BH_INPUT);
  BOOST_TEST(role("batch_norm") == BH_INTERNAL);
  BOOST_TEST(role("batch_norm.mean") == BH_OUTPUT);
  BOOST_TEST(role("batch_norm.running_mean") == BH_STATE);
  BOOST_TEST(role("relu") == BH_OUTPUT);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
