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

bool GpuChoice::is_exclusive() const {
  return std::ranges::any_of(cards, &ProbedDevice::is_exclusive);
}

double GpuChoice::least_memory() const {
  double least = cards.empty() ? 0 : HUGE_VAL;
  for (const ProbedDevice& card : cards) {
    const auto mib = card.about.find("memory_mib");
    least = std::min(least, mib != card.about.end() ? std::stod(mib->second) * (1 << 20) : 0);
  }
  return least;
}

void GpuChoice::apply_to(Cell& cell) const {
  if (!cell.why_unavailable.empty() || cell.device != "cuda") {
    return;
  }
  if (!why_none.empty()) {
    cell.why_unavailable = "it needs a GPU (" + why_none + ")";
  } else if (cell.framework && is_exclusive()) {
    cell.why_unavailable =
        "the GPU is in exclusive-process mode, but a framework runs in a second process beside the "
        "one that checks it. It needs the default mode (nvidia-smi -c DEFAULT), or CUDA's MPS";
  }
}

GpuChoice choose_gpu(const Arguments& arguments, const Catalog& catalog) {
  const Value value = arguments.value_of("device", "auto");
  const std::string& wanted = value.text;
  const bool numbered = !wanted.empty() && std::isdigit(static_cast<unsigned char>(wanted[0])) != 0;
  const std::string mode = numbered ? "gpu" : value.as_choice({"auto", "cpu", "gpu"});
  if (mode == "cpu") {
    return {.why_none = "--device cpu"};
  }
  const std::vector<std::int32_t> indices = numbered ? read_indices(value) : std::vector{0};
  std::int32_t last = std::ranges::max(indices);
  const PluginEntry* cuda = catalog.find("device", "cuda");
  std::string why_none =
      cuda == nullptr              ? "there is no cuda plugin"
      : !cuda->unavailable.empty() ? "cuda: " + cuda->unavailable
      : last >= cuda->device_count
          ? fmt::format("the GPUs here are numbered 0 to {}", cuda->device_count - 1)
          : "";
  const auto cards = why_none.empty() ? probe_devices(*cuda, indices) : std::vector<ProbedDevice>();
  for (std::size_t i = 0; i < cards.size() && why_none.empty(); ++i) {
    why_none = cards[i].fault.empty() ? "" : "cuda: " + cards[i].fault;
    last = indices[i];
  }
  if (mode == "gpu" && !why_none.empty()) {
    value.fail(fmt::format("cannot use GPU {} ({}).", last, why_none));
  }
  return {indices, why_none, why_none.empty() ? cards : std::vector<ProbedDevice>()};
}

} // namespace bh::host
