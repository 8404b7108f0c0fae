// Which plugins there are, and whether they can run here.
#pragma once

#include "base/json_fields.hpp"

#include <bench_host/plugin.hpp>

#include <list>

namespace bh {
class Channel;
}

namespace bh::host {

struct OptionSpec {
  std::string name;
  std::int32_t type = 0;
  std::string fallback;
  std::string help = {};
  double minimum = 0;
  double maximum = 0;
  Names choices = {}; ///< Empty for any text.
  BH_FIELDS(name, type, fallback, help, minimum, maximum, choices)
};

struct PluginEntry {
  std::string kind; ///< The name of its table, such as "backend"; empty if it cannot be loaded.
  std::string name;
  std::string device = {}; ///< Empty for any.
  std::string file = {};
  std::string version = {};
  std::string description = {};
  std::vector<OptionSpec> options = {};
  std::string unavailable = {}; ///< Why it cannot run, or empty.
  bool loaded = true;           ///< If not, its options are unknown.
  std::int32_t device_count = 0;
  bool framework = false; ///< A backend that owns the whole step.
  bool partial = false;   ///< A backend with partial/1.
  Properties probed = {}; ///< What that table's probe has put.
  BH_FIELDS(kind, name, device, file, version, description, options, unavailable, loaded,
            device_count, framework, partial, probed)

  Properties default_options() const;
};

class Catalog {
public:
  explicit Catalog(std::list<PluginEntry> entries) : entries_(std::move(entries)) {}

  /// Looks in `folders`, then in BENCH_HOST_PLUGIN_PATH, then beside the program. If two plugins
  /// have the same name, the first is used.
  static Catalog discover(std::vector<std::filesystem::path> folders);

  const std::list<PluginEntry>& entries() const { return entries_; }
  Names names(const std::string& kind) const;

  /// Null if there is none. An empty `device` matches any.
  const PluginEntry* find(const std::string& kind, const std::string& name,
                          const std::string& device = "") const;
  /// The plugin in `file`, which need not be in a folder that was searched.
  const PluginEntry& at(const std::string& kind, const std::filesystem::path& file);

  /// Why the plugin or its device cannot run here, or empty.
  std::string why_unavailable(const PluginEntry& entry) const;

  /// The entry as a probe with these options finds it. A framework may be able to run with some
  /// options and not with others.
  const PluginEntry& probed(const PluginEntry& entry, const Properties& options);

private:
  std::map<std::pair<std::string, Properties>, PluginEntry> probed_;
  std::list<PluginEntry> entries_;
  std::list<PluginEntry> by_path_;
};

/// Loads each file in its own child process, in parallel. A framework is probed with `options`.
std::list<PluginEntry> probe_plugins(const std::vector<std::filesystem::path>& files,
                                     const Properties& options = {}, int most_seconds = 60);

/// The child's side of discovery: loads one plugin and describes it.
void serve_probe(Channel& channel);

} // namespace bh::host
