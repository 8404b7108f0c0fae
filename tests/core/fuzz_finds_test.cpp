// Inputs on which a reader once failed: tests/data/fuzz_finds/READER/NAME.
#include "fuzz/readers.hpp"
#include "support/support.hpp"

namespace bh::host::test {

BOOST_AUTO_TEST_SUITE(fuzz_finds)

BOOST_AUTO_TEST_CASE(each_is_read_or_refused) {
  int count = 0;
  for (const std::filesystem::path& file :
       std::filesystem::recursive_directory_iterator(data_file("fuzz_finds"))) {
    if (is_regular_file(file)) {
      ++count;
      BOOST_TEST(error_of([&] { feed_reader(file.parent_path().filename(), read_text(file)); }) ==
                     "nothing was thrown",
                 file);
    }
  }
  BOOST_TEST(count > 0);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
