// The inputs that a model file declares.
#pragma once

#include "base/expression.hpp"
#include "graph/network.hpp"

namespace bh::host {

/// One sample's, as a file gives them: one to three. The input's type says which axes they are.
using InputSizes = std::vector<std::int64_t>;

struct DeclaredInput {
  Input input; ///< Without its tensor.
  Shape shape; ///< Of one sample.
};

InputSizes read_input_sizes(const Value& value);
/// The type of the first input.
Input::Type read_input_type(const Value& file);
const std::string& name_of(Input::Type type);

/// Throws InputError, at `where`, if an input of that type cannot have so many sizes.
Shape sample_shape(Input::Type type, const InputSizes& sizes, const Location& where);

/// The first input, whose samples have that `shape`, and then the entries of `inputs`. Gives
/// `globals` the first one's vocabulary, unless that is the name of a parameter.
std::vector<DeclaredInput> read_inputs(const Value& file, const Shape& shape, Scope& globals);

/// Lets expressions see `shape` as in, in_h and in_w.
void describe_input(Scope& scope, const Shape& shape);

} // namespace bh::host
