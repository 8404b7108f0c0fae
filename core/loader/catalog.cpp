#include "loader/catalog.hpp"

#include "base/child.hpp"
#include "base/shipped.hpp"
#include "loader/library.hpp"

#include <bench_host/descriptors.hpp>

#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

namespace bh::host {

namespace {

namespace fs = std::filesystem;

struct ProbeRequest {
  std::string file;
  Properties options;
  BH_FIELDS(file, options)
};

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

PluginEntry unloadable(const fs::path& file, const std::string& reason) {
  return {.kind = "", .name = file.stem(), .file = file, .unavailable = reason, .loaded = false};
}

std::vector<PluginEntry> inspect(const fs::path& file, Properties options) {
  const bh_plugin plugin = load_plugin(file);
  PluginEntry entry{"",
                    plugin.name,
                    text_or_empty(plugin.device),
                    file,
                    text_or_empty(plugin.version),
                    text_or_empty(plugin.description)};
  for (const bh_option_spec& spec : read_descriptors(plugin.options, plugin.option_count)) {
    // Finite, since JSON has no infinity.
    entry.options.push_back({text_or_empty(spec.name), spec.type, text_or_empty(spec.fallback),
                             text_or_empty(spec.help), std::fmax(spec.minimum, -1e308),
                             std::fmin(spec.maximum, 1e308)});
    std::istringstream words(text_or_empty(spec.choices));
    entry.options.back().choices.assign(std::istream_iterator<std::string>(words), {});
  }
  std::vector<PluginEntry> entries;
  const bool for_a_cell = !options.empty();
  options.merge(entry.default_options());
  for (const std::string name : {BH_DEVICE_TABLE, BH_BACKEND_TABLE, BH_FRAMEWORK_TABLE,
                                 BH_OPTIMIZER_TABLE, BH_GRAD_RESET_TABLE, BH_COLLECTIVE_TABLE,
                                 BH_IMPORTER_TABLE, BH_PROFILER_TABLE, BH_MONITOR_TABLE}) {
    const void* table = plugin.get_table(name.c_str());
    if (table == nullptr) {
      continue;
    }
    PluginEntry& found = entries.emplace_back(entry);
    found.framework = name == BH_FRAMEWORK_TABLE;
    found.kind = found.framework ? "backend" : name.substr(0, name.find('/'));
    const auto* partial = static_cast<const bh_partial_table*>(plugin.get_table(BH_PARTIAL_TABLE));
    found.partial = name == BH_BACKEND_TABLE && partial != nullptr;
    try {
      if (found.kind == "device") {
        call(static_cast<const bh_device_table*>(table)->count, &found.device_count);
      } else if (found.framework) {
        call(static_cast<const bh_framework_table*>(table)->probe, RawOptions(options).get());
      } else if (found.partial && for_a_cell) {
        const bh_property_sink sink{&found.probed,
                                    [](void* user, const char* key, const char* value) {
                                      (*static_cast<Properties*>(user))[key] = value;
                                    }};
        call(partial->probe, RawOptions(options).get(), &sink);
      }
    } catch (const Error& error) {
      found.unavailable = error.what();
    }
  }
  if (entries.empty()) {
    throw Unsupported(file.string() + " has no function table that this host knows");
  }
  return entries;
}

/// Reads the file that stands for a plugin that was not built: kind, name, device and reason.
PluginEntry read_missing(const fs::path& file) {
  PluginEntry entry = unloadable(file, "");
  std::ifstream note(file);
  for (std::string* field : {&entry.kind, &entry.name, &entry.device, &entry.unavailable}) {
    std::getline(note, *field);
  }
  return entry;
}

/// A plugin that could not be loaded may be of any kind.
bool may_be(const PluginEntry& entry, const std::string& kind) {
  return entry.kind == kind || entry.kind.empty();
}

} // namespace

std::list<PluginEntry> probe_plugins(const std::vector<fs::path>& files, const Properties& options,
                                     int most_seconds) {
  std::list<Child> children;
  for (const fs::path& file : files) {
    children.emplace_back("probe").channel().send(write_json(ProbeRequest{file, options}));
  }
  std::list<PluginEntry> entries;
  auto file = files.begin();
  for (Child& child : children) {
    if (const auto reply = child.receive(most_seconds)) {
      entries.splice(entries.end(), read_message<std::list<PluginEntry>>(*reply));
    } else {
      entries.push_back(unloadable(*file, file->string() + " " + child.wait() + " while loading"));
    }
    ++file;
  }
  return entries;
}

Properties PluginEntry::default_options() const {
  Properties all;
  for (const OptionSpec& option : options) {
    all[option.name] = option.fallback;
  }
  return all;
}

Catalog Catalog::discover(std::vector<fs::path> folders) {
  std::istringstream variable(text_or_empty(std::getenv("BENCH_HOST_PLUGIN_PATH")));
  for (std::string folder; std::getline(variable, folder, ':');) {
    if (!folder.empty()) {
      folders.emplace_back(folder);
    }
  }
  folders.push_back(shipped_plugin_folder());

  std::vector<fs::path> libraries;
  std::list<PluginEntry> missing;
  for (const fs::path& folder : folders) {
    std::error_code absent;
    const std::set<fs::path> files{fs::directory_iterator(fs::absolute(folder), absent), {}};
    for (const fs::path& file : files) {
      if (file.extension() == ".so") {
        libraries.push_back(file);
      } else if (file.extension() == ".missing") {
        missing.push_back(read_missing(file));
      }
    }
  }
  std::list<PluginEntry> entries = probe_plugins(libraries);
  entries.splice(entries.end(), missing);
  return Catalog(std::move(entries));
}

Names Catalog::names(const std::string& kind) const {
  std::set<std::string> found;
  for (const PluginEntry& entry : entries_) {
    if (entry.kind == kind) {
      found.insert(entry.name);
    }
  }
  return {found.begin(), found.end()};
}

const PluginEntry* Catalog::find(const std::string& kind, const std::string& name,
                                 const std::string& device) const {
  const auto found = std::ranges::find_if(entries_, [&](const PluginEntry& entry) {
    return may_be(entry, kind) && entry.name == name &&
           (device.empty() || entry.device.empty() || entry.device == device);
  });
  return found != entries_.end() ? &*found : nullptr;
}

const PluginEntry& Catalog::at(const std::string& kind, const fs::path& file) {
  if (std::ranges::count(by_path_, file.string(), &PluginEntry::file) == 0) {
    by_path_.splice(by_path_.end(), probe_plugins({file}));
  }
  const auto found = std::ranges::find_if(by_path_, [&](const PluginEntry& entry) {
    return entry.file == file.string() && may_be(entry, kind);
  });
  if (found == by_path_.end()) {
    throw InputError(file.string() + " is a plugin, but has no " + kind + ".");
  }
  return *found;
}

std::string Catalog::why_unavailable(const PluginEntry& entry) const {
  if (!entry.unavailable.empty() || entry.device.empty()) {
    return entry.unavailable;
  }
  const PluginEntry* device = find("device", entry.device);
  return device != nullptr ? device->unavailable : "there is no " + entry.device + " device plugin";
}

const PluginEntry& Catalog::probed(const PluginEntry& entry, const Properties& options) {
  const auto [found, fresh] = probed_.try_emplace({entry.file, options}, entry);
  if (fresh && options != entry.default_options()) {
    found->second = probe_plugins({entry.file}, options).front();
  }
  return found->second;
}

void serve_probe(Channel& channel) {
  const auto [file, options] = read_message<ProbeRequest>(channel.receive().value_or(""));
  std::vector<PluginEntry> entries;
  try {
    entries = inspect(file, options);
  } catch (const Error& error) {
    entries = {unloadable(file, error.what())};
  }
  channel.send(write_json(entries));
}

} // namespace bh::host
