// A graph as C++ values.
#pragma once

#include <bench_host/descriptors.hpp>
#include <bench_host/numeric.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <vector>

namespace bh {

struct Shape {
  std::int64_t n = 1;
  std::int64_t c = 1;
  std::int64_t h = 1;
  std::int64_t w = 1;

  std::int64_t pixels() const { return n * h * w; }
  std::int64_t elements() const { return pixels() * c; }
  bool operator==(const Shape&) const = default;
};

inline std::string to_string(const Shape& shape) {
  return std::to_string(shape.n) + "x" + std::to_string(shape.c) + "x" + std::to_string(shape.h) +
         "x" + std::to_string(shape.w);
}

/// Dense, with channels innermost.
inline bh_layout channels_last(const Shape& shape) {
  return {{shape.h * shape.w * shape.c, 1, shape.w * shape.c, shape.c}, shape.elements()};
}

inline bool same_layout(const bh_layout& a, const bh_layout& b) {
  return a.extent == b.extent && std::equal(a.strides, a.strides + 4, b.strides);
}

struct Tensor {
  std::string name;
  Shape shape;
  bh_dtype dtype = BH_F32;
  std::int32_t kind = BH_ACTIVATION;
  std::int32_t role = BH_INTERNAL;
  bh_layout layout{};
  void* spare = nullptr; ///< See bh_tensor.

  std::uint64_t bytes() const { return layout.extent * bh_dtype_bytes(dtype); }
};

inline bh_view view_of(const Tensor& tensor, void* data) {
  const Shape& shape = tensor.shape;
  const std::int64_t* strides = tensor.layout.strides;
  return {data,
          tensor.dtype,
          {shape.n, shape.c, shape.h, shape.w},
          {strides[0], strides[1], strides[2], strides[3]}};
}

/// A height and a width.
struct Pair {
  std::int64_t h = 0;
  std::int64_t w = 0;
};

using Attributes = std::map<std::string, std::vector<double>>;

struct Node {
  std::string layer;
  std::string op;
  std::vector<std::int32_t> inputs;
  std::vector<std::int32_t> outputs;
  Attributes attributes = {};
  std::int32_t phase = BH_FORWARD;

  double number(const std::string& name) const { return attributes.at(name).at(0); }

  Pair pair(const std::string& name) const {
    const std::vector<double>& values = attributes.at(name);
    return {static_cast<std::int64_t>(values.at(0)), static_cast<std::int64_t>(values.at(1))};
  }

  [[noreturn]] void refuse(const std::string& because) const {
    throw Unsupported("cannot run " + layer + " (" + op + "): " + because);
  }

  void refuse_attributes_beyond(const std::vector<std::string>& known) const {
    for (const auto& attribute : attributes) {
      if (std::ranges::find(known, attribute.first) == known.end()) {
        refuse("the attribute \"" + attribute.first + "\" is not supported");
      }
    }
  }
};

struct Graph {
  std::vector<Tensor> tensors;
  std::vector<Node> nodes;

  const Tensor& input(const Node& node, std::size_t i) const { return tensors[node.inputs.at(i)]; }
  const Tensor& output(const Node& node, std::size_t i) const {
    return tensors[node.outputs.at(i)];
  }

  std::int32_t add(Tensor tensor) {
    tensors.push_back(std::move(tensor));
    return static_cast<std::int32_t>(tensors.size() - 1);
  }

  /// For each tensor, the node that writes it, or -1.
  std::vector<std::int32_t> producers() const {
    std::vector<std::int32_t> found(tensors.size(), -1);
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      for (const std::int32_t tensor : nodes[i].outputs) {
        found[tensor] = static_cast<std::int32_t>(i);
      }
    }
    return found;
  }

  /// For each tensor, the nodes that read it, in order; twice if they read it twice.
  std::vector<std::vector<std::int32_t>> consumers() const {
    std::vector<std::vector<std::int32_t>> found(tensors.size());
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      for (const std::int32_t tensor : nodes[i].inputs) {
        found[tensor].push_back(static_cast<std::int32_t>(i));
      }
    }
    return found;
  }
};

inline Tensor read_tensor(const bh_tensor& raw) {
  return {raw.name,  {raw.dims[0], raw.dims[1], raw.dims[2], raw.dims[3]},
          raw.dtype, raw.kind,
          raw.role,  raw.layout,
          raw.spare};
}

inline Graph read_graph(const bh_graph* source) {
  const bh_graph raw = read_descriptor(source);
  Graph graph;
  for (const bh_tensor& tensor : read_descriptors(raw.tensors, raw.tensor_count)) {
    graph.add(read_tensor(tensor));
  }
  for (const bh_node& node : read_descriptors(raw.nodes, raw.node_count)) {
    Attributes attributes;
    for (std::uint64_t i = 0; i < node.attribute_count; ++i) {
      const bh_attribute& attribute = node.attributes[i];
      attributes[attribute.name].assign(attribute.values, attribute.values + attribute.count);
    }
    graph.nodes.push_back({node.layer,
                           node.op,
                           {node.inputs, node.inputs + node.input_count},
                           {node.outputs, node.outputs + node.output_count},
                           std::move(attributes),
                           node.phase});
  }
  return graph;
}

} // namespace bh
