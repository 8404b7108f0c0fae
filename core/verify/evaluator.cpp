#include "verify/evaluator.hpp"

#include "ops/op_def.hpp"

#include <bench_host/random.hpp>

#include <numbers>
#include <numeric>

namespace bh::host {
namespace {

constexpr double fp32_unit = 0x1p-24;
constexpr double tf32_unit = 0x1p-11;

/// How many terms one element of `result` is the sum of.
double terms_in(const Graph& graph, const Node& node, const Tensor& result) {
  const std::int64_t all = std::max(count_macs(graph, node), graph.input(node, 0).shape.elements());
  return static_cast<double>(all) / static_cast<double>(result.shape.elements());
}

} // namespace

std::pair<double, double> resolution(bh_dtype dtype) {
  return dtype == BH_F16    ? std::pair{0x1p-11, 0x1p-24}
         : dtype == BH_BF16 ? std::pair{0x1p-8, 0x1p-126}
                            : std::pair{fp32_unit, 0x1p-126};
}

Evaluator::Evaluator(Oracle& oracle, const Graph& graph, std::uint32_t flags, double flatness)
    : oracle_(oracle), graph_(graph), producers_(graph.producers()),
      tf32_((flags & BH_ALLOW_TF32) != 0), flatness_(flatness) {}

bool Evaluator::multiplies_in_tf32(const Node& node) const { return tf32_ && is_product(node.op); }

/// Equal terms round the same way each time, so a sum over n pixels can be off by a share of n
/// roundings. Flat parts of an image give such terms, and so does a global pool's gradient.
double Evaluator::drift(const Node& node, const Tensor& result) const {
  constexpr double most = 0.01;
  const bool multiplies = is_product(node.op);
  if (multiplies && result.kind != BH_FILTER) {
    return 0;
  }
  const double terms = node.op == "batch_norm" || node.op == "batch_norm_backward"
                           ? static_cast<double>(graph_.input(node, 0).shape.pixels())
                           : terms_in(graph_, node, result);
  const bool of_gradients = !multiplies && node.phase == BH_BACKWARD && result.kind == BH_CHANNELS;
  return std::min(terms * fp32_unit / 2 * std::max(flatness_, of_gradients ? 0.125 : 0), most);
}

// Winograd's and Fourier's transforms stay below 5e-5, and TF32's 3e-4 does not. Added one by one,
// as some engines do, n terms are off by about sqrt(n) roundings.
double Evaluator::summing_tolerance(std::int32_t tensor) const {
  constexpr double least = 5e-5;
  const Node* node = source_of(tensor);
  const Tensor& result = graph_.tensors[tensor];
  return node == nullptr ? least
                         : std::max({least, drift(*node, result),
                                     2 * std::sqrt(terms_in(graph_, *node, result)) * fp32_unit});
}

double Evaluator::least_tolerance(std::int32_t tensor) const {
  constexpr double roundings = 4;
  if (!is_real(graph_.tensors[tensor].dtype)) {
    return 0;
  }
  double unit = resolution(graph_.tensors[tensor].dtype).first;
  if (const Node* node = source_of(tensor)) {
    const bool is_cast = node != &graph_.nodes[producers_[tensor]];
    unit = std::max({unit, multiplies_in_tf32(*node) ? tf32_unit : 0,
                     is_cast ? resolution(graph_.output(*node, 0).dtype).first : 0});
  }
  return std::max(roundings * unit, summing_tolerance(tensor));
}

/// The bound of the relative change to an operand that does what the node's arithmetic does to its
/// result. Unlike a change to the result, that grows where terms cancel.
double Evaluator::operand_noise(const Node& node, std::size_t position) const {
  const Tensor& tensor = graph_.input(node, position);
  if (has_trait(node, Trait::selects) || !is_real(tensor.dtype)) {
    return 0;
  }
  if (!is_product(node.op)) {
    return tensor.kind == BH_ACTIVATION || position == 0 ? 16 * fp32_unit : 0;
  }
  if (has_trait(node, Trait::rounds_inside)) {
    const double unit =
        tf32_ ? tf32_unit : std::max(resolution(tensor.dtype).first, 64 * fp32_unit);
    return tensor.kind == BH_ACTIVATION ? unit : 0;
  }
  if (position == 2) { // For a product that is rounded before a bias cancels it.
    return std::max(resolution(tensor.dtype).first, 16 * fp32_unit);
  }
  const double terms = terms_in(graph_, node, graph_.output(node, 0));
  return multiplies_in_tf32(node) ? tf32_unit
         : position == 0          ? std::max(64.0, std::sqrt(terms)) * fp32_unit
                                  : 0;
}

Array Evaluator::operand(const Node& node, std::size_t position, const Array& value,
                         Arithmetic arithmetic, std::uint64_t key) const {
  Scaling scaling{.key = random_bits(key, position)};
  if (arithmetic.kind == Arithmetic::Kind::rounded) {
    scaling.noise = operand_noise(node, position);
  } else if (arithmetic.kind == Arithmetic::Kind::terms && position == 0 &&
             node.phase == BH_BACKWARD && !has_trait(node, Trait::selects) &&
             node.layer != "loss") {
    scaling = {0, std::numbers::sqrt3, scaling.key};
  }
  return oracle_.convert(value, BH_F64, scaling);
}

/// The first draw rounds to nearest. The others first move each element, and the tensor as a whole,
/// by so little that a value which the type holds comes back. Tensor cores cut off TF32 operands
/// and their own partial sums, and so shrink every product.
Array Evaluator::rounded(const Node& node, std::int32_t tensor, const Array& value, int draw,
                         std::uint64_t key) const {
  // Batch norm may save its statistics in the type of its parameters.
  const bool saved = node.op == "batch_norm" && tensor != node.outputs[0] && draw % 2 == 1;
  const bh_dtype dtype = (saved ? graph_.input(node, 1) : graph_.tensors[tensor]).dtype;
  const double dither = draw > 0 && is_real(dtype) ? resolution(dtype).first / 2 : 0;
  Scaling scaling{1 + dither / 4 * random_signed(~key, 0), dither * 3 / 4, key};
  if (draw > 1 && is_real(dtype) && !has_trait(node, Trait::selects)) {
    scaling.noise += drift(node, graph_.tensors[tensor]) / 4;
  }
  if (is_product(node.op) && (tf32_ || is_half(dtype)) && draw % 2 == 0) {
    const double cut_sums = terms_in(graph_, node, graph_.tensors[tensor]) * fp32_unit / 32;
    scaling.gain -= (tf32_ ? tf32_unit : 0) + std::min(cut_sums, 0x1p-10);
  }
  return oracle_.convert(value, dtype, scaling);
}

/// Every other draw rounds a product before it adds the bias, as cuDNN's users do. The second
/// rounding is then the same for all values of one exponent, and does not average out.
std::vector<Array> Evaluator::run(const Node& node, std::vector<Array> operands,
                                  Arithmetic arithmetic, std::uint64_t cursor) const {
  const std::vector<Shape> shapes =
      to_vector(node.outputs, [&](std::int32_t tensor) { return graph_.tensors[tensor].shape; });
  const bh_dtype dtype = graph_.output(node, 0).dtype;
  if (arithmetic.kind != Arithmetic::Kind::rounded || arithmetic.draw % 2 == 0 || !is_half(dtype) ||
      !applies_filter(graph_, node) || operands.size() < 3) {
    return oracle_.run(node, operands, shapes, cursor);
  }
  const Array product =
      oracle_.convert(oracle_.run(node, {operands[0], operands[1]}, shapes, cursor)[0], dtype);
  const Array sum = oracle_.convert(product, BH_F64);
  oracle_.add(sum, operands[2]);
  return {sum};
}

void Evaluator::evaluate(const std::vector<std::int32_t>& nodes, Arrays& values,
                         const std::set<std::int32_t>& kept, Arithmetic arithmetic,
                         std::uint64_t cursor) const {
  std::map<std::int32_t, std::int32_t> last_readers;
  for (const std::int32_t index : nodes) {
    for (const std::int32_t tensor : graph_.nodes[index].inputs) {
      last_readers[tensor] = index;
    }
  }
  for (const std::int32_t index : nodes) {
    const Node& node = graph_.nodes[index];
    const std::uint64_t key = random_bits(random_bits(cursor, arithmetic.draw), index);
    std::vector<Array> operands;
    operands.reserve(node.inputs.size());
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      operands.push_back(operand(node, i, values.at(node.inputs[i]), arithmetic, key));
    }
    for (const std::int32_t tensor : node.inputs) {
      if (last_readers[tensor] == index && !kept.contains(tensor)) {
        values.erase(tensor);
      }
    }
    std::vector<Array> results = run(node, std::move(operands), arithmetic, cursor);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::int32_t tensor = node.outputs[i];
      const auto reader = last_readers.find(tensor);
      const bool waits = reader != last_readers.end() && !kept.contains(tensor) &&
                         graph_.nodes[reader->second].phase != node.phase;
      if (graph_.tensors[tensor].role == BH_GRADIENT && values.contains(tensor)) {
        oracle_.add(results[i], values[tensor]);
      }
      if (arithmetic.kind == Arithmetic::Kind::rounded) {
        results[i] = rounded(node, tensor, results[i], arithmetic.draw, random_bits(~key, i));
      } else if (waits && bh_dtype_bytes(graph_.tensors[tensor].dtype) < 4) {
        results[i] = oracle_.convert(results[i], BH_F32); // Exact enough, in half the memory.
      }
      values[tensor] = std::move(results[i]);
    }
  }
}

Arrays Evaluator::evaluate(Arrays values, const std::set<std::int32_t>& kept, Arithmetic arithmetic,
                           std::uint64_t cursor) const {
  std::vector<std::int32_t> nodes(graph_.nodes.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  evaluate(nodes, values, kept, arithmetic, cursor);
  return values;
}

} // namespace bh::host
