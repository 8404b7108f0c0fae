#pragma once

#include <set>
#include <string>

namespace bh::host {

/// Whether it is one of the ops that get folded into others, and so never name a fused group.
inline bool is_small_op(const std::string& op) {
  static const std::set<std::string> small{"add",  "cast",          "concat",
                                           "relu", "relu_backward", "slice"};
  return small.contains(op);
}

} // namespace bh::host
