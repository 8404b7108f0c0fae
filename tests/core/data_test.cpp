#include "data/data_file.hpp"
#include "data/formats.hpp"
#include "data/known_sets.hpp"
#include "data/pickle.hpp"
#include "data/set_source.hpp"
#include "step/training.hpp"
#include "support/shell.hpp"

#include <bench_host/random.hpp>

#include <fstream>

namespace bh::host::test {
namespace {

using namespace std::string_literals;

const KnownSet& set(const char* name) { return *known_set(name); }

void shell(const fs::path& folder, const std::string& command) {
  BOOST_REQUIRE(std::system(("cd '" + folder.string() + "' && " + command).c_str()) == 0);
}

std::string little_endian(std::uint32_t number) {
  return {reinterpret_cast<const char*>(&number), 4};
}

/// A batch as Python 2 pickles it, whose image i has the label i % 100 and begins with i % 251.
std::string python_batch(int count, bool column_major = false) {
  std::string pixels(count * 3072UL, '\7');
  std::string labels;
  for (int i = 0; i < count; ++i) {
    pixels[column_major ? i : i * 3072] = static_cast<char>(i % 251);
    labels += {'K', static_cast<char>(i % 100)};
  }
  return "\x80\2}q\1(U\13fine_labels](" + labels +
         "eU\4datacnumpy.core.multiarray\n_reconstruct\n"
         "cnumpy\nndarray\nK\0\x85U\1b\x87R(K\1J"s +
         little_endian(count) + "M\0\x0c\x86"s +
         "cnumpy\ndtype\nU\2u1K\0K\1\x87R(K\3U\1|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\0tb"s +
         (column_major ? "\x88T" : "\x89T") + little_endian(pixels.size()) + pixels + "tbu.";
}

std::string idx_file(const std::vector<int>& sizes, const std::string& data) {
  std::string bytes{0, 0, 8, static_cast<char>(sizes.size())};
  for (const int size : sizes) {
    bytes += little_endian(__builtin_bswap32(size));
  }
  return bytes + data;
}

/// Three training images and one test image, of 2x3.
struct IdxFolder : Shell {
  IdxFolder() {
    write("set/train-images-idx3-ubyte",
          idx_file({3, 2, 3}, std::string(9, '\0') + std::string(9, '\xff')));
    write("set/train-labels-idx1-ubyte", idx_file({3}, {0, 4, 1}));
    write("set/t10k-images.idx3-ubyte", idx_file({1, 2, 3}, "abcdef"));
    write("set/t10k-labels-idx1-ubyte", idx_file({1}, {2}));
  }

  Dataset read() const {
    return pack_in_memory(find_arrays({"idx", path() / "set", {}, {1, 2, 3}}));
  }

