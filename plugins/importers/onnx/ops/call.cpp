#include "importers/onnx/ops/call.hpp"

namespace bh::importer {

const Value& Call::input(std::size_t i) const {
  require(has(i), "that lacks an input");
  return *inputs_[i];
}

const Constant& Call::constant(std::size_t i) const {
  require(input(i).constant.has_value(), "with weights or settings that depend on the input");
  return *input(i).constant;
}

Activation Call::activation(std::size_t i) const {
  return input(i).activation ? *input(i).activation : lifted(graph.layers, constant(i));
}

Activation Call::parameter(std::size_t i) const {
  if (input(i).activation || graph.file.from_module) {
    return activation(i);
  }
  // Exporters fill in a scale of ones and a bias of zeros, where a layer has none.
  Constant values = constant(i);
  const std::string& name = values.origin.name;
  const bool stands_in = values.is_filled() &&
                         (values.values()[0] == 0 || values.values()[0] == 1) &&
                         (name.empty() || name.starts_with("val_") ||
                          (graph.file.from_pytorch && name.find("Constant") != name.npos));
  values.origin.trained = values.type == Type::real && !stands_in;
  return lifted(graph.layers, values);
}

Constant Call::weights(std::size_t i, std::size_t rank) const {
  const Constant& values = constant(i);
  require(values.sizes.size() == rank && values.type == Type::real && values.count() > 0,
          "with weights of another shape or type");
  return values;
}

const Attribute* Call::attribute(const std::string& name) {
  honoured_.insert(name);
  const auto found = node.attributes.find(name);
  return found != node.attributes.end() ? &found->second : nullptr;
}

std::int64_t Call::whole(const std::string& name, std::int64_t fallback) {
  return list(name, {fallback}).at(0);
}

double Call::real(const std::string& name, double fallback) {
  const Attribute* found = attribute(name);
  return found != nullptr ? found->reals.at(0) : fallback;
}

std::string Call::text(const std::string& name, const std::string& fallback) {
  const Attribute* found = attribute(name);
  return found != nullptr ? found->text : fallback;
}

Sizes Call::list(const std::string& name, const Sizes& fallback) {
  const Attribute* found = attribute(name);
  return found != nullptr ? found->integers : fallback;
}

Sizes Call::list_or_input(const std::string& name, std::size_t i, const Sizes& fallback) {
  return has(i) ? constant(i).integers() : list(name, fallback);
}

double Call::real_or_input(const std::string& name, std::size_t i, double fallback) {
  return has(i) ? constant(i).scalar() : real(name, fallback);
}

void Call::require_all_honoured() const {
  for (const auto& entry : node.attributes) {
    require(honoured_.contains(entry.first), "with the attribute " + entry.first);
  }
}

} // namespace bh::importer
