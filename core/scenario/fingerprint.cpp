#include "scenario/fingerprint.hpp"

#include "base/checksum.hpp"
#include "base/json.hpp"
#include "base/shipped.hpp"
#include "graph/model_file.hpp"
#include "loader/import.hpp"

#include <boost/algorithm/string/replace.hpp>

#include <set>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

std::string model_checksum(const Choice& model) {
  Checksum sum;
  const auto add_layers = [&](Value file) {
    file.erase("description");
    sum.add(to_line(to_json(file)));
  };
  if (model.importer.empty()) {
    add_layers(read_model_file(model.path.empty() ? find_yaml("model", model.name) : model.path));
    return sum.text();
  }
  const ImportedModel& imported = import_model(model.importer, model.path);
  add_layers(imported.file);
  for (const auto& [name, values] : imported.values) {
    sum.add(name).add(values);
  }
  return sum.text();
}

PluginBuild build_of(const std::string& role, const std::string& file, Catalog& catalog) {
  const auto found = std::ranges::find(catalog.entries(), file, &PluginEntry::file);
  const PluginEntry& entry = found != catalog.entries().end() ? *found : catalog.at(role, file);
  return {entry.name, entry.version, Checksum().add_file(file).text()};
}

/// The files by role, without those that the task does not use.
std::map<std::string, std::string> plugins_in_use(const Cell& cell) {
  std::map<std::string, std::string> files = cell.plugins;
  if (cell.settings.task != "train") {
    files.erase("optimizer");
  }
  if (!cell.settings.has_backward()) {
    files.erase("grad_reset");
  }
  if (!cell.settings.model.importer.empty()) {
    files["importer"] = cell.settings.model.importer;
  }
  return files;
}

/// The folder that has moved since `results` were begun: where it is, and where it was. Both end
/// in a slash, or are empty if none has.
std::pair<std::string, std::string> moved_folder(const std::vector<Cell>& cells,
                                                 const Json& results) {
  for (const Json& record : results["cells"]) {
    const auto cell = std::ranges::find_if(cells, [&](const Cell& one) {
      return portable_text(to_json(one.settings)) == portable_text(record["settings"]);
    });
    const Json settings = cell != cells.end() ? to_json(cell->settings) : Json::object();
    for (const auto& [key, value] : settings.items()) {
      const Json::json_pointer place("/" + key + "/path");
      const Json stored = record["settings"].value(place, Json());
      if (value.contains("path") && stored.is_string() && stored != value["path"]) {
        fs::path now = value["path"].get<std::string>();
        fs::path before = stored.get<std::string>();
        while (now.has_filename() && now.filename() == before.filename()) {
          now = now.parent_path();
          before = before.parent_path();
        }
        return {now / "", before / ""};
      }
    }
  }
  return {};
}

} // namespace

void add_checksums(std::vector<Cell>& cells, Catalog& catalog) {
  std::map<std::pair<std::string, fs::path>, std::string> models;
  std::map<std::string, PluginBuild> builds;
  for (Cell& cell : cells) {
    const Choice& model = cell.settings.model;
    std::string& sum = models[{model.name.text, model.path}];
    if (sum.empty()) {
      sum = model_checksum(model);
    }
    cell.checksums["model"] = sum;
    for (const auto& [role, file] : plugins_in_use(cell)) {
      if (!builds.contains(file)) {
        builds[file] = build_of(role, file, catalog);
      }
      cell.builds[role] = builds[file];
    }
  }
}

std::string portable_text(Json settings) {
  settings.erase("timeout");
  for (Json& setting : settings) {
    if (setting.is_object()) {
      setting.erase("path");
    }
  }
  return to_line(nlohmann::json(settings));
}

std::string fingerprint_of(const std::vector<Cell>& cells) {
  Checksum sum;
  for (const Cell& cell : cells) {
    sum.add(portable_text(to_json(cell.settings))).add(to_line(cell.checksums));
  }
  return "crc32:" + sum.text();
}

std::string old_fingerprint_of(const std::vector<Cell>& cells, const Json& results) {
  const auto [now, before] = moved_folder(cells, results);
  Checksum sum;
  std::set<fs::path> models;
  for (const Cell& cell : cells) {
    sum.add(boost::replace_all_copy(cell.id + to_line(to_json(cell.settings)), now, before));
    sum.add(cell.data_path.empty() ? "synthetic" : "");
    models.insert(cell.settings.model.path);
  }
  for (const fs::path& model : models) {
    sum.add_file(model);
  }
  return sum.text();
}

} // namespace bh::host
