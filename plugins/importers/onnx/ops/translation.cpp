#include "importers/onnx/ops/translation.hpp"

namespace bh::importer {
namespace {

bool passes_input_on(const Translation& graph, const Node& node) {
  if (node.inputs.empty() ||
      (node.op != "Identity" && node.op != "Dropout" && !node.op.starts_with("Cast"))) {
    return false;
  }
  const Value& result = graph.at(node.outputs[0]);
  if (!result.is_missing()) {
    return result.activation && result.activation == graph.at(node.inputs[0]).activation;
  }
  const auto to = node.attributes.find("to");
  return node.op == "Identity" ||
         (to != node.attributes.end() && type_of(to->second.integers.at(0)) == Type::real);
}

} // namespace

Sizes Value::dims() const {
  require(constant || activation, "on anything but a tensor");
  return constant ? constant->sizes : activation->dims();
}

Type Value::type() const {
  require(constant || activation, "on anything but a tensor");
  return constant ? constant->type : activation->type;
}

const Value& Translation::at(const std::string& name) const {
  const auto found = values.find(name);
  if (found == values.end()) {
    throw Refusal(file.unreadable.contains(name) ? "with a tensor " + file.unreadable.at(name)
                                                 : "that lacks an input");
  }
  return found->second;
}

const Activation* Translation::activation(const std::string& name) const {
  const Value& value = at(name);
  return value.activation && !value.constant ? &*value.activation : nullptr;
}

std::optional<double> Translation::number(const std::string& name) const {
  const std::optional<Constant>& known = at(name).constant;
  return known && known->count() == 1 && !known->origin.trained && !known->origin.derived
             ? std::optional(known->scalar())
             : std::nullopt;
}

const Node* Translation::producer(const std::string& name, const std::string& op) const {
  auto found = producers.find(name);
  while (found != producers.end() && passes_input_on(*this, *found->second)) {
    found = producers.find(found->second->inputs[0]);
  }
  return found != producers.end() && (op.empty() || found->second->op == op) ? found->second
                                                                             : nullptr;
}

} // namespace bh::importer
