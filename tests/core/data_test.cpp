#include "data/dataset.hpp"
#include "run/training.hpp"
#include "support/support.hpp"

#include <fstream>

namespace bh::host::test {

BOOST_AUTO_TEST_SUITE(datasets)

BOOST_AUTO_TEST_CASE(cifar10_is_read_in_order_and_damage_names_the_file_and_record) {
  const TempFolder root;
  const auto folder = root.path() / "cifar-10-batches-bin";
  BOOST_TEST(!find_cifar10(root.path()));
  write_cifar10(folder);
  BOOST_TEST((find_cifar10(root.path()) == folder));
  BOOST_TEST((find_cifar10(folder) == folder));

  const Dataset data = read_cifar10(folder);
  BOOST_TEST(data.train.count() == 50'000);
  BOOST_TEST(data.test.count() == 10'000);
  BOOST_TEST(data.train.labels[43'217] == 7);
  BOOST_TEST(data.train.images[43'217UL * 3072] == 43'217 % 251);
  BOOST_TEST(data.test.images.back() == 59'999 % 251);

  const auto refusal = [&] { return error_of([&] { read_cifar10(folder); }); };
  std::filesystem::remove(folder / "test_batch.bin");
  BOOST_TEST(mentions(refusal(), "test_batch.bin: cannot read"));
  std::filesystem::resize_file(folder / "data_batch_3.bin", 3073 * 41 + 5);
  BOOST_TEST(mentions(refusal(), "data_batch_3.bin: the file ends in record 42 of 10000"));
  std::fstream(folder / "data_batch_2.bin").seekp(3073L * 6).put(10);
  BOOST_TEST(mentions(refusal(), "data_batch_2.bin: record 7 has the label 10"));
}

BOOST_AUTO_TEST_CASE(the_stand_in_has_cifars_shape) {
  const Dataset data = make_synthetic(cifar10_image, 10);
  BOOST_TEST(data.train.images.size() == 50'000U * 3072);
  BOOST_TEST(data.test.count() == 10'000);
  BOOST_TEST(std::abs(std::ranges::count(data.train.labels, 9) - 5000) < 300);
}

BOOST_AUTO_TEST_CASE(the_last_partial_batch_is_kept) {
  BOOST_TEST(batches_over(50'000, 128).size() == 391U);
  BOOST_TEST(batches_over(50'000, 128).back() == 80);
  BOOST_TEST(batches_over(10'000, 100) == Batches(100, 100));
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
