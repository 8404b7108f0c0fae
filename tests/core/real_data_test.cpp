#include "data/known_sets.hpp"
#include "support/shell.hpp"

namespace bh::host::test {
namespace {

auto has_fashion_mnist() {
  return boost::unit_test::precondition([](auto) {
    boost::test_tools::assertion_result result(
        find_dataset(*known_set("fashion_mnist"), "/usr/share/datasets").has_value());
    result.message() << "Debian's dataset-fashion-mnist is not installed";
    return result;
  });
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(real_data, Shell)

BOOST_AUTO_TEST_CASE(a_small_network_passes_80_percent_on_fashion_mnist, *has_fashion_mnist()) {
  const bool fast = built_plugins().find("backend", "onednn")->unavailable.empty();
  const Outcome outcome =
      run(fmt::format("'{}' --out r --set backend={}", data_file("fashion_mnist.yaml"),
                      fast ? "onednn" : "reference"));
  BOOST_REQUIRE_MESSAGE(outcome.code == 0, outcome.err);
  BOOST_TEST(text_of(cells()[0]["data"]["name"]) == "fashion_mnist");
  BOOST_TEST(cells()[0]["verified"].get<bool>());
  BOOST_TEST(cells()[0]["test_accuracy"].get<double>() > 0.8);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
