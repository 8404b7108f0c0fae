#include "run/helpers.hpp"

#include "run/workload.hpp"

namespace bh::host {
namespace {

/// About 3 s of fp64 on 16 cores.
constexpr std::int64_t most_fp64_macs = 250'000'000'000;

bool wants_fp32_oracle(const Cell& cell, const Helpers& helpers) {
  const Settings& settings = cell.settings;
  if (settings.oracle == "auto") {
    return cell.device != "cpu" && !helpers.library.empty() &&
           count_macs(workload_of(settings).network(settings.batch).graph) >
               most_fp64_macs / settings.accumulate_steps;
  }
  if (settings.oracle == "fp32" && helpers.library.empty()) {
    throw Unsupported("the fp32 oracle needs the backend " + helpers.library_name);
  }
  // That backend fuses nothing anyway.
  if (settings.oracle == "fp32" && settings.backend.name.text == "onednn" && settings.amp == "O0") {
    throw Unsupported("the fp32 oracle would be the very plan that it is to check");
  }
  return settings.oracle == "fp32";
}

} // namespace

Helpers find_helpers(const Catalog& catalog, const Cell& cell) {
  const auto file_of = [&](const PluginEntry* entry) {
    return entry != nullptr && catalog.obstacle(*entry).empty() ? entry->file : "";
  };
  Helpers helpers;
  helpers.cpu = file_of(catalog.find("device", "cpu"));
  helpers.reference = file_of(catalog.find("backend", "reference"));
  helpers.library_name = cell.device == "cpu" ? "onednn" : "cudnn";
  if (const PluginEntry* library = catalog.find("backend", helpers.library_name, cell.device)) {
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
  helpers.fp32_oracle = cell.settings.verify && wants_fp32_oracle(cell, helpers);
  return helpers;
}

} // namespace bh::host
