#include "common/cpu/half_arrays.hpp"
#include "support/support.hpp"

#include <bench_host/descriptors.hpp>
#include <bench_host/process.hpp>
#include <bench_host/random.hpp>
#include <bench_host/workspace.hpp>

namespace bh::host::test {

BOOST_AUTO_TEST_SUITE(sdk)

BOOST_AUTO_TEST_CASE(halves_round_to_nearest_even) {
  BOOST_TEST(round_to(BH_F16, 2049) == 2048);
  BOOST_TEST(round_to(BH_F16, 2051) == 2052);
  BOOST_TEST(round_to(BH_F16, 65'519) == 65'504);
  BOOST_TEST(round_to(BH_F16, -65'520) == -HUGE_VAL);
  BOOST_TEST(round_to(BH_F16, 0x1p-25) == 0);
  BOOST_TEST(round_to(BH_F16, 0x1.8p-24) == 0x1p-23);
  BOOST_TEST(round_to(BH_BF16, 257) == 256);
  BOOST_TEST(round_to(BH_BF16, 259) == 260);
  BOOST_TEST(std::isnan(round_to(BH_F16, NAN)));
  BOOST_TEST(std::isnan(round_to(BH_BF16, NAN)));
}

BOOST_AUTO_TEST_CASE(half_conversion_agrees_with_the_processors) {
  std::vector<float> wide(100'003);
  for (std::size_t i = 0; i < wide.size(); ++i) {
    wide[i] = static_cast<float>(std::ldexp(random_signed(3, i), static_cast<int>(i % 46) - 28));
  }
  std::vector<Half> halves(wide.size());
  std::vector<float> back(wide.size());
  cpu::narrow(wide.data(), halves.data(), std::ssize(wide));
  cpu::widen(halves.data(), back.data(), std::ssize(wide));
  std::ranges::for_each(wide, [](float& value) { value = Half(value); });
  BOOST_TEST(back == wide);
}

BOOST_AUTO_TEST_CASE(buffers_that_live_together_never_share_memory) {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    std::vector<Lifetime> buffers;
    std::uint64_t total = 0;
    for (std::uint64_t i = 0; i < 60; ++i) {
      const std::uint64_t bits = random_bits(seed, i);
      buffers.push_back({1 + bits % 5000, i, i + (bits >> 32) % 12});
      total += buffers.back().bytes;
    }
    const Placement placement = place_buffers(buffers);
    BOOST_TEST(placement.bytes < total / 2);
    for (std::size_t a = 0; a < buffers.size(); ++a) {
      const std::uint64_t start = placement.offsets[a];
      BOOST_TEST((start % 256 == 0 && start + buffers[a].bytes <= placement.bytes));
      for (std::size_t b = a + 1; b <= buffers[a].last && b < buffers.size(); ++b) {
        BOOST_TEST((start + buffers[a].bytes <= placement.offsets[b] ||
                    placement.offsets[b] + buffers[b].bytes <= start));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(descriptors_from_an_older_plugin_end_in_zeros) {
  struct Newer {
    std::uint32_t size;
    std::uint32_t old_field;
    std::uint32_t new_field;
  };
  const std::uint32_t older[] = {8, 1, 8, 2};
  const auto read = read_descriptors(reinterpret_cast<const Newer*>(older), 2);
  BOOST_TEST(read[1].old_field == 2U);
  BOOST_TEST(read[0].new_field == 0U);
}

BOOST_AUTO_TEST_CASE(a_process_says_how_it_ended) {
  BOOST_TEST(Process({"true"}, {}).wait().ok());
  BOOST_TEST(Process({"/no/program"}, {}).wait().text() == "could not be started");
  BOOST_TEST(Process({"sh", "-c", "kill $$"}, {}).wait().text() == "crashed (Terminated)");
  Process failing({"sh", "-c", "exit 3"}, {});
  BOOST_TEST(failing.wait().text() == "exited with code 3");
  BOOST_TEST(failing.has_ended());
  BOOST_TEST(failing.wait().code == 3);
}

BOOST_AUTO_TEST_CASE(a_process_group_ends_with_its_leader) {
  Process leader({"sh", "-c", "read line; sleep 100 & echo $line"},
                 {.socket = ProcessOptions::Socket::stdio, .own_group = true});
  leader.channel().send("hello");
  BOOST_TEST(leader.channel().receive().value_or("") == "hello");
  BOOST_TEST(leader.wait().ok());
  // The channel closes only once sleep, which inherited it, has gone too.
  BOOST_REQUIRE(leader.channel().has_news(10'000));
  BOOST_TEST(!leader.channel().receive());
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
