// The `attention` layer, for ONNX's own op and for graphs that spell it out.
#pragma once

#include "importers/onnx/ops/translation.hpp"

namespace bh::importer {

/// A tensor by which a graph hides keys.
struct MaskTerm {
  enum class Use : std::uint8_t { added, hides_where_true, hides_where_false };

  std::string name;
  Use use = Use::added;
};

/// Whether adding `value` to a score, or putting it in its place, leaves the key no weight.
inline bool hides(double value) { return value <= -1e4; }

/// Adds what `term` does to `masking`, if that is to hide later keys or padded ones. It is found by
/// evaluating the term, on several masks if it depends on one. `scores` are [..., queries, keys].
bool add_masking(Translation& graph, const MaskTerm& term, const View& scores, Masking& masking);

/// q, k and v are [..., tokens, features]. Nothing if the layer cannot take them.
std::optional<Activation> fused_attention(std::array<Activation, 3> qkv, double scale,
                                          const Masking& masking);

} // namespace bh::importer
