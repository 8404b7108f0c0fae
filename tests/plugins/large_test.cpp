// Batches past the limits of 16-bit and 32-bit indices. Four images, repeated evenly, must give the
// loss and the gradients of those four.
#include "support/errors.hpp"
#include "support/rig.hpp"

#include <fmt/format.h>

namespace bh::host::test {
namespace {

constexpr const char* tall_model = R"(
  input: [3, 4, 4]
  classes: 4
  params: {width: 8}
  layers: [conv: {out: width, kernel: 3, pad: 1}, batch_norm, relu,
           conv: {out: width, kernel: 3, pad: 1, bias: true}, max_pool: {kernel: 2},
           global_avg_pool, linear: {out: classes}])";

struct TallModel : TempFolder {
  Names sets(std::int64_t batch, Names more) const {
    more.insert(more.begin(),
                {"model=\"" + write("m.yaml", tall_model).string() + '"',
                 fmt::format("batch={}", batch), "task=forward_backward", "deterministic=true"});
    return more;
  }

  void compare_with_four(std::int64_t batch, const Names& more) const {
    // Millions of like terms round alike, but a lost share of the samples would be a third or more.
    constexpr double tolerance = 0.02;
    const auto run = [&](std::int64_t samples) {
      Rig rig(sets(samples, more), 4);
      rig.run_steps(1);
      return std::pair(rig.executor.read_state().loss_sum / static_cast<double>(samples),
                       rig.parameters(&ModelState::gradient));
    };
    const auto [few_loss, few_gradients] = run(4);
    const auto [loss, gradients] = run(batch);
    const double error = relative_error(gradients, few_gradients);
    BOOST_TEST_MESSAGE("at batch " << batch << " the gradients differ by " << error);
    BOOST_TEST(error < tolerance);
    BOOST_TEST(std::abs(loss / few_loss - 1) < tolerance);
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(large, TallModel)

// A power of two as the batch keeps every rounding of the gradients as it is at batch 4.
BOOST_AUTO_TEST_CASE(samples_beyond_the_65535th_count) {
  compare_with_four(1 << 17, {});
  compare_with_four(1 << 17, {"amp=O1", "precision=bf16"});
}

BOOST_AUTO_TEST_CASE(elements_beyond_2_to_the_31_are_right_or_unsupported, *has_graphs()) {
  try {
    compare_with_four(1 << 16, {"amp=O1", "precision=bf16", "model.width=64", "input=[3, 28, 28]"});
  } catch (const Error& error) {
    BOOST_TEST_MESSAGE(error.what());
    BOOST_TEST((error.status() == BH_UNSUPPORTED || error.status() == BH_OUT_OF_MEMORY),
               error.what());
  }
}

BOOST_AUTO_TEST_CASE(the_libraries_refuse_a_convolution_of_2_to_the_31_elements) {
  const OpenCell open(
      small_cell(tested_backend(), sets(1 << 15, {"model.width=64", "input=[3, 32, 32]"})));
  const Graph whole = workload_of(open.cell.settings).network(1 << 15).graph;
  const Graph first = extract(whole, Wiring(whole), {0}).graph;
  const std::string name = open.cell.settings.backend.name.text;
  BOOST_TEST(open.backend.takes(first, BH_DETERMINISTIC) == (name != "cudnn" && name != "onednn"));
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
