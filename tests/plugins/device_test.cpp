// The tested backend's device, and the optimizer that runs on it.
#include "support/errors.hpp"
#include "support/rig.hpp"
#include "verify/update_rules.hpp"

#include <boost/test/data/test_case.hpp>

#include <numeric>
#include <set>

namespace bh::host::test {
namespace {

struct Drawn {
  std::vector<float> pixels; ///< NCHW, on the scale of the stored bytes.
  std::vector<std::int32_t> labels;
};

/// Draws from 37 images of 1x5x5, whose pixels count from 1 and whose label is their index.
Drawn draw(const Device& device, std::uint32_t flags, std::int32_t padding, std::uint64_t cursor,
           std::int64_t batch) {
  std::vector<std::uint8_t> images(std::size_t{37} * 25);
  for (std::size_t i = 0; i < images.size(); ++i) {
    images[i] = 1 + i % 25;
  }
  std::vector<std::int32_t> labels(37);
  std::iota(labels.begin(), labels.end(), 0);
  const double constants[] = {10.0 / 255, 1.0 / 255};
  bh_step_state state{};
  state.cursor = cursor;
  std::vector<Buffer> owned;
  const auto resident = [&]<class T>(const T* values, std::size_t count) {
    return static_cast<T*>(
        owned.emplace_back(device.allocate_copy(values, count * sizeof(T))).get());
  };
  Drawn drawn{std::vector<float>(batch * 25), std::vector<std::int32_t>(batch)};
  const bh_batch_request request{sizeof request,
                                 flags,
                                 resident(images.data(), images.size()),
                                 resident(labels.data(), 37),
                                 37,
                                 resident(constants, 1),
                                 resident(constants + 1, 1),
                                 7,
                                 padding,
                                 BH_F32,
                                 {batch, 1, 5, 5},
                                 channels_last({batch, 1, 5, 5}),
                                 resident(drawn.pixels.data(), drawn.pixels.size()),
                                 resident(drawn.labels.data(), batch),
                                 resident(&state, 1)};
  device.call(&bh_device_table::load_batch, &request, device.stream());
  device.copy_now(drawn.pixels.data(), request.out_images, drawn.pixels.size() * sizeof(float));
  device.copy_now(drawn.labels.data(), request.out_labels, batch * sizeof(std::int32_t));
  std::ranges::for_each(drawn.pixels, [](float& pixel) { pixel = std::round(pixel + 10); });
  return drawn;
}

/// That image as torchvision would pad, crop and then mirror it.
std::vector<float> augmented(int top, int left, bool mirrored) {
  std::vector<float> pixels;
  for (int y = top; y < top + 5; ++y) {
    for (int x = left; x < left + 5; ++x) {
      pixels.push_back(y >= 0 && y < 5 && x >= 0 && x < 5 ? static_cast<float>(1 + 5 * y + x) : 0);
    }
    if (mirrored) {
      std::reverse(pixels.end() - 5, pixels.end());
    }
  }
  return pixels;
}

struct TestVector {
  std::string optimizer;
  Values expected;
};

} // namespace

BOOST_AUTO_TEST_SUITE(device)

BOOST_AUTO_TEST_CASE(each_epoch_is_a_new_permutation) {
  const OpenCell open(small_cell(tested_backend()));
  const auto in_order = draw(open.device.get(), 0, 0, 0, 37).labels;
  const auto first = draw(open.device.get(), BH_BATCH_SHUFFLE, 0, 0, 37).labels;
  const auto second = draw(open.device.get(), BH_BATCH_SHUFFLE, 0, 37, 37).labels;
  BOOST_TEST(std::ranges::is_sorted(in_order));
  BOOST_TEST(std::set(first.begin(), first.end()).size() == 37U);
  BOOST_TEST(std::ranges::is_permutation(first, second));
  BOOST_TEST(first != in_order);
  BOOST_TEST(first != second);
  BOOST_TEST(draw(open.device.get(), BH_BATCH_SHUFFLE, 0, 40, 1).labels[0] == second[3]);
}

BOOST_AUTO_TEST_CASE(augmentation_gives_every_crop_and_mirror_and_nothing_else) {
  const OpenCell open(small_cell(tested_backend()));
  BOOST_TEST(draw(open.device.get(), 0, 0, 5, 1).pixels == augmented(0, 0, false));
  std::set<std::vector<float>> expected;
  for (int i = 0; i < 50; ++i) {
    expected.insert(augmented(i % 5 - 2, i / 5 % 5 - 2, i >= 25));
  }
  const auto pixels = draw(open.device.get(), BH_BATCH_FLIP, 2, 0, 1000).pixels;
  std::set<std::vector<float>> seen;
  for (auto image = pixels.begin(); image != pixels.end(); image += 25) {
    seen.emplace(image, image + 25);
  }
  BOOST_TEST((seen == expected));
}

BOOST_DATA_TEST_CASE(overflow_is_found_in_the_last_element,
                     boost::unit_test::data::make<int>({BH_F32, BH_F16, BH_BF16}), dtype) {
  Rig rig;
  const Shape shape{70'000};
  const Tensor tensor{"values", shape, dtype, BH_PLAIN, BH_INPUT, channels_last(shape)};
  const Buffer memory = rig.device->allocate(tensor.bytes());
  const bh_span span{memory.get(), 70'000, dtype};
  for (const double last : {65'504.0, HUGE_VAL, std::nan("")}) {
    Values values(70'000, -1);
    values.back() = last;
    upload(rig.device.get(), tensor, memory.get(), values);
    rig.executor.edit_state([](bh_step_state& state) { state.overflow = 0; });
    rig.device->call(&bh_device_table::find_overflow, &span, rig.executor.device_state(),
                     rig.device->stream());
    BOOST_TEST((rig.executor.read_state().overflow != 0) == !std::isfinite(last));
  }
}

BOOST_AUTO_TEST_CASE(memory_is_counted_and_too_much_is_out_of_memory) {
  const OpenCell open(small_cell(tested_backend()));
  const std::uint64_t before = open.device.take_memory_use().allocated;
  open.device->allocate(1000).reset();
  const bh_memory_use use = open.device.take_memory_use();
  BOOST_TEST(use.allocated == before);
  BOOST_TEST(use.peak == before + 1000);
  BOOST_CHECK_EXCEPTION(open.device->allocate(std::uint64_t{1} << 50), Error,
                        [](const Error& error) { return error.status() == BH_OUT_OF_MEMORY; });
}

// PyTorch in fp64: p = 1, lr 0.1, decay 0.01, gradients 0.5, -0.25 and 0.125.
BOOST_AUTO_TEST_CASE(optimizers_and_their_stated_rules_give_pytorchs_values) {
  for (const TestVector& vector :
       {TestVector{"sgd, momentum: 0.9", {0.949, 0.927151, 0.894059749}},
        {"sgd, momentum: 0.9, dampening: 0.5", {0.949, 0.9151255, 0.877930887}},
        {"sgd, momentum: 0.9, nesterov: true", {0.9031, 0.90757411, 0.864439208}},
        {"sgd", {0.949, 0.973051, 0.959577949}},
        {"adam", {0.900000002, 0.871229348, 0.834843034}},
        {"adamw", {0.899000002, 0.871467299, 0.836552918}}}) {
    Rig rig({"optimizer={name: " + vector.optimizer + ", lr: 0.1, weight_decay: 0.01}"});
    const Device& device = rig.device.get();
    const Shape shape{4104};
    const auto tensor = [&](bh_dtype dtype) {
      return Tensor{"p", shape, dtype, BH_PLAIN, BH_STATE, channels_last(shape)};
    };
    const Buffer weight = device.allocate(tensor(BH_F32).bytes());
    const Buffer gradient = device.allocate(tensor(BH_F16).bytes());
    const Buffer copy = device.allocate(tensor(BH_F16).bytes());
    const bh_parameter parameter{sizeof parameter,
                                 {weight.get(), 4104, BH_F32},
                                 {gradient.get(), 4104, BH_F16},
                                 {copy.get(), 4104, BH_F16},
                                 {},
                                 {}};
    const bh_trainables trainables{sizeof trainables, 1, &parameter, &parameter.gradient, 1};
    const PluginSpec use = plugin_spec(rig.cell, rig.cell.settings.optimizer);
    const auto& table = load_table<bh_optimizer_table>(use.file);
    const Instance optimizer = instantiate(table.create, table.destroy, &device.raw(),
                                           RawOptions(use.options).get(), &trainables);
    upload(device, tensor(BH_F32), weight.get(), Values(4104, 1));
    // By the plugin's rule and by the host's.
    std::array by_rule{1.0, 1.0};
    std::array<std::array<double, known_rule_state>, 2> states{};
    for (std::uint64_t step = 0; step < 3; ++step) {
      const double value = 0.5 * std::pow(-0.5, step);
      upload(device, tensor(BH_F16), gradient.get(), Values(4104, 64 * value));
      rig.executor.edit_state([&](bh_step_state& state) {
        state.updates = step;
        state.loss_scale = 64;
      });
      call(table.step, optimizer.get(), rig.executor.device_state(), device.stream());
      const auto rule_step = [&](std::size_t i) {
        return bh_rule_step{
            sizeof(bh_rule_step), 1, step, rig.trainer.learning_rate(), &by_rule.at(i), &value,
            states[i].data(),     0};
      };
      rig.trainer.optimizers().apply_rule(0, rule_step(0));
      known_rule(rig.trainer.recipe().groups[0].optimizer)(rule_step(1));
      const Values weights = download(device, tensor(BH_F32), weight.get());
      BOOST_TEST(worst_element_error(weights, Values(4104, vector.expected[step])) < 3e-7);
      BOOST_TEST(download(device, tensor(BH_F16), copy.get()) ==
                 Values(4104, round_to(BH_F16, weights[0])));
      BOOST_TEST(std::abs(by_rule[0] - vector.expected[step]) < 1e-9);
      BOOST_TEST(std::abs(by_rule[1] - vector.expected[step]) < 1e-9);
    }
  }
}

BOOST_AUTO_TEST_CASE(nesterov_without_momentum_is_refused) {
  BOOST_TEST(mentions(error_of([] { Rig({"optimizer.momentum=0", "optimizer.nesterov=true"}); }),
                      "nesterov needs a momentum"));
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
