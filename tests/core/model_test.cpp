#include "base/yaml.hpp"
#include "graph/model.hpp"
#include "graph/model_file.hpp"
#include "support/support.hpp"

namespace bh::host::test {
namespace {

std::int64_t value_of(const std::string& text) {
  return evaluate({.kind = Value::Kind::scalar, .text = text}, {{"a", {3}}, {"list", {5, 6}}});
}

Network build(const std::string& body) {
  const Model model(parse_yaml("input: [3, 8, 8]\nclasses: 10\n" + body, "m.yaml"));
  return model.build({2, 3, 8, 8}, 10, true);
}

std::string model_refusal(const std::string& body) {
  return error_of([&] { build(body); });
}

} // namespace

BOOST_AUTO_TEST_SUITE(model)

BOOST_AUTO_TEST_CASE(expressions_follow_the_usual_precedence) {
  for (const auto& [text, expected] :
       std::map<std::string, int>{{"1 + 2 * a", 7},
                                  {"(1+2)*a", 9},
                                  {"10 - a - 2", 5},
                                  {"7 / 2 + 7 % 2", 4},
                                  {"-a + 1", -2},
                                  {"list[a - 2]", 6},
                                  {"a<=3", 1},
                                  {"a < 3", 0},
                                  {"a >= 4", 0},
                                  {"a > 2", 1},
                                  {"a == 2", 0},
                                  {"a != 3 or a == 3 and true", 1},
                                  {"not a == 2", 1},
                                  {"1 / 0 if a == 0 else 2", 2},
                                  {"1 if a > 5 else 2 if a > 2 else 3", 2}}) {
    BOOST_TEST(value_of(text) == expected, text);
  }
}

BOOST_AUTO_TEST_CASE(bad_expressions_say_what_is_wrong) {
  for (const auto& [text, message] :
       std::map<std::string, std::string>{{"a / 0", "division by zero"},
                                          {"lst", "Did you mean \"list\"?"},
                                          {"list", "is a list"},
                                          {"list[2]", "has no item 2"},
                                          {"(1", "expected \")\""},
                                          {"1.5", "did not expect \".\""},
                                          {"99999 * 99999", "too large"},
                                          {"1 +", "expected a whole number"}}) {
    BOOST_TEST(mentions(error_of([&] { value_of(text); }), message));
  }
}

BOOST_AUTO_TEST_CASE(a_model_extends_another_entry_by_entry_but_not_itself) {
  const TempFolder folder;
  folder.write("nets/base.yaml",
               "{input: [3, 8, 8], classes: 2, params: {a: 1, b: 2}, "
               "blocks: {tail: {layers: [relu]}}, layers: [conv: {out: a + b, kernel: 1}, tail]}");
  const Model model(read_model_file(folder.write(
      "mine.yaml",
      "{extends: nets/base.yaml, params: {a: 5}, blocks: {tail: {layers: [softmax]}}}")));
  const Network network = model.build(model.default_input(), 2, true);
  BOOST_TEST(network.tensor(network.output).name == "tail.softmax");
  BOOST_TEST(network.tensor(network.output).shape.c == 7);
  BOOST_TEST(
      mentions(error_of([&] { read_model_file(folder.write("self.yaml", "extends: self.yaml")); }),
               "in a circle"));
}

BOOST_AUTO_TEST_CASE(an_adaptive_pool_with_even_windows_is_the_plain_pool) {
  BOOST_TEST(build("layers: [adaptive_avg_pool: {size: [2, 4]}]").graph.nodes[0].op == "avg_pool");
  BOOST_TEST(build("layers: [adaptive_max_pool: {size: 3}]").graph.nodes[0].op ==
             "adaptive_max_pool");
}

BOOST_AUTO_TEST_CASE(a_densely_connected_network_has_the_published_counts) {
  const Model model(read_yaml_file(data_file("densenet_cifar.yaml")));
  const Network network = model.build(model.default_input(), 10, false);
  BOOST_TEST(count_parameters(network) == 6'956'298);
  BOOST_TEST(count_macs(network.graph) == 888'350'720);
}

BOOST_AUTO_TEST_CASE(shapes_follow_stride_padding_and_dilation) {
  const Network network = build(
      "layers: [conv: {out: in + 2, kernel: [3, 2], stride: [2, 3], pad: [1, 0], dilation: 2}]");
  BOOST_TEST(to_string(network.tensor(network.output).shape) == "2x5x3x2");
}

BOOST_AUTO_TEST_CASE(slips_are_reported_where_they_stand) {
  BOOST_TEST(model_refusal("layers:\n  - rleu") ==
             "m.yaml:4:5: \"rleu\" is neither a layer nor a block. Did you mean \"relu\"?");
  for (const auto& [body, message] : std::map<std::string, std::string>{
           {"layers: [conv: {out: 4, kernal: 3}]", "Did you mean \"kernel\"?"},
           {"layers: [conv: {kernel: 3}]", "conv: \"out\" is missing"},
           {"layers: [conv: {out: 4, kernel: 9}]", "does not fit an input of 8x8"},
           {"layers: [conv: {out: 0, kernel: 1}]", "outside 1 to"},
           {"layers: [conv: {out: 4, kernel: 1}, add: {from: [input, conv]}]",
            "cannot join input (2x3x8x8)"},
           {"layers: [conv: {out: 4, kernel: 1, groups: 2}]", "2 groups do not divide 3 channels"},
           {"layers: [dropout: {p: 1}]", "too large"},
           {"layers: [relu: {if: false}]", "no layer is left"},
           {"init: {linear: kaiming}\nlayers: [relu]", "Did you mean"},
           {"choices: {depth: [1]}\nlayers: [relu]", "unknown key \"depth\""},
           {"layers: [relu, add]", "needs two inputs"},
           {"layers: [relu: {from: later}]", "no earlier layer"},
           {"layers: [relu, relu: {from: input}]", "nothing uses the result of relu"},
           {"layers: [relu: {name: a}, relu: {name: a}]", "\"a\" is taken"},
           {"layers: [relu: {repeat: 1000000}]", "more than 20000 layers"},
           {"blocks: {loop: {layers: [loop]}}\nlayers: [loop]", "levels of blocks"},
           {"blocks: {b: {params: {n: ~}, layers: [relu]}}\nlayers: [b]", "\"n\" is missing"},
           {"params: {in: 3}\nlayers: [relu]", "reserved"}}) {
    BOOST_TEST(mentions(model_refusal(body), message));
  }
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
