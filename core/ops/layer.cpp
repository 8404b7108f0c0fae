#include "ops/layer.hpp"

#include <fmt/format.h>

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

std::int32_t Layer::add_variable(Purpose purpose, const Shape& shape, std::int64_t fan_in) {
  static const std::map<Purpose, std::string> suffixes{{Purpose::weight, ".weight"},
                                                       {Purpose::bias, ".bias"},
                                                       {Purpose::gamma, ".weight"},
                                                       {Purpose::beta, ".bias"},
                                                       {Purpose::running_mean, ".running_mean"},
                                                       {Purpose::running_variance, ".running_var"}};
  Variable variable{name, purpose, fan_in};
  variable.initialiser.scale = purpose == Purpose::gamma || purpose == Purpose::running_variance;
  variable.tensor = add_tensor({suffixes.at(purpose), shape, BH_F32,
                                purpose == Purpose::weight ? BH_FILTER : BH_CHANNELS,
                                variable.trainable() || !training ? BH_INPUT : BH_STATE});
  return variables.emplace_back(variable).tensor;
}

std::int32_t Layer::add_node(const std::string& op, Tensors operands, const Shape& shape,
                             Attributes attributes) {
  const std::int32_t result = add_tensor({"", shape});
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
