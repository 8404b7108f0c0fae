// The file's outputs, in the form that a loss wants.
#pragma once

#include "importers/onnx/ops/translation.hpp"

namespace bh::importer {

struct Output {
  std::string name;   ///< In the file.
  Activation value;   ///< In a layer of its own, whose channels are the classes if it has any.
  std::size_t number; ///< Its place in the file.
};

struct Outputs {
  std::vector<Output> kept;
  Names left_out; ///< Further ones that cannot be computed, each with the reason.

  Dims layers() const;
};

/// Refuses unless the first can be computed.
Outputs collect_outputs(Translation& graph);

/// Cross entropy takes logits. Returns whether there was a softmax to take off the end.
bool drop_final_softmax(Activation& scores);

/// Gives the last product before `scores` that many outputs, with new weights. Returns its layer,
/// or nothing if the layers behind it are tied to their number of channels.
std::optional<std::size_t> replace_head(Activation& scores, std::int64_t classes);

} // namespace bh::importer
