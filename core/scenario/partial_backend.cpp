#include "scenario/partial_backend.hpp"

#include "base/checksum.hpp"

#include <fmt/format.h>

namespace bh::host {

std::string fastest_backend(const Catalog& catalog, const std::string& device) {
  const auto [best, other] =
      device == "cpu" ? std::pair("onednn", "reference") : std::pair("hybrid", "custom");
  const PluginEntry* entry = catalog.find("backend", best, device);
  return entry != nullptr && entry->unavailable.empty() ? best : other;
}

void resolve_files(Cell& cell, Choice& choice, const PluginEntry& plugin) {
  Checksum sum;
  for (Value& option : choice.options) {
    const auto spec = std::ranges::find(plugin.options, option.key, &OptionSpec::name);
    if (spec == plugin.options.end() || spec->type != BH_OPTION_FILE) {
      continue;
    }
    if (option.text.empty()) {
      choice.name.fail(fmt::format("{0} needs the option \"{1}\": {{name: {0}, {1}: PATH}}.",
                                   plugin.name, option.key));
    }
    option.text = option.as_path();
    if (std::error_code unreadable; !std::filesystem::is_regular_file(option.text, unreadable)) {
      option.fail(fmt::format("there is no file {}.", option.text));
    }
    cell.checksums[choice.name.key] = sum.add_file(option.text).text();
  }
}

std::string resolve_partial(Cell& cell, const PluginEntry& plugin, Catalog& catalog, bool gpu) {
  Choice& choice = cell.settings.backend;
  const auto rest = std::ranges::find(choice.options, "rest", &Value::key);
  const auto device = std::ranges::find(choice.options, "device", &Value::key);
  if (rest == choice.options.end() || device == choice.options.end()) {
    return R"(it must declare the options "rest" and "device")";
  }
  PluginEntry found = catalog.probed(plugin, choice.option_texts());
  if (device->text == "auto") {
    const PluginEntry* named = catalog.find("backend", lower_case(rest->text));
    device->text = (named != nullptr ? named->device == "cuda" : gpu) ? "cuda" : "cpu";
  }
  if (rest->text == "auto" || rest->text.empty()) {
    rest->text = fastest_backend(catalog, device->text);
  }
  cell.device = device->text;
  cell.preload = found.probed["preload"];
  if (const std::string& further = found.probed["checksum"]; !further.empty()) {
    cell.checksums["backend"] += further;
  }
  found.device = cell.device;
  return catalog.why_unavailable(found);
}

} // namespace bh::host
