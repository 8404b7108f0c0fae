#include "cli/gpu_choice.hpp"

#include <fmt/format.h>

#include <sstream>

namespace bh::host {

namespace {

std::vector<std::int32_t> read_indices(const Value& list) {
  std::vector<std::int32_t> indices;
  std::istringstream words(list.text + ',');
  for (Value word = list; std::getline(words >> std::ws, word.text, ',');) {
    indices.push_back(static_cast<std::int32_t>(word.as_integer(0, 1023)));
    if (std::ranges::count(indices, indices.back()) > 1) {
      list.fail(fmt::format("GPU {} is named twice.", indices.back()));
    }
  }
  return indices;
}

} // namespace

GpuChoice choose_gpu(const Arguments& arguments, const Catalog& catalog) {
  const Value value = arguments.value_of("device", "auto");
  const std::string& wanted = value.text;
  const bool numbered = !wanted.empty() && std::isdigit(static_cast<unsigned char>(wanted[0])) != 0;
  const std::string mode = numbered ? "gpu" : value.as_choice({"auto", "cpu", "gpu"});
  if (mode == "cpu") {
    return {.why_none = "--device cpu"};
  }
  const std::vector<std::int32_t> indices = numbered ? read_indices(value) : std::vector{0};
  const std::int32_t last = std::ranges::max(indices);
  const PluginEntry* cuda = catalog.find("device", "cuda");
  const std::string why_none =
      cuda == nullptr              ? "there is no cuda plugin"
      : !cuda->unavailable.empty() ? "cuda: " + cuda->unavailable
      : last >= cuda->device_count
          ? fmt::format("the GPUs here are numbered 0 to {}", cuda->device_count - 1)
          : "";
  if (mode == "gpu" && !why_none.empty()) {
    value.fail(fmt::format("cannot use GPU {} ({}).", last, why_none));
  }
  return {indices, why_none};
}

} // namespace bh::host
