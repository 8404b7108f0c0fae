// All that the host knows about an op. tools/op_tables.cpp makes the model schema, the tables in
// the docs and the conformance model from these definitions.
#pragma once

#include "base/value.hpp"

#include <bench_host/graph.hpp>

#include <optional>

namespace bh::host {

using Tensors = std::vector<std::int32_t>;

/// An argument of a layer in a model file.
struct Argument {
  /// A `pair` is one size or [height, width], a `shape` is [channels, height, width], and `sizes`
  /// is a list of any length.
  enum class Type : std::uint8_t {
    size,
    pair,
    shape,
    sizes,
    flag,
    real,
    choice,
    initialiser,
    names
  };

  std::string name;
  Type type = Type::size;
  std::optional<double> fallback = {}; ///< For a choice, its index.
  double least = 1;
  double most = 1 << 24;
  Names choices = {};
  std::string same_as = {}; ///< Another argument, which serves as the fallback.
  bool optional = false;    ///< It may be left out, though it has no fallback.

  bool required() const { return !fallback && same_as.empty() && !optional; }
};

enum Trait : std::uint8_t {
  selects = 1,   ///< Its results are copies of its operands' elements or constants: no rounding.
  minor = 2,     ///< Backends fuse it into others, so it never gives a launch group its name.
  rectifies = 4, ///< It takes about half of its input's power, which He's initialisation restores.
  passes_offset = 8,   ///< A constant added to a channel of its input is added to its output.
  draws_mask = 16,     ///< Its result depends on its `seed` and on the sample's number.
  needs_positive = 32, ///< Its last input must be above 0.
  rounds_inside = 64,  ///< Backends round intermediate values to its operands' type.
  flat_when_off = 128  ///< It is an activation that is constant below its first kink.
};

/// A kind of node that backends get.
struct NodeType {
  std::string op;
  std::string inputs; ///< In the words of the docs, like the outputs.
  std::string outputs;
  Names attributes = {};
  unsigned traits = 0;
  /// Multiply-adds. Only products have them: the ops that run on tensor cores.
  std::int64_t (*macs)(const Graph&, const Node&) = nullptr;
};

/// Apex's lists: which type an op runs in.
enum class AmpClass : std::uint8_t {
  promote, ///< That of its inputs, or fp32 where they differ.
  half,
  fp32_at_o1,
  fp32
};

/// Where an activation's slope jumps.
struct Kinks {
  double first = 0;
  double second = HUGE_VAL;
};

/// The backward pass, as one node's gradient function sees it.
class Backward {
public:
  virtual ~Backward() = default;

  virtual const Shape& shape(std::int32_t tensor) const = 0;
  /// The batch's share of its update.
  virtual double loss_weight() const = 0;
  /// Adds a node whose outputs are terms of the gradients of `targets`, unless none is needed.
  virtual void emit(const std::string& op, Tensors inputs, const Tensors& targets,
                    Attributes attributes = {}) = 0;
  /// Adds a node whose result, of the same shape and type as `like`, is needed for the gradients of
  /// `targets`. If none of those is needed, it adds nothing and returns -1.
  virtual std::int32_t compute(const std::string& op, Tensors inputs, std::int32_t like,
                               const Tensors& targets, Attributes attributes = {}) = 0;
  /// Makes an existing tensor a term of the gradient of `target`.
  virtual void pass(std::int32_t term, std::int32_t target) = 0;
};

class Layer;

inline constexpr std::size_t any_number = 1 << 20;

struct OpDef {
  std::string name;
  std::string about = {}; ///< For the docs' table of layers.
  std::vector<Argument> arguments = {};
  std::size_t least_inputs = 1;
  std::size_t most_inputs = 1;
  bool takes_indices = false; ///< Tokens or a mask may be among its inputs.
  /// Adds the layer's variables and nodes, and returns its result. Null if models cannot name it.
  std::int32_t (*build)(Layer&) = nullptr;
  /// `dy` is the gradient of the node's first output. For a loss it is the loss scale.
  void (*gradient)(Backward&, const Node&, std::int32_t dy) = nullptr;
  /// Those that it and its gradient introduce. None if it is built from other ops.
  std::vector<NodeType> nodes = {};
  AmpClass amp = AmpClass::promote;
  bool fp32_variables = false; ///< They stay in fp32 below O3.
  Kinks (*kinks)(const Node&) = nullptr;
  /// Test cases: lists of layers in YAML's flow style, on an input of 13x11 pixels.
  Names samples = {};
};

const std::vector<OpDef>& op_defs();
/// Null unless model files can name it.
const OpDef* find_layer(const std::string& name);
/// Both for a forward or a backward node. They throw Error for an op that has no definition.
const OpDef& def_of(const Node& node);
bool has_trait(const Node& node, Trait trait);

/// Both are false for an unknown name, as a results file may hold.
bool is_small_op(const std::string& op);
bool is_product(const std::string& op);

/// Whether it is a convolution or a linear layer, whose inputs are x, a filter and perhaps a bias.
bool applies_filter(const Graph& graph, const Node& node);

/// Multiply-adds of a product, forward or backward; 0 for any other node.
std::int64_t count_macs(const Graph& graph, const Node& node);
std::int64_t count_macs(const Graph& graph);

} // namespace bh::host
