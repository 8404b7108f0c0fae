// Reflected crops, alternating flips, test views and streaming, on the tested backend's device.
#include "step/augmentation.hpp"
#include "support/rig.hpp"

namespace bh::host::test {
namespace {

constexpr std::int64_t feed_images = 8;
constexpr std::int64_t feed_side = 6;

/// Eight images, in which each pixel is 30 times the image's number, plus its place.
Dataset numbered_images() {
  std::vector<std::uint8_t> pixels(feed_images * 3 * feed_side * feed_side);
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    pixels[i] = static_cast<std::uint8_t>(i / 108 * 30 + i % 36);
  }
  const Split split{SharedBytes(std::move(pixels)), {0, 1, 2, 0, 1, 2, 0, 1}};
  return {{1, 3, feed_side, feed_side}, 3, {0, 0, 0}, std::vector(3, 1.0 / 255), split, split};
}

/// With channels innermost. It is cropped from the padded image, and then mirrored.
Values reflected_crop(std::int64_t image, int down, int across, bool mirrored) {
  constexpr std::array padded{2, 1, 0, 1, 2, 3, 4, 5, 4, 3};
  Values values;
  for (int y = 0; y < feed_side; ++y) {
    for (int x = 0; x < feed_side; ++x) {
      const int place =
          6 * padded.at(2 + down + y) + padded.at(2 + across + (mirrored ? 5 - x : x));
      values.insert(values.end(), 3, static_cast<double>(30 * image + place));
    }
  }
  return values;
}

/// The images that the plan's n-th input holds.
std::vector<Values> drawn_images(const Executor& executor, const BatchPlan& plan, std::size_t n) {
  Values all = download(executor.place(plan, plan.network.inputs.at(n).tensor));
  std::ranges::transform(all, all.begin(), [](double value) { return std::round(value); });
  std::vector<Values> images(feed_images);
  for (std::int64_t i = 0; i < feed_images; ++i) {
    images[i].assign(all.begin() + 108 * i, all.begin() + 108 * (i + 1));
  }
  return images;
}

} // namespace

BOOST_AUTO_TEST_SUITE(feed)

BOOST_AUTO_TEST_CASE(crops_are_reflected_and_each_image_is_mirrored_in_every_second_epoch) {
  const OpenCell open(
      small_cell(tested_backend(), {"augment={padding: 2, border: reflect, flip: alternate}"}));
  Executor executor(open.backend, workload_of(open.cell.settings), numbered_images());
  std::map<Values, std::tuple<int, int, int>> possible; // The image, its crop and its mirroring.
  for (int i = 0; i < feed_images * 50; ++i) {
    possible[reflected_crop(i / 50, i % 5 - 2, i / 5 % 5 - 2, i / 25 % 2 != 0)] = {i / 50, i % 25,
                                                                                   i / 25 % 2};
  }
  std::set<int> crops;
  std::map<int, std::set<int>> phases; // For each image: its mirroring, less the epoch's parity.
  for (int epoch = 0; epoch < 30; ++epoch) {
    executor.enqueue(executor.full_plan());
    for (const Values& drawn : drawn_images(executor, executor.full_plan(), 0)) {
      BOOST_REQUIRE(possible.contains(drawn));
      const auto [image, crop, mirrored] = possible[drawn];
      crops.insert(crop);
      phases[image].insert((mirrored + epoch) % 2);
    }
  }
  BOOST_TEST(crops.size() == 25U);
  std::set<std::set<int>> kinds;
  std::ranges::for_each(phases, [&](const auto& entry) { kinds.insert(entry.second); });
  BOOST_TEST((kinds == std::set<std::set<int>>{{0}, {1}}));
}

BOOST_AUTO_TEST_CASE(six_test_views_are_the_image_its_diagonal_shifts_and_their_mirrors) {
  const OpenCell open(small_cell(tested_backend(), {"test_views=6", "epochs=1"}));
  Executor executor(open.backend, workload_of(open.cell.settings), numbered_images());
  const BatchPlan& plan = executor.plan(feed_images, Mode::evaluation);
  executor.enqueue(plan);
  const auto views = augmentations_of(executor.workload(), Mode::evaluation);
  for (std::size_t view = 0; view < 6; ++view) {
    const int shift = std::array{0, -1, 1}.at(view / 2);
    BOOST_TEST(drawn_images(executor, plan, view)[5] ==
               reflected_crop(5, shift, shift, view % 2 != 0));
    BOOST_TEST(views.at(view).weight == (shift == 0 ? 0.25 : 0.125));
  }
}

BOOST_AUTO_TEST_CASE(a_streamed_set_trains_exactly_as_a_resident_one) {
  const TempFolder folder;
  for (const char* augment : {"augment=true", "augment={border: reflect, flip: alternate}"}) {
    Rig resident({augment, "deterministic=true", "accumulate_steps=2"}, 43);
    Dataset data = small_data(resident.cell, 43);
    data.train.images = SharedBytes(folder.write("train", std::string(data.train.images.text())));
    Workload workload = workload_of(resident.cell.settings);
    workload.resident_mib = 0;
    Executor executor(resident.backend, workload, data);
    Trainer trainer(executor, resident.cell);
    const TrainingSetup setup{3, true, 16};
    prepare_training(trainer, setup);
    const InputWait before = executor.input_wait();
    Progress silent;
    Epoch last;
    train(trainer, setup, silent, [&](const Epoch& epoch) { last = epoch; });
    BOOST_TEST(last.test.loss == resident.train_briefly().back().test.loss);
    BOOST_TEST((executor.input_wait() - before).batches == 3 * 6);
    BOOST_TEST(resident.executor.input_wait().batches == 0);
  }
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
