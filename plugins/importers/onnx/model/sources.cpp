#include "importers/onnx/model/sources.hpp"

#include <algorithm>
#include <utility>

namespace bh::importer {
namespace {

struct Source {
  Sizes shape;
  std::vector<Sizes> views; ///< Each an offset, and then a count and a stride for each dimension.
};

Source source_of(const Constant& values) {
  const Constant* earlier = values.origin.copy_of.get();
  Source source = earlier != nullptr ? source_of(*earlier) : Source{values.origin.tensor_dims, {}};
  Sizes view{values.offset};
  bool is_whole = values.count() == std::ssize(*values.reals);
  const Sizes dense = dense_strides(values.sizes);
  for (std::size_t dim = 0; dim < dense.size(); ++dim) {
    if (values.sizes[dim] > 1) {
      view.insert(view.end(), {values.sizes[dim], values.strides[dim]});
      is_whole &= values.strides[dim] == dense[dim];
    }
  }
  if (!is_whole) {
    source.views.push_back(view);
  }
  return source;
}

/// For a head with another number of outputs. False unless those are the outermost dimension.
bool resize_rows(Source& source, std::int64_t before, std::int64_t now) {
  bool fits = !source.shape.empty() && std::exchange(source.shape[0], now) == before;
  for (Sizes& view : source.views) {
    fits = fits && view.size() > 2 && std::exchange(view[1], now) == before &&
           view[2] * now == count_of(source.shape);
  }
  return fits;
}

/// Empty if the values are computed, or if their name would need escapes.
std::string source_entry(const Constant& values, const Layer& layer) {
  const std::string& name = values.origin.tensor;
  if (name.empty() || values.origin.derived ||
      std::ranges::any_of(name, [](char c) { return c < ' ' || c > '~' || c == '\''; })) {
    return "";
  }
  Source source = source_of(values);
  if (layer.replaced_outputs > 0 && !resize_rows(source, layer.replaced_outputs, layer.extent[0])) {
    return "";
  }
  std::string text = "{name: '" + name + "', shape: " + list_text(source.shape);
  for (const Sizes& view : source.views) {
    text.append(&view == source.views.data() ? ", views: [" : ", ").append(list_text(view));
  }
  return text + (source.views.empty() ? "}" : "]}");
}

/// Whether a constant is all of a buffer, rather than something that an exporter has made up.
bool is_whole_buffer(const Constant& values) {
  const std::string& name = values.origin.tensor;
  return values.count() == count_of(values.origin.tensor_dims) && !name.starts_with("val_") &&
         name.find_first_of(":/") == std::string::npos;
}

std::string quoted_variable(const Layer& layer, const std::string& part) {
  return "\"" + layer.name + "." + part + "\"";
}

} // namespace

std::string sources_text(const Translation& graph, const Outputs& outputs) {
  const bool of_module = graph.file.from_module;
  std::string tensors;
  std::string frozen;
  for (const auto& entry : graph.layers.needed_for(outputs.layers())) {
    const Layer& layer = graph.layers[entry.first];
    for (const auto& [part, values] : layer.replaced_outputs > 0 ? layer.replaced : layer.values) {
      const std::string variable = quoted_variable(layer, part);
      const bool is_constant = layer.kind == "constant";
      if (layer.is_tied(part) || (is_constant && (of_module || !is_whole_buffer(values)))) {
        continue;
      }
      if (const std::string source = source_entry(values, layer); !source.empty()) {
        tensors.append(variable).append(": ").append(source).append(",\n  ");
      }
      const Origin& origin = values.origin;
      if (of_module && !part.starts_with("running") && layer.replaced_outputs == 0 &&
          (origin.frozen || (!origin.trained && !origin.derived))) {
        frozen.append(variable).append(", ");
      }
    }
  }
  return "state_dict: {tensors: {" + tensors + "}}\n" +
         (frozen.empty() ? "" : "frozen: [" + frozen + "]\n");
}

} // namespace bh::importer
