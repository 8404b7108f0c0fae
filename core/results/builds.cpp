#include "results/builds.hpp"

#include "base/json.hpp"
#include "scenario/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {

std::map<std::string, std::string> builds_of(const Json& cell) {
  std::map<std::string, std::string> builds;
  const Json plugins = cell.value("plugins", Json::object());
  for (const auto& [role, plugin] : plugins.items()) {
    // By label, since one scenario may hold two builds of a plugin on purpose.
    const std::string name = brief(cell["settings"].value(role, plugin["name"]));
    const std::string version = plugin["version"];
    builds[fmt::format("{} plugin {}", role, name)] = fmt::format(
        "{}{}checksum {}", version, version.empty() ? "" : ", ", brief(plugin["checksum"]));
  }
  const Json checksums = cell.value("checksums", Json::object());
  for (const auto& [input, sum] : checksums.items()) {
    builds[input + " " + brief(cell["settings"].value(input, Json("")))] = "checksum " + brief(sum);
  }
  return builds;
}

std::vector<std::string> differing_builds(const std::vector<const Json*>& cells) {
  std::map<std::string, std::vector<std::string>> seen;
  for (const Json* cell : cells) {
    for (const auto& [name, build] : builds_of(*cell)) {
      // An optimizer has a plugin of the same name for each kind of device.
      const std::string device = cell->value("/plugins/device/name"_json_pointer, "");
      const bool by_device = name.starts_with("optimizer ") || name.starts_with("grad_reset ");
      std::vector<std::string>& builds =
          seen[by_device ? fmt::format("{} on {}", name, device) : name];
      if (std::ranges::count(builds, build) == 0) {
        builds.push_back(build);
      }
    }
  }
  std::vector<std::string> sentences;
  for (const auto& [name, builds] : seen) {
    if (builds.size() > 1) {
      sentences.push_back(
          fmt::format("The {} differs between cells: {}.", name, fmt::join(builds, "; then ")));
    }
  }
  return sentences;
}

} // namespace bh::host
