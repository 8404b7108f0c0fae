// A graph's nodes on the oracle: exactly, or as a right backend might round them.
#pragma once

#include "verify/oracle.hpp"

#include <set>

namespace bh::host {

/// Half the distance between neighbouring values, relative to them, and the least value.
std::pair<double, double> resolution(bh_dtype dtype);

struct Arithmetic {
  enum class Kind : std::uint8_t {
    exact,
    /// Tensors are rounded to their types, and operands moved as fp32 or TF32 sums would move them.
    rounded,
    /// Gradients get random signs, so nothing cancels, and a result has the size of its terms.
    terms
  };

  Kind kind = Kind::exact;
  int draw = 0; ///< Each rounds another way.
};

class Evaluator {
public:
  /// It borrows `graph`. `flags` are those that the graph is compiled with. `flatness` is the
  /// share of the images' pixels that repeat their neighbour.
  Evaluator(Oracle& oracle, const Graph& graph, std::uint32_t flags, double flatness = 0);

  Oracle& oracle() const { return oracle_; }
  const Graph& graph() const { return graph_; }
  /// The node that writes a tensor, or -1.
  std::int32_t producer_of(std::int32_t tensor) const { return producers_[tensor]; }
  /// The same, but the one before a cast.
  const Node* source_of(std::int32_t tensor) const {
    return source_node(graph_, producers_, tensor);
  }

  /// Runs `nodes` in order on `values`, and leaves there those of their tensors that are `kept`. A
  /// parameter's gradient that `values` holds is added to.
  void evaluate(const std::vector<std::int32_t>& nodes, Arrays& values,
                const std::set<std::int32_t>& kept, Arithmetic arithmetic,
                std::uint64_t cursor) const;

  /// The same for all the nodes.
  Arrays evaluate(Arrays values, const std::set<std::int32_t>& kept, Arithmetic arithmetic,
                  std::uint64_t cursor = 0) const;

  /// The relative error that a tensor may have without any measurement: that of its own last op.
  double least_tolerance(std::int32_t tensor) const;
  /// The part of that which comes from summing in fp32.
  double summing_tolerance(std::int32_t tensor) const;

private:
  bool multiplies_in_tf32(const Node& node) const;
  double drift(const Node& node, const Tensor& result) const;
  double operand_noise(const Node& node, std::size_t position) const;
  Array operand(const Node& node, std::size_t position, const Array& value, Arithmetic arithmetic,
                std::uint64_t key) const;
  std::vector<Array> run(const Node& node, std::vector<Array> operands, Arithmetic arithmetic,
                         std::uint64_t cursor) const;
  Array rounded(const Node& node, std::int32_t tensor, const Array& value, int draw,
                std::uint64_t key) const;

  Oracle& oracle_;
  const Graph& graph_;
  std::vector<std::int32_t> producers_;
  bool tf32_;
  double flatness_;
};

} // namespace bh::host
