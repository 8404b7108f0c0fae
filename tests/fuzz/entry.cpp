// libFuzzer's way in. BH_FUZZ_READER names the reader.
#include "base/json.hpp"
#include "fuzz/readers.hpp"

#include <cstring>
#include <random>

namespace bh::host::test {
namespace {

std::string chosen_reader() {
  const char* name = std::getenv("BH_FUZZ_READER");
  return name != nullptr ? name : "scenario";
}

/// Removes or replaces one value. Changed bytes would seldom leave JSON that gets to the reports.
void mutate_json(Json& root, std::mt19937 random) {
  static const Json odd_values = Json::parse(R"([null, true, 0, -1, 1, 0.5, 1e308, -1e308, 1e-320,
      9223372036854775807, 18446744073709551615, "", "ok", "wrong", "<&é", [], {}, [0], [[]], [{}]])");
  Json* parent = &root;
  while (parent->is_structured() && !parent->empty()) {
    const auto child = std::next(parent->begin(), static_cast<long>(random() % parent->size()));
    if (child->is_structured() && !child->empty() && random() % 8 != 0) {
      parent = &*child;
    } else if (random() % 3 == 0) {
      parent->erase(child);
      return;
    } else {
      *child = odd_values[random() % odd_values.size()];
      return;
    }
  }
}

} // namespace
} // namespace bh::host::test

extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                    unsigned seed) {
  using namespace bh::host;
  if (test::chosen_reader() == "results" && seed % 8 != 0) {
    Json json = Json::parse(data, data + size, nullptr, false);
    test::mutate_json(json, std::mt19937(seed));
    if (const std::string text = to_line(json); text.size() <= most) {
      return std::ranges::copy(text, data).out - data;
    }
  }
  return LLVMFuzzerMutate(data, size, most);
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  bh::host::test::feed_reader(bh::host::test::chosen_reader(), {data, data + size});
  return 0;
}
}
