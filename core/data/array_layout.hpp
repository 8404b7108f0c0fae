// How the records of an array become a network's input.
#pragma once

#include "data/set_source.hpp"
#include "data/stored_array.hpp"

namespace bh::host {

struct ArrayLayout {
  std::vector<std::int64_t> input; ///< As a scenario gives it.
  bool channels_last = false;      ///< In the array.
};

/// Throws InputError if the records fit no input of the model's type, or fit in either order.
ArrayLayout layout_of(const StoredArray& samples, const SetRequest& request);

} // namespace bh::host
