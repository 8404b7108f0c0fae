#include "graph/model.hpp"

#include "ops/initialisers.hpp"
#include "ops/layer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

constexpr int most_nesting = 32;
constexpr std::int64_t most_layers = 20'000;
constexpr std::size_t most_parameter_values = 256;
constexpr std::size_t most_name_characters = 500;

const Names& common_arguments() {
  static const Names names{"name", "from", "if", "repeat"};
  return names;
}

const Value& section(const Value& map, const char* key) {
  static const Value absent;
  const Value* found = map.find(key);
  return found != nullptr ? *found : absent;
}

const Value& required(const Value& map, const char* key) {
  const Value* found = map.find(key);
  if (found == nullptr) {
    map.fail(fmt::format("\"{}\" is missing.", key));
  }
  return *found;
}

Names keys_of(const Value& map, Names keys = {}) {
  for (const Value& entry : map.entries()) {
    keys.push_back(entry.key);
  }
  return keys;
}

void check_parameters(const Value& parameters, Names reserved) {
  reserved.insert(reserved.end(), {"i", "in", "in_h", "in_w", "classes"});
  std::size_t values = 0;
  for (const Value& parameter : parameters.entries()) {
    if (std::ranges::count(reserved, parameter.key) != 0) {
      parameter.key_location.fail(fmt::format("\"{}\" is a reserved name.", parameter.key));
    }
    values += std::max<std::size_t>(parameter.items.size(), 1);
    if (values > most_parameter_values) {
      parameters.fail(fmt::format("there are more than {} values.", most_parameter_values));
    }
  }
}

void require_among(const Value& source, const std::vector<std::int64_t>& values,
                   const std::vector<std::int64_t>& choices) {
  for (const std::int64_t value : values) {
    if (std::ranges::count(choices, value) == 0) {
      source.fail(fmt::format("{} is not one of {}.", value, fmt::join(choices, ", ")));
    }
  }
}

/// "relu" or "conv: {...}", as the map of its arguments, whose key is the layer's kind.
Value arguments_of(const Value& item) {
  if (item.is_scalar()) {
    return {.key = item.text, .key_location = item.location, .location = item.location};
  }
  if (!item.is_map() || item.items.size() != 1) {
    item.fail("a layer is a kind, as in \"- relu\", or a kind with its arguments, as in "
              "\"- conv: {out: 8, kernel: 3}\".");
  }
  return item.items[0];
}

class Builder {
public:
  Builder(const Value& file, Scope globals, std::int64_t batch, bool training, bool dotted)
      : blocks_(section(file, "blocks")), inputs_(section(file, "inputs")),
        globals_(std::move(globals)), dotted_(dotted),
        assembly_{network_.graph, network_.variables, section(file, "init"), batch, training} {}

  Network run(const Value& layers, const Shape& input) && {
    network_.input = network_.graph.add({"input", input, BH_F32, BH_ACTIVATION, BH_INPUT});
    network_.output = sequence(layers, globals_, "", network_.input, 0);
    const auto consumers = network_.graph.consumers();
    for (const auto& [tensor, where] : results_) {
      if (tensor != network_.output && consumers[tensor].empty()) {
        where.fail(fmt::format("nothing uses the result of {}.", network_.tensor(tensor).name));
      }
    }
    return std::move(network_);
  }

private:
  using Results = std::map<std::string, std::int32_t>;

  /// One entry of a list of layers.
  struct Site {
    const Value& arguments;
    std::string name;
    int depth;
  };

  std::int32_t sequence(const Value& layers, const Scope& scope, const std::string& prefix,
                        std::int32_t current, int depth) {
    Results results{{"input", current}};
    for (const Value& item : layers.as_list()) {
      const Value arguments = arguments_of(item);
      arguments.allow_keys(allowed_arguments(arguments));
      const std::string name = name_of(arguments, results, depth);
      current = repeated({arguments, prefix + name, depth}, scope,
                         inputs_of(arguments, results, current));
      results[name] = current;
    }
    return current;
  }

