#include "loader/library.hpp"

#include <bench_host/descriptors.hpp>

#include <dlfcn.h>
#include <fmt/format.h>

namespace bh::host {

bh_plugin load_plugin(const std::filesystem::path& file) {
  void* library = dlopen(std::filesystem::absolute(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw Unsupported(fmt::format("cannot load {}: {}", file.string(), dlerror()));
  }
  const auto entry = reinterpret_cast<const bh_plugin* (*)()>(dlsym(library, "bh_plugin_entry"));
  const bh_plugin* raw = entry != nullptr ? entry() : nullptr;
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
