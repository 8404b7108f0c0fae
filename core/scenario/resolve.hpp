// Turning the names in a cell's settings into files, and filling in every default.
#pragma once

#include "loader/catalog.hpp"
#include "scenario/data_resolver.hpp"
#include "scenario/model_fit.hpp"

#include <functional>
#include <set>

namespace bh::host {

struct PluginBuild {
  std::string name;
  std::string version;
  std::string checksum; ///< Of its file.
  BH_FIELDS(name, version, checksum)
};

struct Cell {
  std::string id = {};
  Settings settings = {};
  std::string device = {}; ///< The device plugin's name.
  /// The plugins' files, by kind.
  std::map<std::string, std::string> plugins = {};
  std::string why_unavailable = {}; ///< Why it cannot run here, or empty.
  std::string model_fault = {};     ///< The same, if its model is the cause.
  std::string data_path = {};       ///< A file or a folder; empty for synthetic data.
  std::string prepared_data = {};   ///< For the user's own data, its file in the cache.
  bool preferred_baseline = false;
  bool framework = false; ///< Its backend owns the whole step.
  /// Of plugins["rest"], which takes the ops that the backend refuses.
  Properties rest_options = {};
  std::string preload = {};  ///< The libraries that its worker must start with.
  Names notes = {};          ///< About its model and its data.
  Properties checksums = {}; ///< Of its "model", and of its "data" unless that is synthetic.
  std::map<std::string, PluginBuild> builds = {}; ///< Of the plugins that it uses, by role.
  BH_FIELDS(id, settings, device, plugins, why_unavailable, data_path, prepared_data,
            preferred_baseline, framework, rest_options, preload, notes, checksums, builds)

  /// The index of the device that it runs on, given the GPU in use.
  std::int32_t device_index(std::int32_t gpu) const { return device == "cpu" ? 0 : gpu; }
};

/// Sets the `path` of a model that is not shipped, and the `importer` of one that is not YAML.
void locate_model(Choice& choice, const std::function<const Catalog&()>& catalog);
/// After locate_model, unless it is a YAML file.
Model load_model(const Choice& choice);
/// Likewise. An imported model is read for these settings.
Model load_model(const Settings& settings);

class Resolver {
public:
  /// A framework runs on the GPU if `gpu`, unless its options say otherwise. Among
  /// `several_models`, one that cannot be imported or does not fit is no error: its cells have a
  /// `model_fault`.
  explicit Resolver(Catalog& catalog, bool gpu = false, bool several_models = false,
                    Progress* progress = nullptr)
      : catalog_(catalog), gpu_(gpu), several_models_(several_models), data_(progress) {}

  /// The options that the plugin or model `choice` takes; nothing if it cannot be loaded.
  std::optional<Names> declared_options(const Choice& choice);

  /// Throws InputError for an unknown name or option, a model that does not fit the data, and a
  /// data set that is missing or damaged.
  Cell resolve(Settings settings);

private:
  const PluginEntry& plugin_of(const Choice& choice, const std::string& device = "");
  void resolve_plugin(Cell& cell, Choice& choice);
  void resolve_groups(Cell& cell, const Choice& optimizer);
  void resolve_rest(Cell& cell);
  void resolve_collective(Cell& cell);
  const SetFacts* resolve_data(Cell& cell);
  /// Calls locate_model. Returns why the file cannot be imported, or nothing.
  std::string locate(Settings& settings);
  void resolve_model(Cell& cell, const SetFacts* data);

  Catalog& catalog_;
  bool gpu_;
  bool several_models_;

  DataResolver data_;
  std::map<std::string, ModelFit> fits_;
};

} // namespace bh::host