  /// A block hides a layer of its name, so that a new layer breaks no model file.
  Names allowed_arguments(const Value& arguments) const {
    Names allowed = common_arguments();
    if (const Value* block = blocks_.find(arguments.key)) {
      return keys_of(section(*block, "params"), allowed);
    }
    const OpDef* def = find_layer(arguments.key);
    if (def == nullptr) {
      Names known = keys_of(blocks_);
      for (const OpDef& other : op_defs()) {
        if (other.build != nullptr) {
          known.push_back(other.name);
        }
      }
      arguments.key_location.fail(fmt::format("\"{}\" is neither a layer nor a block.{}",
                                              arguments.key, suggestion(arguments.key, known)));
    }
    std::ranges::transform(def->arguments, std::back_inserter(allowed), &Argument::name);
    return allowed;
  }

  std::string name_of(const Value& arguments, const Results& results, int depth) const {
    if (const Value* given = arguments.find("name")) {
      if (results.contains(given->as_text()) || (depth == 0 && given->text == "loss")) {
        given->fail(fmt::format("\"{}\" is taken.", given->text));
      }
      // Blocks join names with dots.
      if (given->text.empty() || (!dotted_ && given->text.find('.') != std::string::npos)) {
        given->fail("a name must have a letter, and no dot.");
      }
      return given->text;
    }
    // Numbered by position, which is unique unless the file itself took the name.
    std::string name = arguments.key;
    for (std::size_t number = results.size(); results.contains(name); ++number) {
      name = fmt::format("{}_{}", arguments.key, number);
    }
    return name;
  }

  Tensors inputs_of(const Value& arguments, const Results& results, std::int32_t previous) {
    const Value* from = arguments.find("from");
    Tensors inputs;
    for (const Value& name : from != nullptr ? from->as_list() : std::vector<Value>{}) {
      if (!results.contains(name.as_text()) && inputs_.find(name.text) == nullptr) {
        Names known = keys_of(inputs_);
        for (const auto& entry : results) {
          known.push_back(entry.first);
        }
        name.fail(fmt::format("no earlier layer of this list is named \"{}\".{}", name.text,
                              suggestion(name.text, known)));
      }
      inputs.push_back(results.contains(name.text) ? results.at(name.text)
                                                   : further_input(*inputs_.find(name.text)));
    }
    const OpDef* def = blocks_.find(arguments.key) == nullptr ? find_layer(arguments.key) : nullptr;
    if (def != nullptr && def->least_inputs > 1 && inputs.size() < def->least_inputs) {
      arguments.fail("needs two inputs or more, as in \"from: [input, conv2]\".");
    }
    if (const std::size_t most = def != nullptr ? def->most_inputs : 1; inputs.size() > most) {
      arguments.fail(most > 1    ? fmt::format("takes {} inputs at most.", most)
                     : most == 1 ? "takes one input."
                                 : "takes no input.");
    }
    return inputs.empty() ? std::vector{previous} : inputs;
  }

  /// Adds it to the graph when it is first read.
  std::int32_t further_input(const Value& entry) {
    if (const auto found = std::ranges::find(network_.further_inputs, entry.key, &Input::name);
        found != network_.further_inputs.end()) {
      return found->tensor;
    }
    Scope scope = globals_;
    describe_input(scope, network_.input);
    const auto sizes = evaluate_list(required(entry, "shape"), scope);
    const bool is_mask = required(entry, "type").as_choice({"tokens", "mask"}) == "mask";
    Input input{entry.key, is_mask ? Input::Type::mask : Input::Type::tokens,
                is_mask ? 2 : evaluate(required(entry, "vocabulary"), scope)};
    input.tensor =
        network_.graph.add({entry.key,
                            {assembly_.batch, 1, sizes.size() > 1 ? sizes[0] : 1, sizes.back()},
                            BH_I32,
                            BH_PLAIN,
                            BH_INPUT});
    assembly_.vocabularies[input.tensor] = input.vocabulary;
    return network_.further_inputs.emplace_back(input).tensor;
  }