  std::string refusal(const char* name = nullptr) const {
    return error_of([&] { name != nullptr ? read_dataset(set(name), path() / "set") : read(); });
  }
};

} // namespace

BOOST_AUTO_TEST_SUITE(datasets)

BOOST_AUTO_TEST_CASE(cifar10_is_read_in_order_and_damage_names_the_file_and_record) {
  const TempFolder root;
  const auto folder = root.path() / "cifar-10-batches-bin";
  BOOST_TEST(!find_dataset(set("cifar10"), root.path()));
  write_cifar10(folder);
  BOOST_TEST((find_dataset(set("cifar10"), root.path()) == folder));
  BOOST_TEST((find_dataset(set("cifar10"), folder) == folder));
  BOOST_TEST(!find_dataset(set("cifar100"), root.path()));

  const Dataset data = read_dataset(set("cifar10"), folder);
  BOOST_TEST(data.train.count() == 50'000);
  BOOST_TEST(data.test.count() == 10'000);
  BOOST_TEST(data.train.labels[43'217] == 7);
  BOOST_TEST(data.train.images[43'217UL * 3072] == 43'217 % 251);
  BOOST_TEST(data.test.images.back() == 59'999 % 251);

  const auto refusal = [&] { return error_of([&] { read_cifar(folder, 10); }); };
  fs::remove(folder / "test_batch.bin");
  BOOST_TEST(mentions(refusal(), "test_batch.bin: cannot read"));
  fs::resize_file(folder / "data_batch_3.bin", 3073 * 41 + 5);
  BOOST_TEST(mentions(refusal(), "data_batch_3.bin: the file ends in record 42 of 10000"));
  std::fstream(folder / "data_batch_2.bin").seekp(3073L * 6).put(10);
  BOOST_TEST(mentions(refusal(), "data_batch_2.bin: record 7 has the label 10"));
}

BOOST_AUTO_TEST_CASE(an_archive_gives_what_its_folder_gives_whatever_its_order) {
  const TempFolder root;
  write_cifar10(root.path() / "unpacked");
  shell(root.path(), "tar -czf cifar-10-binary.tar.gz $(ls -r unpacked/*)");
  const fs::path archive = root.path() / "cifar-10-binary.tar.gz";
  BOOST_TEST((find_dataset(set("cifar10"), root.path()) == archive));
  BOOST_TEST((read_cifar(archive, 10).train.images ==
              read_cifar(root.path() / "unpacked", 10).train.images));

  BOOST_TEST(mentions(error_of([&] { read_cifar(archive, 100); }), "so it is not CIFAR-100"));
  fs::resize_file(archive, fs::file_size(archive) / 10);
  BOOST_TEST(mentions(error_of([&] { read_cifar(archive, 10); }), "ends early"));
  BOOST_TEST(mentions(error_of([&] { read_cifar(root.write("page.tar.gz", "<html>"), 10); }),
                      "not a tar archive"));
}

BOOST_AUTO_TEST_CASE(every_tar_format_is_read_and_damaged_archives_are_named) {
  const TempFolder root;
  const std::string member = std::string(90, 'a') + "/" + std::string(40, 'b') + "/part";
  const std::string contents(100'000, 'x');
  root.write(member, contents);
  const auto read = [&](const std::string& bytes) {
    std::string found;
    read_tar(root.write("set.tar", bytes), {"part"},
             [&](const std::string&, const std::string& text) { found = text; });
    return found;
  };
  const auto output_of = [&](const std::string& command) {
    shell(root.path(), command + " >output");
    return read_text(root.path() / "output");
  };
  for (const char* format : {"gnu", "pax", "ustar"}) {
    BOOST_TEST((read(output_of(fmt::format("tar -c -H {} {}", format, member))) == contents),
               format);
  }

  const std::string plain = output_of("tar -c " + member);
  const std::string gzipped = output_of("tar -cz -b 1000 " + member); // Padded far past its end.
  std::string wrong_checksum = gzipped;
  wrong_checksum[gzipped.size() - 8] ^= 1;
  const std::string huge =
      output_of("mkdir big && truncate -s 3G big/part && tar -c big/part | head -c 2048");
  for (const auto& [bytes, message] : std::map<std::string, std::string>{
           {"", "set.tar: this is not a tar archive"},
           {plain.substr(0, 50'000), "ends early"},
           {plain + std::string(512, '?'), "is damaged"},
           {gzipped.substr(0, gzipped.size() - 4), "set.tar: the compressed data ends early"},
           {wrong_checksum, "set.tar: the compressed data is damaged"},
           {huge, "set.tar: part in this archive is larger than 2 GiB"}}) {
    BOOST_TEST(mentions(error_of([&, damaged = bytes] { read(damaged); }), message));
  }
}

BOOST_AUTO_TEST_CASE(cifar100_takes_the_fine_label_in_both_versions) {
  const TempFolder root;
  root.write("cifar-100-python/train", python_batch(50'000));
  root.write("cifar-100-python/test", python_batch(10'000, true));
  const Dataset python =
      read_dataset(set("cifar100"), find_dataset(set("cifar100"), root.path()).value());
  BOOST_TEST(python.train.labels[43'217] == 17);
  BOOST_TEST(python.test.images[9'000UL * 3072] == 9'000 % 251);
  BOOST_TEST(std::abs(python.mean[1] - 7.0 / 255) < 1e-12);

  for (const auto& [name, count] : {std::pair{"train.bin", 50'000}, {"test.bin", 10'000}}) {
    std::ofstream file(root.write("cifar-100-binary/"s + name, ""));
    for (int i = 0; i < count; ++i) {
      file << '\3' << static_cast<char>(i % 100) << static_cast<char>(i % 251)
           << std::string(3071, '\7');
    }
  }
  const Dataset binary = read_cifar(root.path() / "cifar-100-binary", 100);
  BOOST_TEST((binary.train.labels == python.train.labels));
  BOOST_TEST((binary.test.images == python.test.images));
}

BOOST_AUTO_TEST_CASE(a_pickle_that_names_a_program_runs_nothing) {
  const TempFolder root;
  const std::string command = "touch '" + (root.path() / "ran").string() + "'";
  root.write("train", "\x80\2cos\nsystem\nT" + little_endian(command.size()) + command + "\x85R.");
  BOOST_TEST(mentions(error_of([&] { read_cifar(root.path(), 100); }), "not a batch of CIFAR-100"));
  BOOST_TEST(!fs::exists(root.path() / "ran"));
}

BOOST_AUTO_TEST_CASE(a_damaged_pickle_is_refused_or_read_but_never_overrun) {
  std::string whole = python_batch(1);
  whole.replace(whole.find("\x89T") + 2, 4 + 3072, little_endian(0));
  BOOST_TEST((*Pickle(whole, {"p"}).root().find("data"))[2][1][1].number == 3072);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    BOOST_CHECK_THROW(Pickle(std::string_view(whole).substr(0, size), {"p"}), InputError);
  }
  for (std::uint64_t seed = 0; seed < 5000; ++seed) {
    std::string bytes = whole;
    bytes[random_bits(seed, 0) % bytes.size()] = static_cast<char>(random_bits(seed, 1));
    const std::string outcome = error_of([&] { Pickle(bytes, {"p"}); });
    BOOST_REQUIRE(outcome == "nothing was thrown" || outcome.starts_with("p: this Python pickle"));
  }
}

BOOST_FIXTURE_TEST_CASE(idx_files_give_their_own_shape_and_classes_gzipped_or_not, IdxFolder) {
  shell(path(), "gzip set/train-*");
  const Dataset data = read();
  BOOST_TEST(to_string(data.image) == "1x1x2x3");
  BOOST_TEST(data.classes == 5);
  BOOST_TEST(data.mean[0] == 0.5);
  BOOST_TEST(data.deviation[0] == 0.5);
  BOOST_TEST(data.test.images.back() == 'f');
  BOOST_TEST(run("runs/small.yaml --set 'data={name: idx, path: set}' --set task=inference").code ==
             0);
}

BOOST_FIXTURE_TEST_CASE(damaged_idx_files_are_named, IdxFolder) {
  BOOST_TEST(mentions(refusal("mnist"), "do not have the size of MNIST's"));
  write("set/t10k-labels-idx1-ubyte", idx_file({1}, {10}));
  BOOST_TEST(mentions(refusal("mnist"), "t10k-labels-idx1-ubyte: record 1 has the label 10"));
  write("set/t10k-labels-idx1-ubyte", idx_file({2}, {1, 1}));
  BOOST_TEST(mentions(refusal(), "2 labels for 1 samples"));
  write("set/t10k-labels-idx1-ubyte", idx_file({1}, {2}));
  for (const auto& [bytes, message] : std::map<std::string, std::string>{
           {idx_file({3, 2, 3}, "1234567"), "ends in record 2 of 3"},
           {idx_file({3, 1, 1}, "1234"), "more than 3 records"},
           {idx_file({3, 1, 1}, "123"), "differ in size"},
           {idx_file({1 << 30, 1 << 10, 1 << 30}, ""), "more than 2^48 values"},
           {idx_file({0, 2, 3}, ""), "empty"},
           {idx_file({3}, "123"), "not that of samples"},
           {"not an array", "not an IDX file"},
           // A gzip header, one stored block of 19 bytes, and a wrong checksum.
           {"\x1f\x8b\x08\0\0\0\0\0\0\3\1\x13\0\xec\xff"s + idx_file({3, 1, 1}, "123") + "checksum",
            "is damaged"}}) {
    write("set/train-images-idx3-ubyte", bytes);
    BOOST_TEST(mentions(refusal(), message));
  }
}

BOOST_AUTO_TEST_CASE(synthetic_data_has_cifars_shape) {
  const Dataset data = load_dataset(
      expand_text("{model: resnet18_cifar, backend: reference, batch: 2}").cells.at(0));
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
