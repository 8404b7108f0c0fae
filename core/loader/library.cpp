#include "loader/library.hpp"

#include <bench_host/descriptors.hpp>

#include <boost/dll/shared_library.hpp>
#include <fmt/format.h>

#include <list>

namespace bh::host {

bh_plugin load_plugin(const std::filesystem::path& file) {
  namespace dll = boost::dll;
  // Reachable but never destroyed, so that nothing is unloaded at exit.
  static auto* const loaded = new std::list<dll::shared_library>();
  try {
    loaded->emplace_back(std::filesystem::absolute(file),
                         dll::load_mode::rtld_now | dll::load_mode::rtld_local);
  } catch (const std::exception& error) {
    throw Unsupported(fmt::format("cannot load {}: {}", file.string(), error.what()));
  }
  const dll::shared_library& library = loaded->back();
  const bh_plugin* raw = library.has("bh_plugin_entry")
                             ? library.get<const bh_plugin*()>("bh_plugin_entry")()
                             : nullptr;
  if (raw == nullptr) {
    throw Unsupported(file.string() + " is not a bench-host plugin: it has no bh_plugin_entry");
  }
  const bh_plugin plugin = read_descriptor(raw);
  if (plugin.abi_version != BH_ABI_VERSION) {
    throw Unsupported(fmt::format("{} needs version {} of the plugin interface; this host has {}. "
                                  "Use a later bench-host, or build the plugin with this one's SDK",
                                  file.string(), plugin.abi_version, BH_ABI_VERSION));
  }
  if (plugin.name == nullptr || plugin.get_table == nullptr) {
    throw Unsupported(file.string() + " gives no name or no get_table");
  }
  return plugin;
}

RawOptions::RawOptions(const Properties& options) {
  for (const auto& [name, value] : options) {
    names_.push_back(name.c_str());
    values_.push_back(value.c_str());
  }
  raw_ = {sizeof raw_, static_cast<std::uint32_t>(names_.size()), names_.data(), values_.data()};
}

} // namespace bh::host
