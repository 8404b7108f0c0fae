#include "cli/gpu_choice.hpp"

#include <fmt/format.h>

namespace bh::host {

GpuChoice choose_gpu(const Arguments& arguments, const Catalog& catalog) {
  const Value value = arguments.value_of("device", "auto");
  const std::string& wanted = value.text;
  const bool numbered = !wanted.empty() && std::isdigit(static_cast<unsigned char>(wanted[0])) != 0;
  const std::string mode = numbered ? "gpu" : value.as_choice({"auto", "cpu", "gpu"});
  if (mode == "cpu") {
    return {0, "--device cpu"};
  }
  const auto index = static_cast<std::int32_t>(numbered ? value.as_integer(0, 1023) : 0);
  const PluginEntry* cuda = catalog.find("device", "cuda");
  const std::string why_none =
      cuda == nullptr              ? "there is no cuda plugin"
      : !cuda->unavailable.empty() ? "cuda: " + cuda->unavailable
      : index >= cuda->device_count
          ? fmt::format("there are {} GPUs, counted from 0", cuda->device_count)
          : "";
  if (mode == "gpu" && !why_none.empty()) {
    value.fail(fmt::format("cannot use GPU {} ({}).", index, why_none));
  }
  return {index, why_none};
}

} // namespace bh::host
