// Shapes at which oneDNN's first choice of kernel is wrong, in bf16 on CPUs with AVX512-BF16 or
// AMX.
#include "support/layer_check.hpp"

namespace bh::host::test {

BOOST_AUTO_TEST_SUITE(onednn_faults)

BOOST_AUTO_TEST_CASE(weight_gradients_under_a_dilation) {
  check_layers({3, 39, 16, 44}, "conv: {out: 3, kernel: [5, 2], dilation: [2, 1], pad: [1, 0]}");
}

BOOST_AUTO_TEST_CASE(weight_gradients_of_an_input_narrower_than_the_stride) {
  check_layers({3, 18, 8, 1}, "conv: {out: 27, kernel: 5, stride: [1, 3], pad: [1, 2]}");
}

BOOST_AUTO_TEST_CASE(data_gradients_of_an_odd_number_of_1x1_filters) {
  check_layers({2, 23, 6, 10}, "conv: {out: 41, kernel: 1}");
  check_layers({4, 9, 10, 6}, "conv: {out: 13, kernel: 1}");
}

BOOST_AUTO_TEST_CASE(strided_forward_passes) {
  check_layers({4, 66, 18, 11}, "conv: {out: 45, kernel: [1, 2], stride: 2}");
  check_layers({3, 47, 8, 8}, "conv: {out: 102, kernel: [1, 5], stride: [1, 3], pad: [0, 1]}");
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
