#include "graph/builder.hpp"

#include "graph/model_file.hpp"
#include "graph/model_inputs.hpp"
#include "ops/layer.hpp"

#include <fmt/format.h>

#include <span>

namespace bh::host {
namespace {

constexpr int most_nesting = 32;
constexpr std::int64_t most_layers = 20'000;
constexpr std::size_t most_name_characters = 500;
constexpr std::size_t most_outputs = 64;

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
  Builder(const Value& file, Scope globals, const BuildOptions& options)
      : file_(file), blocks_(section(file, "blocks")), globals_(std::move(globals)),
        inputs_(read_inputs(file, options.input, globals_)), dotted_(options.dotted_names),
        assembly_{network_.graph, network_.variables, section(file, "init"), options.input.n,
                  options.training} {}

  Network run() && {
    const Value& layers = required(file_, "layers");
    network_.input = tensor_of(inputs_[0]);
    Results named;
    const std::int32_t last = sequence(layers, globals_, "", network_.input, 0, named);
    if (network_.graph.nodes.empty()) {
      layers.fail("no layer is left to run.");
    }
    choose_outputs(named, last);
    const auto consumers = network_.graph.consumers();
    for (const auto& [tensor, where] : results_) {
      if (!network_.is_output(tensor) && consumers[tensor].empty()) {
        where.fail(fmt::format("nothing uses the result of {}.", network_.tensor(tensor).name));
      }
    }
    if (consumers[network_.input].empty()) {
      layers.fail("no layer reads the first input.");
    }
    for (const DeclaredInput& declared : inputs_) {
      if (declared.input.tensor >= 0) {
        network_.inputs.push_back(declared.input);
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

  [[noreturn]] static void refuse_name(const Value& name, const char* where, const Results& results,
                                       Names known = {}) {
    for (const auto& entry : results) {
      known.push_back(entry.first);
    }
    name.fail(
        fmt::format("no {} is named \"{}\".{}", where, name.text, suggestion(name.text, known)));
  }

  void choose_outputs(const Results& named, std::int32_t last) {
    const Value* given = file_.find("outputs");
    if (given == nullptr) {
      add_output(last, required(file_, "layers"));
      return;
    }
    const std::vector<Value> names = given->as_list();
    if (names.empty() || names.size() > most_outputs) {
      given->fail(fmt::format("expected the names of 1 to {} layers.", most_outputs));
    }
    for (const Value& name : names) {
      if (!named.contains(name.as_text())) {
        refuse_name(name, "layer of the top-level list", named);
      }
      add_output(named.at(name.text), name);
    }
  }

  void add_output(std::int32_t tensor, const Value& source) {
    const char* fault = network_.is_output(tensor) ? "is an output twice"
                        : network_.tensor(tensor).role == BH_INPUT
                            ? "is no layer's result, so it cannot be an output"
                        : assembly_.unbatched.contains(tensor)
                            ? "depends on no input, so it cannot be an output"
                            : nullptr;
    if (fault != nullptr) {
      source.fail(fmt::format("{} {}.", network_.tensor(tensor).name, fault));
    }
    network_.outputs.push_back(tensor);
    network_.output = network_.outputs[0];
  }

  /// Returns the last layer's result, and leaves each one's in `results`.
  std::int32_t sequence(const Value& layers, const Scope& scope, const std::string& prefix,
                        std::int32_t current, int depth, Results& results) {
    results["input"] = current;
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
      const auto further = std::ranges::find_if(
          inputs_, [&](const DeclaredInput& one) { return one.input.name == name.as_text(); });
      if (!results.contains(name.text) && further == inputs_.end()) {
        refuse_name(name, "earlier layer of this list", results, keys_of(section(file_, "inputs")));
      }
      inputs.push_back(results.contains(name.text) ? results.at(name.text) : tensor_of(*further));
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
  std::int32_t tensor_of(DeclaredInput& declared) {
    Input& input = declared.input;
    if (input.tensor < 0) {
      const bool whole = input.vocabulary > 0;
      declared.shape.n = assembly_.batch;
      input.tensor = network_.graph.add({input.name, declared.shape, whole ? BH_I32 : BH_F32,
                                         whole ? BH_PLAIN : BH_ACTIVATION, BH_INPUT});
      if (whole) {
        assembly_.vocabularies[input.tensor] = input.vocabulary;
      }
    }
    return input.tensor;
  }

  /// A layer that is left out passes its first input on.
  std::int32_t repeated(const Site& site, Scope scope, Tensors inputs) {
    const Value* repeat = site.arguments.find("repeat");
    const Value* condition = site.arguments.find("if");
    describe_input(scope, network_.tensor(inputs[0]).shape);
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
        describe_input(scope, network_.tensor(inputs[0]).shape);
      }
    }
    return inputs[0];
  }

  void check_initialiser(const Layer& layer, const Variable& variable) const {
    using enum Initialiser::Kind;
    constexpr std::int64_t most_patch_values = 256;
    const Initialiser::Kind kind = variable.initialiser.kind;
    const Shape& shape = network_.tensor(variable.tensor).shape;
    if (kind == unit_std && shape.elements() < 2) {
      layer.fail("unit_std needs two values or more.");
    }
    if (kind != dirac && kind != whitening) {
      return;
    }
    if (variable.kind != "conv" || variable.purpose != Purpose::weight ||
        layer.size("groups") > 1) {
      layer.fail("dirac and whitening are for the filters of a conv without groups.");
    }
    const Pair dilation = layer.pair("dilation");
    if (kind == whitening &&
        (layer.inputs[0] != network_.input || inputs_[0].input.type != Input::Type::image ||
         dilation.h * dilation.w > 1 || shape.h > layer.input_shape().h ||
         shape.w > layer.input_shape().w || variable.fan_in > most_patch_values ||
         shape.n > 2 * variable.fan_in)) {
      layer.fail(
          fmt::format("whitening needs a conv on the model's images, without dilation, with "
                      "up to {} values in a patch and up to twice as many filters as values.",
                      most_patch_values));
    }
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
      const std::size_t earlier = network_.variables.size();
      const std::int32_t result = def.build(layer);
      for (Variable& variable : std::span(network_.variables).subspan(earlier)) {
        variable.kind = def.name;
        check_initialiser(layer, variable);
      }
      results_[result] = site.arguments.key_location;
      return result;
    }
    Scope inner = globals_;
    describe_input(inner, network_.tensor(inputs[0]).shape);
    for (const Value& parameter : section(*block, "params").entries()) {
      const Value* given = site.arguments.find(parameter.key);
      if (given == nullptr && parameter.kind == Value::Kind::empty) {
        site.arguments.fail(fmt::format("\"{}\" is missing.", parameter.key));
      }
      inner[parameter.key] =
          given != nullptr ? evaluate_list(*given, scope) : evaluate_list(parameter, inner);
    }
    Results own;
    return sequence(required(*block, "layers"), inner, site.name + ".", inputs[0], site.depth + 1,
                    own);
  }

  const Value& file_;
  const Value& blocks_;
  Scope globals_;
  std::vector<DeclaredInput> inputs_;
  bool dotted_;
  Network network_;
  Assembly assembly_;
  std::map<std::int32_t, Location> results_;
  std::int64_t visited_ = 0;
};

} // namespace

Network build_network(const Value& file, Scope globals, const BuildOptions& options) {
  return Builder(file, std::move(globals), options).run();
}

const Names& common_arguments() {
  static const Names names{"name", "from", "if", "repeat"};
  return names;
}

} // namespace bh::host
