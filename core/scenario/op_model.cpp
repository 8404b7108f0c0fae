#include "scenario/op_model.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

/// Makes the parts of a model file, which messages locate at the op.
struct OpFileParts {
  Location where;

  Value word(const std::string& key, const std::string& text) const {
    return {Value::Kind::scalar, text, false, {}, key, where, where};
  }
  Value list(const std::string& key, const std::vector<Value>& items) const {
    return {Value::Kind::list, "", false, items, key, where, where};
  }
  Value map(const std::string& key, const std::vector<Value>& items) const {
    return {Value::Kind::map, "", false, items, key, where, where};
  }
};

const OpDef& op_named(const Value& name) {
  Names known;
  for (const OpDef& def : op_defs()) {
    if (def.build != nullptr && def.most_inputs > 0) {
      known.push_back(def.name);
    }
  }
  return *find_layer(name.as_choice(known));
}

/// The entries of `with`, each a list of sizes, "same" or "mask".
std::vector<Value> further_inputs(const Choice& op, const OpDef& def, const OpFileParts& make) {
  const Value* given = op.option("with");
  if (given == nullptr) {
    return std::vector(def.least_inputs - 1, make.word("with", "same"));
  }
  const std::vector<Value> items = given->as_list();
  const auto is_input = [](const Value& item) {
    return item.is_list() || item.text == "same" || item.text == "mask";
  };
  return std::ranges::any_of(items, is_input) ? items : std::vector{*given};
}

/// As a model file's `inputs`. A mask is as wide as the input before it, which holds the keys.
Value declare_inputs(const std::vector<Value>& further, const OpFileParts& make) {
  const Value same = make.list(
      "shape", {make.word("with", "in"), make.word("with", "in_h"), make.word("with", "in_w")});
  Value inputs = make.map("inputs", {});
  Value width = same.items.back();
  for (const Value& given : further) {
    const bool is_mask = given.text == "mask";
    if (!given.is_list() && !is_mask && given.text != "same") {
      given.fail("expected a list of sizes, \"same\" or \"mask\" for each further input.");
    }
    Value shape = is_mask ? make.list("shape", {width}) : given.is_list() ? given : same;
    shape.key = "shape";
    width = shape.items.size() > 1 ? shape.items.back() : make.word("with", "1");
    inputs.set(make.map(fmt::format("input{}", inputs.items.size() + 2),
                        {make.word("type", is_mask ? "mask" : "values"), shape}));
  }
  return inputs;
}

} // namespace

Names op_options(const Choice& op) {
  const OpDef& def = op_named(op.name);
  Names names{"layer"};
  for (const Argument& argument : def.arguments) {
    if (argument.type != Argument::Type::initialiser && argument.type != Argument::Type::names) {
      names.push_back(argument.name);
    }
  }
  if (def.most_inputs > 1) {
    names.emplace_back("with");
  }
  return names;
}

Model op_model(const Settings& settings) {
  const Choice& op = settings.op;
  const OpDef& def = op_named(op.name);
  const OpFileParts make{op.name.location};
  if (!settings.input) {
    op.name.fail("it needs the shape of a sample, such as \"input: [64, 56, 56]\", or a model to "
                 "take its shapes from.");
  }
  if (const Value* layer = op.option("layer")) {
    layer->fail("there is no model to take a layer from.");
  }
  const Value inputs = declare_inputs(further_inputs(op, def, make), make);
  Value from = make.list("from", {make.word("from", "input")});
  for (const Value& input : inputs.items) {
    from.items.push_back(make.word("from", input.key));
  }
  Value arguments = make.map(def.name, op.options);
  arguments.erase("with");
  arguments.set(from);

  const bool takes_tokens = def.name == "embedding";
  Value file = make.map("", {to_value(*settings.input, "input"),
                             make.word("input_type", takes_tokens ? "tokens" : "values"), inputs,
                             make.list("layers", {make.map("layers", {arguments})})});
  file.items[0].location = make.where;
  if (takes_tokens) {
    const Value* count = op.option("count");
    Value vocabulary = count != nullptr ? *count : make.word("", "1"); // The layer will ask for it.
    vocabulary.key = "vocabulary";
    file.set(vocabulary);
  }
  return Model(std::move(file));
}

} // namespace bh::host
