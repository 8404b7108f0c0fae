#include "importers/onnx/layers.hpp"

#include <charconv>

namespace bh::importer {

std::string yaml_list(const Sizes& sizes) {
  std::string text;
  for (const std::int64_t size : sizes) {
    text += (text.empty() ? "[" : ", ") + std::to_string(size);
  }
  return text + "]";
}

std::string yaml_number(float value) {
  std::array<char, 32> digits{};
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), std::clamp(value, -2.9e38F, 2.9e38F)).ptr};
}

Layers::Layers(const Sizes& input) : all_{{"input", "", {}, {}, {}, input}} {
  all_[0].dims.resize(4, 1);
}

std::size_t Layers::add(Layer layer) {
  std::ranges::replace_if(
      layer.name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '_');
  const std::string stem = layer.name.empty() ? layer.kind : layer.name;
  for (layer.name = stem; !names_.insert(layer.name).second;) {
    layer.name = (layer.name == stem ? stem + "_" + std::to_string(all_.size()) : layer.name + "_");
  }
  layer.dims.resize(4, 1);
  count_of(layer.dims);
  all_.push_back(std::move(layer));
  return all_.size() - 1;
}

std::size_t Layers::in_shape(const Activation& activation) {
  Sizes dims = activation.dims;
  dims.resize(4, 1);
  fixed_ |= dims != all_[activation.layer].dims;
  return dims == all_[activation.layer].dims
             ? activation.layer
             : add({"",
                    "reshape",
                    {activation.layer},
                    {{"to", yaml_list({dims.begin() + 1, dims.end()})}},
                    {},
                    dims});
}

void Layers::send(std::size_t output, const bh_model_sink& sink) const {
  std::set<std::size_t> needed{output};
  for (std::size_t i = output; i > 0; --i) {
    if (needed.contains(i)) {
      needed.insert(all_[i].from.begin(), all_[i].from.end());
    }
  }
  needed.erase(0);
  const Sizes& input = all_[0].dims;
  std::string yaml =
      "description: Read from ONNX\ninput: " + yaml_list({input.begin() + 1, input.end()}) +
      "\nclasses: " + std::to_string(std::max<std::int64_t>(all_[output].dims[1], 2)) +
      (fixed_ ? "\nfixed_input: true" : "") + "\nlayers:\n";
  for (const std::size_t index : needed) {
    const Layer& layer = all_[index];
    yaml.append("  - ")
        .append(layer.kind)
        .append(": {name: \"")
        .append(layer.name)
        .append("\", from: [");
    for (const std::size_t source : layer.from) {
      yaml.append("\"").append(all_[source].name).append("\",");
    }
    yaml.back() = ']';
    for (const auto& [key, text] : layer.arguments) {
      yaml.append(", ").append(key).append(": ").append(text);
    }
    yaml += "}\n";
    for (const auto& [part, constant] : layer.values) {
      sink.values(sink.user, (layer.name + '.' + part).c_str(), constant->reals.data(),
                  constant->reals.size());
    }
  }
  sink.model(sink.user, yaml.c_str());
}

} // namespace bh::importer
