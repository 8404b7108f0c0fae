#include "importers/onnx/model/weights.hpp"

#include <algorithm>
#include <set>

namespace bh::importer {
namespace {

/// The part of `owner` that an operand of an `op` can be, or nothing.
std::string part_for(const Layer& owner, const std::string& op) {
  const bool centres = owner.kind == "layer_norm" || owner.kind == "group_norm";
  const bool has_weight = owner.values.contains("weight");
  if (op == "multiply" && (centres || owner.kind == "rms_norm") && !has_weight) {
    return "weight";
  }
  const bool takes_bias = (centres || owner.is_product()) && has_weight;
  return op == "add" && takes_bias && !owner.values.contains("bias") ? "bias" : "";
}

std::string module_name(const Layer& layer) {
  if (const auto weight = layer.values.find("weight");
      weight != layer.values.end() && weight->second.origin.exact) {
    const std::string& name = weight->second.origin.tensor; // Also "token" or "in_proj_weight".
    const bool has_suffix = name.ends_with(".weight") || name.ends_with("_weight");
    return has_suffix ? name.substr(0, name.find_last_of("._")) : name;
  }
  for (const std::string part : {"weight", "bias"}) {
    if (const auto found = layer.values.find(part);
        found != layer.values.end() && found->second.origin.name.ends_with("." + part)) {
      return found->second.origin.name.substr(0, found->second.origin.name.rfind('.'));
    }
  }
  return "";
}

/// The host lets layers share a parameter only if it has one use and one shape in both.
std::pair<std::string, Sizes> form_of(const Layer& layer, const std::string& part) {
  const Constant& values = layer.values.at(part);
  if (layer.kind.ends_with("norm") || part == "bias") {
    return {layer.is_product() ? part : "norm " + part, {values.count()}};
  }
  return layer.arguments.contains("shape") ? std::pair("operand", layer.get<Sizes>("shape"))
                                           : std::pair("filter", values.sizes);
}

bool can_share(const Layer& a, const Layer& b, const std::string& part) {
  return a.values.contains(part) && form_of(a, part) == form_of(b, part) &&
         a.values.at(part).floats() == b.values.at(part).floats();
}

/// A linear layer for each pixel is also a transposed convolution, with its weights transposed.
std::optional<Layer> with_transposed_weights(Layer layer) {
  Constant& weight = layer.values.at("weight");
  if (layer.kind != "linear" || weight.sizes[2] * weight.sizes[3] > 1) {
    return std::nullopt;
  }
  weight = transposed(weight, {1, 0, 2, 3});
  layer.kind = "conv_transpose";
  layer.arguments.erase("flatten");
  layer.arguments["kernel"] = 1;
  return layer;
}

class Sharing {
public:
  explicit Sharing(bool training) : training_(training) {}

  void visit(Layer& layer) {
    for (const std::string part : {"weight", "bias"}) {
      if (!layer.values.contains(part)) {
        continue;
      }
      const std::string tensor = layer.values.at(part).origin.name;
      if (const auto* owner = find_owner(layer, part)) {
        layer.ties.push_back(owner->first->name + "." + part);
      } else if (!tensor.empty()) {
        owners_[tensor].emplace_back(&layer, part);
      }
    }
    if (layer.kind == "embedding" && layer.ties.empty() &&
        !layer.values.at("weight").origin.exact) {
      tables_.emplace_back(&layer, "weight");
    }
  }

private:
  using Owner = std::pair<const Layer*, std::string>;

  /// Exporters store equal tensors once. That is no sharing where they are vectors of one number,
  /// as in fresh norms, or belong to copies of a module, which then have biases of their own.
  static bool is_mere_copy(const Layer& owner, const Layer& layer, const std::string& part) {
    const Constant& values = layer.values.at(part);
    const auto bias_of = [](const Layer& one) {
      return one.values.contains("bias") ? one.values.at("bias").origin.name : "";
    };
    return (form_of(layer, part).first != "filter" && layer.ties.empty() && !values.origin.exact &&
            values.is_filled()) ||
           (values.origin.merged && bias_of(owner) != bias_of(layer));
  }

  const Owner* find_owner(Layer& layer, const std::string& part) {
    const std::string tensor = layer.values.at(part).origin.name;
    bool is_split = false;
    for (const Owner& owner : owners_[tensor]) {
      if (is_mere_copy(*owner.first, layer, part)) {
        continue;
      }
      if (owner.second == part && can_share(*owner.first, layer, part)) {
        return &owner;
      }
      if (const auto other = part == "weight" ? with_transposed_weights(layer) : std::nullopt;
          other && owner.second == part && can_share(*owner.first, *other, part)) {
        layer = *other;
        return &owner;
      }
      is_split = true;
    }
    // Folding the Transpose in front of a tied head leaves a copy of the embedding's table.
    for (const Owner& table : tables_) {
      if (layer.kind == "linear" && part == "weight" && can_share(*table.first, layer, part) &&
          !layer.values.at(part).is_filled()) {
        return &table;
      }
    }
    require(!is_split || !training_,
            "several layers read " + tensor + " in different ways, so that it cannot be trained");
    return nullptr;
  }

  bool training_;
  std::map<std::string, std::vector<Owner>> owners_; // By the tensor's name in the file.
  std::vector<Owner> tables_;
};

} // namespace

void absorb_parameters(Layers& layers, const Dims& outputs) {
  const std::map<std::size_t, int> readers = layers.needed_for(outputs);
  for (const auto& entry : readers) {
    Layer& join = layers[entry.first];
    for (std::size_t i = 0; i < 2 && join.from.size() == 2; ++i) {
      Layer owner = layers[join.from[i]];
      const Layer& operand = layers[join.from[1 - i]];
      const std::string part = part_for(owner, join.kind);
      if (!part.empty() && readers.at(join.from[i]) == 1 && operand.kind == "parameter" &&
          operand.extent == Extent{join.extent[0], 1, 1} && owner.extent == join.extent) {
        owner.values.emplace(part, operand.values.at("weight"));
        if (part == "weight") {
          owner.arguments["affine"] = true;
        }
        if (owner.kind != "rms_norm") {
          owner.arguments["bias"] = part == "bias";
        }
        join = owner;
      }
    }
  }
}

void name_layers(Layers& layers, const Dims& outputs) {
  const std::map<std::size_t, int> needed = layers.needed_for(outputs);
  std::set<std::string> taken{"input", "loss"};
  // Those with weights choose first.
  std::vector<std::pair<int, std::size_t>> order;
  for (const auto& entry : needed) {
    const Layer& layer = layers[entry.first];
    order.emplace_back(layer.kind == "input"         ? 0
                       : !module_name(layer).empty() ? 1
                                                     : 2,
                       entry.first);
  }
  std::ranges::sort(order);
  for (const auto& [turn, index] : order) {
    Layer& layer = layers[index];
    const bool is_tied = turn == 1 && taken.contains(module_name(layer)) &&
                         layer.values.begin()->second.origin.exact && !layer.name.empty();
    std::string stem = (turn == 1 && !is_tied ? module_name(layer) : layer.name).substr(0, 200);
    std::ranges::replace_if(
        stem, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '_');
    stem = stem.empty() ? layer.kind : stem;
    layer.name = stem;
    for (std::size_t number = 1; !taken.insert(layer.name).second; ++number) {
      layer.name = stem + "_" + std::to_string(number);
    }
  }
}

void tie_parameters(Layers& layers, const Dims& outputs, bool training) {
  Sharing sharing(training);
  for (const auto& entry : layers.needed_for(outputs)) {
    sharing.visit(layers[entry.first]);
  }
}

} // namespace bh::importer
