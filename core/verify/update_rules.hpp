// PyTorch's updates, stated apart from any plugin, which could have the same fault in its step and
// in its rule.
#pragma once

#include "loader/library.hpp"

#include <functional>

namespace bh::host {

inline constexpr std::uint64_t known_rule_state = 2; ///< Values for each weight.

/// For an optimizer called sgd, adam or adamw, or else empty. An option that it does not declare
/// has PyTorch's default.
std::function<void(const bh_rule_step&)> known_rule(const PluginSpec& optimizer);

} // namespace bh::host
