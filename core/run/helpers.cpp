#include "run/helpers.hpp"

namespace bh::host {

Helpers find_helpers(const Catalog& catalog, const Cell& cell) {
  const auto file_of = [&](const PluginEntry* entry) {
    return entry != nullptr && catalog.obstacle(*entry).empty() ? entry->file : "";
  };
  Helpers helpers;
  helpers.cpu = file_of(catalog.find("device", "cpu"));
  helpers.reference = file_of(catalog.find("backend", "reference"));
  const bool on_cpu = cell.device == "cpu";
  helpers.device_reference =
      on_cpu ? helpers.reference : file_of(catalog.find("backend", "reference_" + cell.device));
  if (const PluginEntry* library =
          catalog.find("backend", on_cpu ? "onednn" : "cudnn", cell.device)) {
    helpers.library = file_of(library);
    helpers.library_options = library->default_options();
  }
  for (const PluginEntry& entry : catalog.entries()) {
    std::string* file = entry.kind == "profiler"  ? &helpers.profiler
                        : entry.kind == "monitor" ? &helpers.monitor
                                                  : nullptr;
    if (file != nullptr && file->empty() && entry.device == cell.device) {
      *file = file_of(&entry);
    }
  }
  if (cell.settings.verify && (helpers.cpu.empty() || helpers.reference.empty())) {
    throw Error("verifying needs the cpu and reference plugins");
  }
  return helpers;
}

} // namespace bh::host
