// Muon's update, stated apart from its plugin. The oracle does the matrix products.
#pragma once

#include "loader/library.hpp"
#include "verify/oracle.hpp"

namespace bh::host {

class MuonRule {
public:
  /// Another author's plugin may have that name and another rule, but hardly these options too.
  static bool covers(const PluginSpec& optimizer);

  MuonRule(const PluginSpec& optimizer, Oracle& oracle);

  /// Keeps one value of state for each weight. Unless `draw` is 0, each intermediate result is
  /// moved at random by about what rounding does to it.
  void apply(const bh_rule_step& step, std::uint64_t draw = 0) const;
  /// The largest relative error of such a result.
  double rounding() const;

private:
  Array iterate(Array x, std::uint64_t draw) const;

  Options options_;
  Oracle* oracle_;
};

} // namespace bh::host
