// Shapes at which the GPU's kernels divide their work in other ways than at the conformance
// model's: long rows, sums that several blocks share, sorts of several passes, and moves of whole
// packs.
#include "base/yaml.hpp"
#include "support/layer_check.hpp"
#include "support/rig.hpp"
#include "verify/group_check.hpp"

#include <boost/test/data/test_case.hpp>
#include <fmt/format.h>

namespace bh::host::test {
namespace {

namespace data = boost::unit_test::data;

} // namespace

BOOST_AUTO_TEST_SUITE(kernel_shapes, *has_graphs())

BOOST_DATA_TEST_CASE(rows_of_any_length, data::make({21, 200, 768, 1500, 4100, 9001}), channels) {
  check_layers({3, channels, 1, 11}, "softmax, rms_norm, layer_norm, log_softmax",
               Loss::cross_entropy);
}

BOOST_DATA_TEST_CASE(residuals_and_casts_around_row_norms, data::make({21, 8200}), channels) {
  check_layers(
      {2, 8, 1, 3},
      fmt::format("conv: {{out: {0}, kernel: 1}}, layer_norm: {{name: a}}, "
                  "conv: {{out: 8, kernel: 1}}, conv: {{name: b, out: {0}, kernel: 1}}, "
                  "parameter: {{name: gain, shape: [in, 1, 1]}}, "
                  "multiply: {{name: c, from: [b, gain]}}, add: {{name: d, from: [a, c]}}, "
                  "rms_norm, conv: {{out: 8, kernel: 1}}, relu, "
                  "conv: {{name: e, out: {0}, kernel: 1}}, add: {{name: f, from: [d, e]}}, "
                  "layer_norm: {{name: g}}, add: {{from: [f, g]}}, conv: {{out: 8, kernel: 1}}",
                  channels));
}

BOOST_DATA_TEST_CASE(attention_over_several_steps,
                     data::make({5, 64, 197, 300, 130, 80}) ^
                         data::make({128, 32, 64, 40, 80, 136}),
                     tokens, head) {
  for (const bool causal : {false, true}) {
    const auto layers = [&](const char* from) {
      return fmt::format("conv: {{name: qkv, out: {}, kernel: 1}}, "
                         "attention: {{from: {}, heads: 3, causal: {}}}",
                         9 * head, from, causal);
    };
    check_layers({2, 8, 1, tokens}, layers("qkv"));
    check_layers({2, 8, 1, tokens}, layers("[qkv, mask]"), Loss::mse, 0,
                 "inputs: {mask: {type: mask, shape: [in_w]}}, ");
  }
}

BOOST_DATA_TEST_CASE(attention_to_another_length,
                     data::make({1, 3}) * data::make({"false", "true"}), key_stride, causal) {
  check_layers({2, 8, 2, 420},
               fmt::format("conv: {{name: k, out: 96, kernel: 1, stride: [1, {0}]}}, "
                           "conv: {{name: v, from: input, out: 96, kernel: 1, stride: [1, {0}]}}, "
                           "conv: {{name: q, from: input, out: 96, kernel: 1, stride: [1, {1}]}}, "
                           "attention: {{from: [q, k, v], heads: 2, causal: {2}}}",
                           key_stride, 4 - key_stride, causal));
}

BOOST_DATA_TEST_CASE(gelu_between_products, data::make({"gelu", "gelu: {approximate: tanh}"}),
                     gelu) {
  check_layers({3, 20, 9, 11},
               fmt::format("conv: {{out: 140, kernel: 1, bias: true}}, {0}, "
                           "conv: {{out: 20, kernel: 3, pad: 1}}, {0}, "
                           "conv: {{name: a, out: 20, kernel: 3, pad: 1, groups: 20, bias: true}}, "
                           "{0}, conv: {{name: b, out: 20, kernel: 1}}, add: {{from: [a, b]}}, "
                           "linear: {{out: 30}}, {0}, linear: {{out: 5}}",
                           gelu));
}

BOOST_AUTO_TEST_CASE(thin_layers_and_groups) {
  check_layers(
      {2, 12, 18, 9},
      "conv: {out: 20, kernel: 3, pad: 1, bias: true}, batch_norm, silu, "
      "conv: {out: 20, kernel: 3, pad: 1, groups: 20}, batch_norm, relu, "
      "conv: {out: 40, kernel: 3, stride: 2, groups: 5}, max_pool: {kernel: 3, stride: 2}");
}

BOOST_AUTO_TEST_CASE(a_row_norm_of_more_rows_than_run_at_once) {
  check_layers({3, 21, 130, 110}, "layer_norm");
}

BOOST_DATA_TEST_CASE(batch_norm_in_tiles_of_any_width, data::make({8, 40, 144, 168, 264}),
                     channels) {
  check_layers({3, channels, 23, 19}, "batch_norm, silu, batch_norm, relu");
}

BOOST_DATA_TEST_CASE(max_pools_after_batch_norms,
                     data::make({"kernel: 2", "kernel: 2, pad: 1", "kernel: 2, ceil_mode: true",
                                 "kernel: 3", "kernel: 3, pad: 1", "kernel: 3, ceil_mode: true",
                                 "kernel: 3, pad: [0, 1], pad_end: [1, 0]"}),
                     window) {
  check_layers({3, 21, 23, 20},
               fmt::format("batch_norm, relu, max_pool: {{name: a, stride: 2, {0}}}, "
                           "conv: {{name: b, out: 21, kernel: 1}}, add: {{from: [a, b]}}, "
                           "conv: {{out: 264, kernel: 1}}, "
                           "batch_norm, relu, max_pool: {{stride: 2, {0}}}",
                           window));
}

BOOST_AUTO_TEST_CASE(patches) {
  check_layers({3, 3, 20, 36}, "conv: {out: 24, kernel: [5, 12], stride: [5, 12], bias: true}, "
                               "conv_transpose: {out: 5, kernel: 6, stride: 6}");
}

BOOST_AUTO_TEST_CASE(squeeze_and_excite_in_an_inverted_residual) {
  check_layers({3, 8, 9, 7},
               "conv: {out: 12, kernel: 1}, batch_norm: {name: a}, conv: {out: 20, kernel: 1}, "
               "batch_norm, silu: {name: b}, global_avg_pool, conv: {out: 20, kernel: 1}, "
               "sigmoid: {name: gate}, multiply: {from: [b, gate]}, conv: {out: 12, kernel: 1}, "
               "batch_norm: {name: c}, add: {from: [a, c]}, conv: {out: 8, kernel: 1}");
}

BOOST_AUTO_TEST_CASE(a_vocabulary_of_classes) {
  check_layers({9, 16}, "linear: {out: 50304}", Loss::cross_entropy);
  check_layers({2, 1, 1, 10},
               "embedding: {name: words, count: 50304, out: 16}, "
               "linear: {out: 50304, flatten: false, tie: words.weight}",
               Loss::cross_entropy, 50304);
}

BOOST_DATA_TEST_CASE(frequent_and_rare_tokens, data::make({3, 101, 5003}), vocabulary) {
  check_layers({3, 1, 1, 1501}, "embedding: {count: vocabulary, out: 20}", Loss::mse, vocabulary);
}

BOOST_DATA_TEST_CASE(long_sums_along_any_axes, data::xrange(7), kept) {
  const std::string shape =
      fmt::format("[{}, {}, {}]", (kept & 1) != 0 ? "in" : "1", (kept & 2) != 0 ? "in_h" : "1",
                  (kept & 4) != 0 ? "in_w" : "1");
  check_layers(
      {3, 20, 41, 53},
      fmt::format("parameter: {{name: gain, shape: {0}}}, multiply: {{from: [input, gain]}}, "
                  "reduce: {{to: {0}, by: mean}}",
                  shape));
}

BOOST_DATA_TEST_CASE(groups_of_a_large_image, data::make({1, 4, 44}), groups) {
  check_layers({3, 44, 41, 53},
               fmt::format("affine: {{shift: 4}}, group_norm: {{groups: {}}}", groups));
}

BOOST_DATA_TEST_CASE(activations_beside_batch_norms_and_residuals,
                     data::make({"clip: {min: -0.25, max: 0.5}", "clip: {min: 0.25}", "gelu",
                                 "gelu: {approximate: tanh}", "hard_swish", "leaky_relu", "silu"}),
                     activation) {
  check_layers(
      {3, 5, 9, 7},
      fmt::format("conv: {{out: 20, kernel: 1}}, batch_norm, {0}, "
                  "conv: {{name: a, out: 20, kernel: 3, pad: 1, groups: 20}}, "
                  "batch_norm: {{name: b}}, add: {{from: [a, b]}}, {0}, "
                  "conv: {{name: c, out: 20, kernel: 1, bias: true}}, add: {{from: [a, c]}}, "
                  "batch_norm, relu, {0}, batch_norm, {0}, avg_pool: {{kernel: 2}}",
                  activation));
}

BOOST_AUTO_TEST_CASE(batch_norm_of_a_part_that_is_concatenated_twice) {
  check_layers({4, 8, 48, 48},
               "conv: {name: a, out: 64, kernel: 1}, concat: {from: [a, a]}, batch_norm");
}

BOOST_AUTO_TEST_CASE(windows_heads_shuffles_and_transpositions) {
  check_layers({3, 32, 8, 12},
               "permute: {shape: [32, 2, 4, 3, 4], order: [0, 1, 3, 2, 4], to: [32, 6, 16]}, "
               "permute: {shape: [2, 16, 96], order: [1, 0, 2], to: [16, 2, 96]}, "
               "reshape: {to: [32, 8, 12]}, "
               "permute: {shape: [2, 16, 96], order: [1, 0, 2], to: [32, 8, 12]}, "
               "permute: {shape: [8, 2, 2, 8, 12], order: [0, 3, 1, 4, 2], to: [8, 16, 24]}, "
               "permute: {order: [2, 1, 0]}, reshape: {to: [3072, 1, 1]}");
}

BOOST_DATA_TEST_CASE(channels_are_padded_and_cut,
                     data::make({"constant", "reflect", "edge", "wrap"}), mode) {
  check_layers({2, 20, 3, 5},
               fmt::format("pad: {{before: [8, 2, 0], after: [3, 2, 4], mode: {}, value: 2}}, "
                           "slice: {{start: 8, size: 19}}, slice: {{start: 17, step: -2, size: 9}}",
                           mode));
}

BOOST_AUTO_TEST_CASE(upsampling) {
  check_layers({2, 24, 9, 7},
               "global_avg_pool, resize: {size: [5, 1], mode: bilinear}, "
               "resize: {size: [40, 9], mode: bilinear, coordinates: align_corners}, "
               "resize: {size: [1, 4], mode: bilinear, coordinates: align_corners}");
  check_layers({1, 2, 1, 40'001}, "resize: {size: [1, 60000], mode: bilinear}");
  check_layers({2, 64, 9, 7},
               "conv_transpose: {out: 72, kernel: 2, stride: 2, bias: true}, "
               "conv_transpose: {out: 16, kernel: 4, stride: 2, pad: 1}, "
               "conv_transpose: {out: 3, kernel: 3, stride: 2, pad: 1, output_pad: 1}");
}

BOOST_DATA_TEST_CASE(each_kind_of_gradient_reports_its_overflow,
                     data::make({"layer_norm", "rms_norm", "group_norm: {groups: 2}", "prelu",
                                 "embedding: {count: 5, out: 8}",
                                 "conv_transpose: {out: 8, kernel: 2}"}),
                     layer) {
  const TempFolder folder;
  const std::string text = fmt::format(
      "{{input: [8, 4], input_type: {}, layers: [{}]}}",
      std::string_view(layer).starts_with("embedding") ? "tokens, vocabulary: 5" : "values", layer);
  Rig rig({"model=\"" + folder.write("m.yaml", text).string() + '"', "amp=O2", "loss=sum"});
  for (const float scale : {1.0F, 0x1p24F}) {
    rig.set_scale(scale);
    rig.run_steps(1);
    BOOST_TEST((rig.executor.read_state().skipped > 0) == (scale > 1));
  }
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
