#include "scenario/fingerprint.hpp"

#include "base/checksum.hpp"
#include "base/shipped.hpp"
#include "graph/model_file.hpp"
#include "scenario/import_request.hpp"

#include <boost/algorithm/string/replace.hpp>

#include <set>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

std::string model_checksum(const Settings& settings) {
  const Choice& model = settings.model;
  Checksum sum;
  const auto add_layers = [&](Value file) {
    file.erase("description");
    file.erase("state_dict");
    sum.add(write_json(file));
  };
  if (model.importer.empty()) {
    add_layers(read_model_file(model.path.empty() ? find_yaml("model", model.name) : model.path));
    return sum.text();
  }
  const ImportedModel& imported = import_model(import_request(settings));
  add_layers(imported.file);
  for (const auto& [name, values] : imported.values) {
    sum.add(name).add(values);
  }
  return sum.text();
}

PluginBuild build_of(const std::string& role, const std::string& file, Catalog& catalog) {
  const auto found = std::ranges::find(catalog.entries(), file, &PluginEntry::file);
  const PluginEntry& entry =
      found != catalog.entries().end() ? *found : catalog.at(role.substr(0, role.find('.')), file);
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

/// The folder that has moved since the settings were `stored`: where it is, and where it was. Both
/// end in a slash, or are empty if none has.
std::pair<std::string, std::string> moved_folder(const std::vector<Cell>& cells,
                                                 const std::vector<Value>& stored) {
  for (const Value& earlier : stored) {
    const auto cell = std::ranges::find(cells, portable_text(earlier), [](const Cell& one) {
      return portable_text(stored_form(one.settings));
    });
    const Value settings = cell != cells.end() ? stored_form(cell->settings) : Value();
    for (const Value& setting : settings.items) {
      fs::path now = entry_of(setting, "path").text;
      fs::path before = entry_of(entry_of(earlier, setting.key), "path").text;
      if (!now.empty() && !before.empty() && now != before) {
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
  std::map<std::pair<std::string, std::string>, std::string> models;
  std::map<std::string, PluginBuild> builds;
  Properties weights;
  for (Cell& cell : cells) {
    const Choice& model = cell.settings.model;
    std::string& sum = models[{model.name.text, model.importer.empty()
                                                    ? model.path.string()
                                                    : write_json(import_request(cell.settings))}];
    if (sum.empty() && cell.model_fault.empty() && model.is_given()) {
      sum = model_checksum(cell.settings);
    }
    cell.checksums["model"] = cell.model_fault.empty() ? sum : "none";
    if (const std::string file = cell.settings.weights.path; !file.empty()) {
      cell.checksums["weights"] = weights[file] =
          weights.contains(file) ? weights[file] : Checksum().add_file(file).text();
    }
    for (const auto& [role, file] : plugins_in_use(cell)) {
      if (!builds.contains(file)) {
        builds[file] = build_of(role, file, catalog);
      }
      cell.builds[role] = builds[file];
    }
  }
}

std::string portable_text(Value settings) {
  settings.erase("timeout");
  for (Value& setting : settings.items) {
    setting.erase("path");
    if (setting.key == "backend") {
      setting.erase("file");
    }
  }
  return canonical_text(settings);
}

std::string fingerprint_of(const std::vector<Cell>& cells) {
  Checksum sum;
  for (const Cell& cell : cells) {
    sum.add(portable_text(stored_form(cell.settings))).add(write_json(cell.checksums));
  }
  return "crc32:" + sum.text();
}

std::string old_fingerprint_of(const std::vector<Cell>& cells, const std::vector<Value>& stored) {
  const auto [now, before] = moved_folder(cells, stored);
  Checksum sum;
  std::set<fs::path> models;
  for (const Cell& cell : cells) {
    sum.add(boost::replace_all_copy(cell.id + write_json(stored_form(cell.settings)), now, before));
    sum.add(cell.data_path.empty() ? "synthetic" : "");
    models.insert(cell.settings.model.path);
  }
  for (const fs::path& model : models) {
    sum.add_file(model);
  }
  return sum.text();
}

} // namespace bh::host
