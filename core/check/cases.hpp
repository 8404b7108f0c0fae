#pragma once

#include "check/plugin_under_test.hpp"

namespace bh::host {

struct Case {
  std::string name;
  std::function<void()> run; ///< Throws Error, or Unsupported for what the plugin rightly refuses.
};

/// They borrow the plugin.
std::vector<Case> cases_for(PluginUnderTest& tested);
std::vector<Case> backend_cases(PluginUnderTest& tested);
std::vector<Case> kernel_cases(PluginUnderTest& tested);
/// Holds a few steps to the oracle. Returns why that was inconclusive, or nothing.
std::string whole_steps(PluginUnderTest& tested, const Names& sets);
/// Of the descriptor and the table.
void check_interface(const PluginEntry& entry);

inline void require_that(bool holds, const std::string& otherwise) {
  if (!holds) {
    throw Error(otherwise);
  }
}

/// The table's columns, each with its settings.
inline const std::vector<std::pair<std::string, Names>>& checked_precisions() {
  static const std::vector<std::pair<std::string, Names>> all{
      {"fp32", {"amp=O0"}},
      {"tf32", {"precision=tf32"}},
      {"fp16", {"amp=O1"}},
      {"bf16", {"amp=O3", "precision=bf16"}}};
  return all;
}

inline Names operator+(Names first, const Names& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

} // namespace bh::host
