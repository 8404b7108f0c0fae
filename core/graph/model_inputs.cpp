#include "graph/model_inputs.hpp"

#include "graph/model_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

constexpr std::int64_t most_input_size = 1 << 24;
constexpr std::size_t most_further_inputs = 64;

const Names& input_type_names() {
  static const Names names{"image", "values", "tokens", "mask"};
  return names;
}

Input::Type read_type(const Value& value, const Names& allowed) {
  const Names& names = input_type_names();
  return static_cast<Input::Type>(std::ranges::find(names, value.as_choice(allowed)) -
                                  names.begin());
}

InputSizes checked_sizes(InputSizes sizes, const Value& source) {
  if (!source.is_list() || sizes.empty() || sizes.size() > 3) {
    source.fail("expected a list of one to three sizes, such as [channels, height, width].");
  }
  double elements = 1;
  for (const std::int64_t size : sizes) {
    if (size < 1 || size > most_input_size) {
      source.fail(fmt::format("{} is outside 1 to {}.", size, most_input_size));
    }
    elements *= static_cast<double>(size);
  }
  if (elements > 0x1p30) {
    source.fail("one sample may have 2^30 values at most.");
  }
  return sizes;
}

/// `owner` is the map that declares the input.
std::int64_t read_vocabulary(const Value& owner, Input::Type type, const Scope& scope) {
  if (type != Input::Type::tokens) {
    if (const Value* given = owner.find("vocabulary")) {
      given->fail("only an input of tokens has one.");
    }
    return type == Input::Type::mask ? 2 : 0;
  }
  const Value& given = required(owner, "vocabulary");
  const std::int64_t vocabulary = evaluate(given, scope);
  if (vocabulary < 1 || vocabulary > most_input_size) {
    given.fail(fmt::format("{} is outside 1 to {}.", vocabulary, most_input_size));
  }
  return vocabulary;
}

DeclaredInput read_further_input(const Value& entry, const Scope& scope) {
  if (entry.key.empty() || entry.key == "input") {
    entry.key_location.fail("a further input needs a name, and \"input\" is the first one's.");
  }
  entry.allow_keys({"type", "shape", "vocabulary"});
  const Input::Type type = read_type(required(entry, "type"), {"values", "tokens", "mask"});
  const Value& shape = required(entry, "shape");
  return {{entry.key, type, read_vocabulary(entry, type, scope)},
          sample_shape(type, checked_sizes(evaluate_list(shape, scope), shape), shape.location)};
}

} // namespace

InputSizes read_input_sizes(const Value& value) {
  InputSizes sizes;
  for (const Value& item : value.as_list()) {
    sizes.push_back(item.as_integer(1, most_input_size));
  }
  return checked_sizes(std::move(sizes), value);
}

Input::Type read_input_type(const Value& file) {
  const Value* given = file.find("input_type");
  return given != nullptr ? read_type(*given, {"image", "values", "tokens"}) : Input::Type::image;
}

const std::string& name_of(Input::Type type) {
  return input_type_names()[static_cast<std::size_t>(type)];
}

Shape sample_shape(Input::Type type, const InputSizes& sizes, const Location& where) {
  const std::size_t count = sizes.size();
  if (type == Input::Type::image && count != 3) {
    where.fail(fmt::format("the model takes images, so its input is [channels, height, width], "
                           "not {}. A model of vectors or tokens says so with input_type.",
                           sizes));
  }
  if (type == Input::Type::image || type == Input::Type::values) {
    return {1, sizes[0], count == 3 ? sizes[1] : 1, count > 1 ? sizes.back() : 1};
  }
  if (count == 3 && sizes[0] != 1) {
    where.fail(fmt::format("an input of the type {} is [width] or [height, width], not {}.",
                           name_of(type), sizes));
  }
  return {1, 1, count > 1 ? sizes[count - 2] : 1, sizes.back()};
}

std::vector<DeclaredInput> read_inputs(const Value& file, const Shape& shape, Scope& globals) {
  const Input::Type type = read_input_type(file);
  std::vector<DeclaredInput> inputs{{{"input", type, read_vocabulary(file, type, globals)}, shape}};
  if (type == Input::Type::tokens) {
    globals.insert({"vocabulary", {inputs[0].input.vocabulary}});
  }
  Scope scope = globals;
  describe_input(scope, shape);
  const Value& further = section(file, "inputs");
  if (further.entries().size() > most_further_inputs) {
    further.fail(fmt::format("there are more than {}.", most_further_inputs));
  }
  for (const Value& entry : further.entries()) {
    inputs.push_back(read_further_input(entry, scope));
  }
  return inputs;
}

void describe_input(Scope& scope, const Shape& shape) {
  scope["in"] = {shape.c};
  scope["in_h"] = {shape.h};
  scope["in_w"] = {shape.w};
}

} // namespace bh::host