  /// A layer that is left out passes its first input on.
  std::int32_t repeated(const Site& site, Scope scope, Tensors inputs) {
    const Value* repeat = site.arguments.find("repeat");
    const Value* condition = site.arguments.find("if");
    describe_input(scope, inputs[0]);
    const std::int64_t count = repeat != nullptr ? evaluate(*repeat, scope) : 1;
    if (count < 0) {
      site.arguments.fail(fmt::format("cannot repeat {} times.", count));
    }
    visited_ += std::max<std::int64_t>(count, 1);
    if (visited_ > most_layers || site.depth > most_nesting) {
      site.arguments.fail(fmt::format("the model has more than {} layers, or {} levels of blocks.",
                                      most_layers, most_nesting));
    }
    if (site.name.size() > most_name_characters) {
      site.arguments.fail(fmt::format("a name, with those of its blocks, may have {} characters.",
                                      most_name_characters));
    }
    for (std::int64_t i = 0; i < count; ++i) {
      std::string name = site.name;
      if (repeat != nullptr) {
        scope["i"] = {i};
        name += fmt::format(".{}", i);
      }
      if (condition == nullptr || evaluate(*condition, scope) != 0) {
        inputs[0] = once({site.arguments, name, site.depth}, scope, inputs);
        describe_input(scope, inputs[0]);
      }
    }
    return inputs[0];
  }

  std::int32_t once(const Site& site, const Scope& scope, const Tensors& inputs) {
    const Value* block = blocks_.find(site.arguments.key);
    if (block == nullptr) {
      const OpDef& def = *find_layer(site.arguments.key);
      Layer layer{def, site.name, site.arguments, scope, inputs, assembly_};
      const auto is_whole = [&](std::int32_t input) {
        return assembly_.vocabularies.contains(input);
      };
      if (def.most_inputs > 0 && !def.takes_indices && std::ranges::any_of(inputs, is_whole)) {
        layer.fail("it cannot take tokens or a mask. Begin with an embedding.");
      }
      const std::int32_t result = def.build(layer);
      results_[result] = site.arguments.key_location;
      return result;
    }
    Scope inner = globals_;
    describe_input(inner, inputs[0]);
    for (const Value& parameter : section(*block, "params").entries()) {
      const Value* given = site.arguments.find(parameter.key);
      if (given == nullptr && parameter.kind == Value::Kind::empty) {
        site.arguments.fail(fmt::format("\"{}\" is missing.", parameter.key));
      }
      inner[parameter.key] =
          given != nullptr ? evaluate_list(*given, scope) : evaluate_list(parameter, inner);
    }
    return sequence(required(*block, "layers"), inner, site.name + ".", inputs[0], site.depth + 1);
  }

  void describe_input(Scope& scope, std::int32_t tensor) const {
    const Shape& shape = network_.tensor(tensor).shape;
    scope["in"] = {shape.c};
    scope["in_h"] = {shape.h};
    scope["in_w"] = {shape.w};
  }

  const Value& blocks_;
  const Value& inputs_;
  Scope globals_;
  bool dotted_;
  Network network_;
  Assembly assembly_;
  std::map<std::int32_t, Location> results_;
  std::int64_t visited_ = 0;
};

} // namespace

