// An ONNX file as plain structs.
#pragma once

#include "importers/onnx/tensors/constant.hpp"

#include <filesystem>
#include <list>
#include <map>
#include <optional>

namespace bh::importer {

using Names = std::vector<std::string>;

struct Node;

struct Graph {
  std::vector<Node> nodes;
  Names inputs; ///< Only of a subgraph.
  Names outputs;
};

/// One of its members is set. A single number is a list of one.
struct Attribute {
  Sizes integers = {};
  std::vector<double> reals = {};
  std::string text = {};
  std::optional<Constant> tensor = {};
  std::list<Graph> graphs = {}; ///< A vector would need Node to be complete here.
};

struct Node {
  std::string op; ///< With its domain in front, unless that is ONNX's own.
  std::string name;
  Names inputs; ///< One that is left out has an empty name.
  Names outputs;
  std::map<std::string, Attribute> attributes;
};

struct DeclaredInput {
  std::string name;
  std::optional<Type> type; ///< Nothing unless it is a tensor of a type that is known.
  bool has_shape = false;
  Sizes dims = {};    ///< 0 where a size is open.
  Names symbols = {}; ///< The names of open sizes.
};

struct File {
  Graph graph;
  std::vector<DeclaredInput> inputs;
  /// Initializers and the results of Constant nodes of the outermost graph.
  std::map<std::string, Constant> constants;
  std::map<std::string, std::string> unreadable; ///< Others, with the reason.
  Names bfloat16_outputs;
  std::int64_t opset = 0;
  bool from_pytorch = false;
  bool from_module = false; ///< The host's export_module.py wrote it.
};

/// For a TensorProto.DataType.
std::optional<Type> type_of(std::int64_t data_type);

/// External data must lie in the file's folder or below it. Throws Error if the file is damaged.
File read_file(const std::filesystem::path& path);

} // namespace bh::importer
