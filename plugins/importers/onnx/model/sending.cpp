#include "importers/onnx/model/sending.hpp"

#include "importers/onnx/model/sources.hpp"

#include <algorithm>
#include <charconv>
#include <set>

namespace bh::importer {
namespace {

/// Stands for infinity, which a layer's argument cannot be. It also keeps the softmax of a query
/// that sees no key a number.
constexpr float largest_number = 2.9e38F;

/// The layers whose infinities stay, since an output would show them.
std::set<std::size_t> keeping_infinities(const Layers& layers, const Dims& outputs) {
  static const std::set<std::string> passing{"add",     "concat", "expand", "permute",
                                             "reshape", "slice",  "where"};
  std::set<std::size_t> shown(outputs.begin(), outputs.end());
  const std::map<std::size_t, int> needed = layers.needed_for(outputs);
  for (auto entry = needed.rbegin(); entry != needed.rend(); ++entry) {
    if (const Layer& layer = layers[entry->first];
        shown.contains(entry->first) && passing.contains(layer.kind)) {
      shown.insert(layer.from.begin(), layer.from.end());
    }
  }
  return shown;
}

std::string yaml_of(std::int64_t value) { return std::to_string(value); }
std::string yaml_of(const Sizes& sizes) { return list_text(sizes); }
std::string yaml_of(const std::string& word) { return word; }

std::string yaml_of(double value) {
  std::array<char, 32> digits{};
  const auto finite =
      static_cast<float>(std::clamp<double>(value, -largest_number, largest_number));
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), finite).ptr};
}

std::string yaml_of(const Names& names) {
  std::string text;
  for (const std::string& name : names) {
    text.append(text.empty() ? "\"" : ", \"").append(name).append("\"");
  }
  return "[" + text + "]";
}

Names names_of(const Layers& layers, const Dims& indices) {
  Names names;
  for (const std::size_t index : indices) {
    names.push_back(layers[index].name);
  }
  return names;
}

std::string layer_line(const Layers& layers, const Layer& layer) {
  std::string line = "  - " + layer.kind + ": {name: \"" + layer.name + "\"";
  line += layer.from.empty() ? "" : ", from: " + yaml_of(names_of(layers, layer.from));
  line += layer.ties.empty() ? "" : ", tie: " + yaml_of(layer.ties);
  for (const auto& [key, argument] : layer.arguments) {
    line.append(", ").append(key).append(": ");
    line += std::visit([](const auto& value) { return yaml_of(value); }, argument);
  }
  return line + "}\n";
}

/// Without the axes that its type lets it leave out.
Sizes shape_of(const Input& input) {
  const auto [channels, height, width] = input.view.extent;
  if (input.kind != Input::Kind::values) {
    return height > 1 ? Sizes{height, width} : Sizes{width};
  }
  return input.is_image || height > 1 ? Sizes{channels, height, width}
         : width > 1                  ? Sizes{channels, width}
                                      : Sizes{channels};
}

std::string inputs_text(const Translation& graph, const std::map<std::size_t, int>& needed) {
  const Input& first = graph.inputs.all[graph.inputs.first];
  std::string text = "input: " + yaml_of(shape_of(first)) + "\nfixed_input: true\ninput_type: ";
  text += first.kind == Input::Kind::tokens ? "tokens\nvocabulary: " + yaml_of(first.vocabulary)
          : first.is_image                  ? "image"
                                            : "values";
  text += "\ninputs: {";
  for (const Input& input : graph.inputs.all) {
    if (&input != &first && needed.contains(input.layer)) {
      text += "\"" + graph.layers[input.layer].name + "\": {shape: " + yaml_of(shape_of(input));
      text += input.kind == Input::Kind::tokens
                  ? ", type: tokens, vocabulary: " + yaml_of(input.vocabulary) + "}, "
              : input.kind == Input::Kind::mask ? ", type: mask}, "
                                                : ", type: values}, ";
    }
  }
  return text + "}\n";
}

/// The graph was read at one batch size, and the arrays may have another.
void send_array(const Inputs& inputs, const std::string& name, View view, bool inverted,
                void (*receive)(void*, const bh_array*), void* user, std::size_t number = 0) {
  if (!has_batch(view.flattened()) && inputs.samples > 1) {
    view.factors.resize(std::max<std::size_t>(view.rank(), 1));
    view.factors[0].insert(view.factors[0].begin(), {inputs.samples, Factor::batch});
  }
  Sizes sizes;
  Sizes strides;
  for (Factors& factors : view.factors) {
    for (Factor& factor : factors) {
      factor.size = factor.is_batch() ? inputs.samples : factor.size;
      sizes.push_back(factor.size);
      strides.push_back(factor.is_batch() ? count_of(sizes_of(view.extent)) : factor.stride);
    }
  }
  const Sizes dims = view.dims();
  const bh_array array{
      sizeof array, inverted ? 1U : 0U, name.c_str(),   inputs.samples, dims.data(),
      dims.size(),  sizes.data(),       strides.data(), sizes.size(),   number};
  receive(user, &array);
}

} // namespace

void send_model(const Translation& graph, const Outputs& outputs, const bh_model_sink& sink) {
  const std::map<std::size_t, int> needed = graph.layers.needed_for(outputs.layers());
  std::string yaml =
      graph.file.from_module ? "description: A PyTorch module\n" : "description: Read from ONNX\n";
  yaml += inputs_text(graph, needed) + sources_text(graph, outputs);
  if (const std::int64_t classes = outputs.kept[0].value.view.extent[0];
      classes > 1 && classes <= 1 << 20) {
    yaml += "classes: " + yaml_of(classes) + "\n";
  }
  yaml += "outputs: " + yaml_of(names_of(graph.layers, outputs.layers())) + "\nlayers:\n";
  const std::set<std::size_t> infinite = keeping_infinities(graph.layers, outputs.layers());
  for (const auto& entry : needed) {
    const Layer& layer = graph.layers[entry.first];
    yaml += layer.kind != "input" ? layer_line(graph.layers, layer) : "";
    for (const auto& [part, constant] : layer.values) {
      if (const std::string suffix = "." + part; !layer.is_tied(part)) {
        std::vector<float> values = constant.floats();
        if (layer.kind == "constant" && !infinite.contains(entry.first)) {
          for (float& value : values) {
            value = std::clamp(value, -largest_number, largest_number);
          }
        }
        sink.values(sink.user, (layer.name + suffix).c_str(), values.data(), values.size());
      }
    }
  }
  sink.model(sink.user, yaml.c_str());
}

void send_arrays(const Translation& graph, const Outputs& outputs, const bh_array_sink& sink) {
  const std::map<std::size_t, int> needed = graph.layers.needed_for(outputs.layers());
  for (const Input& input : graph.inputs.all) {
    send_array(graph.inputs, needed.contains(input.layer) ? graph.layers[input.layer].name : "",
               input.view, input.inverted, sink.input, sink.user);
  }
  for (const Output& output : outputs.kept) {
    send_array(graph.inputs, output.value.layer().name, output.value.view, false, sink.output,
               sink.user, output.number);
  }
}

} // namespace bh::importer