Model::Model(Value file, const std::vector<Value>& arguments) : file_(std::move(file)) {
  file_.allow_keys({"version", "description", "extends", "input", "inputs", "fixed_input",
                    "classes", "params", "choices", "init", "blocks", "layers"});
  if (const Value* version = file_.find("version")) {
    version->as_integer(1, 1);
  }
  required(file_, "layers");
  input_ = read_input_shape(required(file_, "input"));
  classes_ = read_classes(required(file_, "classes"));
  for (const Value& block : section(file_, "blocks").entries()) {
    block.allow_keys({"params", "layers"});
    check_parameters(section(block, "params"), common_arguments());
  }

  section(file_, "init").allow_keys(initialiser_keys());
  for (const Value& rule : section(file_, "init").entries()) {
    read_initialiser(&rule, {}); // A mistake is reported even if no layer uses the rule.
  }
  check_parameters(section(file_, "params"), {"name", "label", "path"});
  const Value given{.kind = Value::Kind::map, .items = arguments};
  given.allow_keys(parameter_names());
  section(file_, "choices").allow_keys(parameter_names());
  for (const Value& parameter : section(file_, "params").entries()) {
    const Value* argument = given.find(parameter.key);
    const Value& source = argument != nullptr ? *argument : parameter;
    parameters_[parameter.key] = evaluate_list(source, parameters_);
    if (const Value* choices = section(file_, "choices").find(parameter.key)) {
      require_among(source, parameters_[parameter.key], evaluate_list(*choices, {}));
    }
  }
}

Model::Model(const ImportedModel& imported, const std::vector<Value>& arguments)
    : Model(imported.file, arguments) {
  imported_ = &imported;
}

void Model::attach_values(Network& network) const {
  if (network.tensor(network.input).shape.c != input_.c) {
    file_.location.fail(fmt::format("its weights are for an input of {} channels.", input_.c));
  }
  for (Variable& variable : network.variables) {
    const Tensor& tensor = network.tensor(variable.tensor);
    const auto found = imported_->values.find(tensor.name);
    if (found != imported_->values.end() && std::ssize(found->second) != tensor.shape.elements()) {
      file_.location.fail(fmt::format(
          "{} has {} values, but an input of {} needs {}.", tensor.name, found->second.size(),
          to_string(network.tensor(network.input).shape), tensor.shape.elements()));
    }
    variable.stored = found != imported_->values.end() ? found->second.data() : nullptr;
  }
}

std::string Model::description() const { return file_.optional_text("description"); }

Names Model::parameter_names() const { return keys_of(section(file_, "params")); }

Network Model::build(const Shape& input, std::int64_t classes, bool training) const {
  if (const Value* fixed = file_.find("fixed_input");
      fixed != nullptr && fixed->as_bool() &&
      input != Shape{input.n, input_.c, input_.h, input_.w}) {
    file_.location.fail(fmt::format("this model takes only an input of [{}, {}, {}].", input_.c,
                                    input_.h, input_.w));
  }
  Scope globals = parameters_;
  globals["classes"] = {classes};
  Network network = Builder(file_, globals, input.n, training, imported_ != nullptr)
                        .run(required(file_, "layers"), input);
  if (network.graph.nodes.empty()) {
    required(file_, "layers").fail("no layer is left to run.");
  }

  if (imported_ != nullptr) {
    attach_values(network);
  }
  return network;
}

Shape read_input_shape(const Value& value) {
  if (!value.is_list() || value.items.size() != 3) {
    value.fail("expected [channels, height, width].");
  }
  const auto size = [&](std::size_t i) { return value.items[i].as_integer(1, 1 << 16); };
  const Shape shape{1, size(0), size(1), size(2)};
  if (shape.elements() > 1 << 30) {
    value.fail("one sample may have 2^30 values at most.");
  }
  return shape;
}

std::int64_t read_classes(const Value& value) { return value.as_integer(2, 1 << 20); }

void require_classifier(const Network& network, std::int64_t classes, const Location& where) {
  const Shape& scores = network.tensor(network.output).shape;
  if (scores != Shape{scores.n, classes}) {
    where.fail(
        fmt::format("the model ends in {}x{}x{} values, but the loss needs one for each of "
                    "{} classes. End it with \"linear: {{out: classes}}\", or use \"loss: sum\".",
                    scores.c, scores.h, scores.w, classes));
  }
}

} // namespace bh::host
