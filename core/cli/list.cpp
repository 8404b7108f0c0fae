#include "base/shipped.hpp"
#include "base/yaml.hpp"
#include "cli/commands.hpp"
#include "loader/catalog.hpp"
#include "report/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

std::string plugin_list(const Catalog& catalog) {
  std::list<PluginEntry> entries = catalog.entries();
  entries.sort([](const auto& a, const auto& b) {
    return std::tie(a.kind, a.name, a.device) < std::tie(b.kind, b.name, b.device);
  });
  std::vector<Row> rows{{"kind", "name", "device", "version", "about"}};
  for (const PluginEntry& entry : entries) {
    const std::string why_unavailable = catalog.why_unavailable(entry);
    rows.push_back(
        {entry.framework ? "framework" : entry.kind, entry.name, entry.device, entry.version,
         why_unavailable.empty() ? entry.description : "unavailable: " + why_unavailable});
    for (const OptionSpec& option : entry.options) {
      const std::string choices = fmt::format(" ({})", fmt::join(option.choices, ", "));
      rows.push_back({fmt::format("    {}={}: {}{}", option.name, option.fallback, option.help,
                                  option.choices.empty() ? "" : choices)});
    }
  }
  return columns(rows, rows[0].size());
}

std::string file_list(const std::string& kind) {
  std::vector<Row> rows;
  for (const std::string& name : shipped_names(kind)) {
    const Value file = read_yaml_file(find_yaml(kind, {.kind = Value::Kind::scalar, .text = name}));
    rows.push_back({name, file.optional_text("description")});
  }
  return columns(rows, 2);
}

} // namespace

int list_command(const Arguments& arguments) {
  const std::string what = arguments.word(1).as_choice({"plugins", "models", "scenarios"});
  fmt::print("{}", what == "plugins"  ? plugin_list(Catalog::discover(arguments.plugin_dirs))
                   : what == "models" ? file_list("model")
                                      : file_list("scenario"));
  return 0;
}

} // namespace bh::host
