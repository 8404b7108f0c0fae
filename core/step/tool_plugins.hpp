// The plugins that check and profile a cell, as opposed to those that it measures.
#pragma once

#include "loader/library.hpp"
#include "scenario/resolve.hpp"

namespace bh::host {

/// Files, each empty if that plugin cannot run here.
struct ToolPlugins {
  std::string cpu;
  std::string reference;
  std::string device_reference; ///< The oracle that runs on the cell's own device.
  std::string profiler;
  std::string monitor;
  /// The vendor's backend for the cell's device. It gives the ceilings.
  std::string library;
  Properties library_options;
  BH_FIELDS(cpu, reference, device_reference, profiler, monitor, library, library_options)

  PluginSpec library_spec() const { return {library, library_options}; }
};

/// Throws Error if the cell is to be verified, and cannot be.
ToolPlugins find_tool_plugins(const Catalog& catalog, const Cell& cell);

} // namespace bh::host
