#include "ops/layer.hpp"

#include "ops/initialisers.hpp"

#include <fmt/format.h>

#include <functional>

namespace bh::host {
namespace {

constexpr double most_elements = 0x1p36;

/// The declaration, and what the file gives for it or null.
std::pair<const Argument&, const Value*> look_up(const Layer& layer, const std::string& name) {
  const auto declared = std::ranges::find(layer.def.arguments, name, &Argument::name);
  if (declared == layer.def.arguments.end()) {
    throw Error(layer.def.name + " does not declare " + name);
  }
  const Value* given = layer.arguments.find(name);
  if (given == nullptr && declared->required()) {
    layer.fail(fmt::format("\"{}\" is missing.", name));
  }
  return {*declared, given};
}

} // namespace

std::vector<std::int64_t> Layer::sizes(const std::string& argument) const {
  const auto [declared, given] = look_up(*this, argument);
  if (given == nullptr) {
    return declared.fallback ? std::vector{static_cast<std::int64_t>(*declared.fallback)}
                             : sizes(declared.same_as);
  }
  const auto items = declared.type == Argument::Type::size ? std::vector{*given} : given->as_list();
  if (declared.type == Argument::Type::pair && (items.empty() || items.size() > 2)) {
    given->fail("expected one number, or [height, width].");
  }
  if (declared.type == Argument::Type::shape && items.size() != 3) {
    given->fail("expected [channels, height, width].");
  }
  if (items.empty() || items.size() > 8) {
    given->fail("expected 1 to 8 numbers.");
  }
  std::vector<std::int64_t> all;
  for (const Value& item : items) {
    const auto size = static_cast<double>(all.emplace_back(evaluate(item, scope)));
    if (size < declared.least || size > declared.most) {
      item.fail(fmt::format("{} in {} is outside {} to {}.", all.back(), name, declared.least,
                            declared.most));
    }
  }
  return all;
}

Pair Layer::pair(const std::string& argument) const {
  const auto both = sizes(argument);
  return {both.front(), both.back()};
}

Shape Layer::shape(const std::string& argument) const {
  const auto all = sizes(argument);
  return {1, all.front(), all[all.size() / 2], all.back()};
}

double Layer::number(const std::string& argument) const {
  const auto [declared, given] = look_up(*this, argument);
  if (given == nullptr) {
    return declared.fallback.value();
  }
  if (declared.type == Argument::Type::choice) {
    const Names& choices = declared.choices;
    return static_cast<double>(std::ranges::find(choices, given->as_choice(choices)) -
                               choices.begin());
  }
  return declared.type == Argument::Type::flag ? evaluate(*given, scope) != 0
                                               : given->as_real(declared.least, declared.most);
}

Shape Layer::slide(Pair span, Pair stride, Pair pad) const {
  Shape shape = input_shape();
  if (span.h > shape.h + 2 * pad.h || span.w > shape.w + 2 * pad.w) {
    fail(fmt::format("a window of {}x{} does not fit an input of {}x{}. Use a larger input.",
                     span.h, span.w, shape.h, shape.w));
  }
  shape.h = (shape.h + 2 * pad.h - span.h) / stride.h + 1;
  shape.w = (shape.w + 2 * pad.w - span.w) / stride.w + 1;
  return shape;
}

std::int32_t Layer::add_tensor(Tensor tensor) {
  const Shape& s = tensor.shape;
  if (1.0 * static_cast<double>(s.n * s.c) * static_cast<double>(s.h * s.w) > most_elements) {
    fail(fmt::format("a tensor of {} has more than 2^36 elements.", to_string(s)));
  }
  tensor.name = name + tensor.name;
  return graph.add(std::move(tensor));
}

std::int32_t Layer::find_tied(const std::string& suffix, const Shape& shape,
                              Purpose purpose) const {
  const Value* tie = arguments.find("tie");
  for (const Value& given : tie != nullptr ? tie->as_list() : std::vector<Value>()) {
    const auto found = std::ranges::find_if(assembly.variables, [&](const Variable& variable) {
      return variable.trainable() && graph.tensors[variable.tensor].name == given.as_text();
    });
    if (found == assembly.variables.end()) {
      given.fail(fmt::format("no earlier layer has a parameter \"{}\". Give its full name, as in "
                             "\"embedding.weight\".",
                             given.text));
    }
    if (given.text.ends_with(suffix)) {
      if (found->purpose != purpose || graph.tensors[found->tensor].shape != shape) {
        given.fail(fmt::format("{} ({}) cannot serve as {}{} ({}).", given.text,
                               to_string(graph.tensors[found->tensor].shape), name, suffix,
                               to_string(shape)));
      }
      return found->tensor;
    }
  }
  return -1;
}

std::int32_t Layer::add_variable(Purpose purpose, const Shape& shape, std::optional<Shape> filter) {
  static const std::map<Purpose, std::string> suffixes{{Purpose::bias, ".bias"},
                                                       {Purpose::beta, ".bias"},
                                                       {Purpose::running_mean, ".running_mean"},
                                                       {Purpose::running_variance, ".running_var"},
                                                       {Purpose::constant, ".value"}};
  const std::string suffix = suffixes.contains(purpose) ? suffixes.at(purpose) : ".weight";
  if (const std::int32_t tied = find_tied(suffix, shape, purpose); tied >= 0) {
    return tied;
  }
  Variable variable{name, purpose};
  variable.initialiser.scale = purpose == Purpose::gamma || purpose == Purpose::running_variance;
  if (variable.is_weight_or_bias()) {
    const bool bias = purpose == Purpose::bias;
    const Value* own = arguments.find(bias ? "bias_init" : "init");
    const Shape& fans = filter.value_or(shape);
    variable.fan_in = fans.c * fans.h * fans.w;
    variable.initialiser = read_initialiser(
        own != nullptr ? own : assembly.init.find(def.name + (bias ? "_bias" : "")), fans);
  }
  const std::int32_t kind = purpose == Purpose::weight     ? BH_FILTER
                            : purpose == Purpose::constant ? BH_ACTIVATION
                                                           : BH_CHANNELS;
  variable.tensor = add_tensor(
      {suffix, shape, BH_F32, kind, variable.is_statistic() && training ? BH_STATE : BH_INPUT});
  assembly.unbatched.insert(variable.tensor);
  return assembly.variables.emplace_back(variable).tensor;
}

/// Backends write a parameter's gradient, and add to it, in the cast's backward node.
std::int32_t Layer::add_operand(Purpose purpose, const Shape& shape, double fallback_value) {
  const std::size_t count = assembly.variables.size();
  const std::int32_t tensor = add_variable(purpose, shape);
  if (assembly.variables.size() > count) {
    assembly.variables.back().initialiser =
        has("init") ? read_initialiser(arguments.find("init"), shape)
                    : Initialiser{Initialiser::Kind::constant, fallback_value};
  }
  return purpose == Purpose::constant ? tensor : add_node("cast", {tensor}, shape);
}

std::int32_t Layer::expanded(std::int32_t tensor, Shape shape, bool batched) {
  shape.n = batched ? assembly.batch : 1;
  if (graph.tensors[tensor].shape == shape && is_batched(tensor) == batched) {
    return tensor;
  }
  const std::int32_t result = add_node("expand", {tensor}, shape, {{"scale", {1}}});
  if (batched) {
    assembly.unbatched.erase(result);
  }
  return result;
}

void Layer::match_batches() {
  const bool batched = std::ranges::any_of(inputs, std::bind_front(&Layer::is_batched, this));
  for (std::int32_t& input : inputs) {
    input = expanded(input, graph.tensors[input].shape, batched);
  }
}

std::int32_t Layer::add_node(const std::string& op, Tensors operands, const Shape& shape,
                             Attributes attributes) {
  const std::int32_t result = add_tensor({"", shape});
  if (std::ranges::none_of(operands, std::bind_front(&Layer::is_batched, this))) {
    assembly.unbatched.insert(result);
  }
  graph.nodes.push_back({name, op, std::move(operands), {result}, std::move(attributes)});
  return result;
}

void Layer::add_output(Tensor tensor) {
  graph.nodes.back().outputs.push_back(add_tensor(std::move(tensor)));
}

void Layer::fail(const std::string& message) const {
  arguments.key_location.fail(name + ": " + message);
}

} // namespace bh::host
