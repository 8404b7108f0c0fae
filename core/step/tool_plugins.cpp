#include "step/tool_plugins.hpp"

namespace bh::host {

ToolPlugins find_tool_plugins(const Catalog& catalog, const Cell& cell) {
  const auto file_of = [&](const PluginEntry* entry) {
    return entry != nullptr && catalog.why_unavailable(*entry).empty() ? entry->file : "";
  };
  ToolPlugins tools;
  tools.cpu = file_of(catalog.find("device", "cpu"));
  tools.reference = file_of(catalog.find("backend", "reference"));
  const bool on_cpu = cell.device == "cpu";
  tools.device_reference =
      on_cpu ? tools.reference : file_of(catalog.find("backend", "reference_" + cell.device));
  if (const PluginEntry* library =
          catalog.find("backend", on_cpu ? "onednn" : "cudnn", cell.device)) {
    tools.library = file_of(library);
    tools.library_options = library->default_options();
  }
  for (const PluginEntry& entry : catalog.entries()) {
    std::string* file = entry.kind == "profiler"  ? &tools.profiler
                        : entry.kind == "monitor" ? &tools.monitor
                                                  : nullptr;
    if (file != nullptr && file->empty() && entry.device == cell.device) {
      *file = file_of(&entry);
    }
  }
  if (cell.settings.verify && (tools.cpu.empty() || tools.reference.empty())) {
    throw Error("verifying needs the cpu and reference plugins");
  }
  return tools;
}

} // namespace bh::host
