// A network's variables as PyTorch names and shapes them.
#pragma once

#include "base/expression.hpp"
#include "graph/network.hpp"

#include <set>

namespace bh::host {

using TensorDims = std::vector<std::int64_t>;

/// Where a variable's values come from. Several may be parts of one tensor.
struct StateSource {
  std::string tensor;
  /// Each picks elements from the result of the one before, and the last gives them in the order
  /// N, C, H, W. It is an offset, and then a count and a stride for each of some nested loops.
  std::vector<std::vector<std::int64_t>> views = {};

  /// The place of each of the variable's values among the tensor's `count` elements.
  std::vector<std::uint32_t> places(std::int64_t count) const;
};

struct StateDict {
  std::map<std::string, TensorDims> shapes;   ///< Of all its tensors, tied ones included.
  std::map<std::string, std::string> tied;    ///< Further names, each with the tensor's first.
  std::map<std::string, StateSource> sources; ///< By the variable's name.
  std::set<std::string> constants;            ///< Tensors that a file need not have.
  Names ignored;                              ///< Patterns for what a file may hold besides.
  /// The last layer's filter, if a channel of the first output comes from each of its rows.
  std::string head;
  bool head_is_shared = false;

  const std::string& first_name(const std::string& name) const {
    return tied.contains(name) ? tied.at(name) : name;
  }
};

/// `rules` is the model file's section `state_dict`, and `scope` holds its params.
StateDict state_dict_of(const Network& network, const Value& rules, const Scope& scope);

/// Whether that is batch norm's count of the batches that it has seen.
inline bool counts_batches(const std::string& name) {
  return name.ends_with("num_batches_tracked");
}
/// The name of that count, from that of the same layer's running mean.
std::string batch_counter_of(const std::string& running_mean);

std::int64_t count_of(const TensorDims& dims);

} // namespace bh::host
