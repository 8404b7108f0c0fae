#include "results/builds.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {

std::map<std::string, std::string> builds_of(const CellResult& cell) {
  const auto label = [&](const std::string& key, const std::string& fallback) {
    const Value* setting = cell.settings.find(key);
    return setting != nullptr ? brief(*setting) : fallback;
  };
  std::map<std::string, std::string> builds;
  for (const auto& [role, plugin] : cell.plugins) {
    // By label, since one scenario may hold two builds of a plugin on purpose.
    builds[fmt::format("{} plugin {}", role, label(role, plugin.name))] = fmt::format(
        "{}{}checksum {}", plugin.version, plugin.version.empty() ? "" : ", ", plugin.checksum);
  }
  for (const auto& [input, sum] : cell.checksums) {
    builds[input + " " + label(input, "")] = "checksum " + sum;
  }
  return builds;
}

std::vector<std::string> differing_builds(const Cells& cells) {
  std::map<std::string, std::vector<std::string>> seen;
  for (const CellResult* cell : cells) {
    for (const auto& [name, build] : builds_of(*cell)) {
      // An optimizer has a plugin of the same name for each kind of device.
      const std::string device =
          cell->plugins.contains("device") ? cell->plugins.at("device").name : "";
      const bool by_device = name.starts_with("optimizer ") || name.starts_with("grad_reset ");
      add_once(seen[by_device ? fmt::format("{} on {}", name, device) : name], build);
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
