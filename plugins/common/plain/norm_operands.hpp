#pragma once

#include <bench_host/graph.hpp>

namespace bh::plain {

/// A layer, RMS or group norm node, forward or backward. Each of its statistics covers `pixels`
/// neighbouring pixels of a sample, and one of `groups` runs of their channels.
template <class T> struct NormOperands {
  /// `a` holds the node's dense arrays.
  template <class Arrays> NormOperands(const Node& node, const Arrays& a) : shape(a.in[0].shape) {
    if (node.attributes.contains("groups")) {
      groups = static_cast<std::int64_t>(node.number("groups"));
      pixels = shape.h * shape.w;
    }
    const auto optional = [](const auto& arrays, std::size_t i) {
      return i < arrays.size() ? arrays[i].data : nullptr;
    };
    const std::size_t means = node.op.starts_with("rms_norm") ? 0 : 1;
    const bool backward = node.op.ends_with("_backward");
    const auto* saved = backward ? &a.in[2] : &a.out[1];
    x = a.in[backward ? 1 : 0].data;
    mean = means == 1 ? saved[0].data : nullptr;
    invstd = saved[means].data;
    gamma = optional(a.in, backward ? 3 + means : 1);
    beta = backward ? nullptr : optional(a.in, 2);
    dgamma = backward ? optional(a.out, 1) : nullptr;
    dbeta = backward ? optional(a.out, 2) : nullptr;
  }

  std::int64_t statistics() const { return shape.pixels() / pixels * groups; }
  /// The elements that one statistic covers.
  std::int64_t count() const { return pixels * (shape.c / groups); }

  Shape shape;
  std::int64_t groups = 1;
  std::int64_t pixels = 1;
  T* x;
  T* invstd;
  T* mean; ///< This and the rest are null where the node has none.
  T* gamma;
  T* beta;
  T* dgamma;
  T* dbeta;
};

} // namespace bh::plain
