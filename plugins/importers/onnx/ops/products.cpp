// MatMul, Gemm and Einsum.
#include "importers/onnx/ops/rules.hpp"
#include "importers/onnx/tensors/arithmetic.hpp"

#include <algorithm>

namespace bh::importer {
namespace {

template <class Tensor> Tensor matrix_transposed(const Tensor& x, bool wanted = true) {
  Dims order = dim_range(0, x.dims().size());
  if (wanted) {
    std::swap(order.at(order.size() - 2), order.back());
  }
  return transposed(x, order);
}

/// An operand of a product, after whatever the op does to it first.
struct Operand {
  /// `change` takes constants and activations alike.
  Operand(const Call& call, std::size_t i, const auto& change) {
    const Value& value = call.input(i);
    if (value.constant && value.type() == Type::real) {
      known = change(*value.constant);
    }
    computed = change(call.activation(i));
  }

  bool is_matrix() const { return known && known->sizes.size() == 2; }

  std::optional<Constant> known;
  Activation computed;
};

Activation product(const Operand& a, const Operand& b) {
  if (b.is_matrix()) {
    return linear(a.computed, matrix_transposed(*b.known));
  }
  if (a.is_matrix()) {
    return matrix_transposed(linear(matrix_transposed(b.computed), *a.known));
  }
  return matmul(a.computed, b.computed);
}

/// A vector counts as a row on the left and as a column on the right, and that dimension goes
/// again.
template <class Tensor> Tensor as_matrix(const Tensor& x, bool left) {
  const Sizes& dims = x.dims();
  require(!dims.empty(), "of a single number");
  return dims.size() > 1 ? x : reshaped(x, left ? Sizes{1, dims[0]} : Sizes{dims[0], 1});
}

template <class Tensor> Tensor without_vector_dims(const Call& call, const Tensor& y) {
  Sizes dims = y.dims();
  if (call.dims(0).size() == 1) {
    dims.erase(dims.end() - 2);
  }
  if (call.dims(1).size() == 1) {
    dims.pop_back();
  }
  return reshaped(y, dims);
}

Value matrix_product(Call& call) {
  return without_vector_dims(call,
                             product({call, 0, [](const auto& x) { return as_matrix(x, true); }},
                                     {call, 1, [](const auto& x) { return as_matrix(x, false); }}));
}

Value fold_matrix_product(Call& call) {
  return without_vector_dims(
      call, matmul(as_matrix(call.constant(0), true), as_matrix(call.constant(1), false)));
}

Value gemm(Call& call) {
  call.ignore({"broadcast"});
  require(call.dims(0).size() == 2 && call.dims(1).size() == 2, "on anything but matrices");
  const auto operand = [&](std::size_t i, const char* name) {
    const bool wanted = call.whole(name, 0) != 0;
    return Operand(call, i, [&](const auto& x) { return matrix_transposed(x, wanted); });
  };
  const Activation y =
      affine(product(operand(0, "transA"), operand(1, "transB")), call.real("alpha", 1), 0);
  const double beta = call.real("beta", 1);
  return call.has(2) && beta != 0 ? combined("add", y, affine(call.parameter(2), beta, 0)) : y;
}

/// An Einsum of two operands, as a product of stacks of matrices.
struct Contraction {
  explicit Contraction(Call& call) {
    std::string equation = call.text("equation", "");
    std::erase(equation, ' ');
    const std::size_t comma = equation.find(',');
    const std::size_t arrow = equation.find("->");
    require(call.input_count() == 2 && comma < arrow && arrow != std::string::npos,
            "without two operands and an explicit result");
    terms = {equation.substr(0, comma), equation.substr(comma + 1, arrow - comma - 1),
             equation.substr(arrow + 2)};
    spell_out_ellipses(call);
    const std::string labels = terms[0] + terms[1] + terms[2];
    for (std::size_t i = 0; i < labels.size(); ++i) {
      if (labels.find(labels[i]) == i) {
        classify(labels[i]);
      }
    }
    for (const std::size_t i : {0, 1}) {
      require(terms[i].size() == call.dims(i).size(), "whose equation does not fit its inputs");
      for (std::size_t dim = 0; dim < terms[i].size(); ++dim) {
        const std::int64_t size = call.dims(i)[dim];
        require(sizes.emplace(terms[i][dim], size).first->second == size, "that broadcasts");
      }
    }
  }

  /// Digits stand for the dimensions of an ellipsis.
  void spell_out_ellipses(const Call& call) {
    std::size_t most = 0;
    for (std::size_t i = 0; i < 3; ++i) {
      if (const std::size_t at = terms[i].find("..."); at != std::string::npos) {
        const std::size_t count = i < 2 ? call.dims(i).size() + 3 - terms[i].size() : most;
        require(count <= 10, "whose equation does not fit its inputs");
        most = std::max(most, count);
        terms[i].replace(at, 3, std::string("0123456789").substr(10 - count));
      }
    }
  }

  void classify(char label) {
    const auto left = std::ranges::count(terms[0], label);
    const auto right = std::ranges::count(terms[1], label);
    const auto kept = std::ranges::count(terms[2], label);
    require(std::max({left, right, kept}) == 1 && left + right + kept > 1,
            "with a diagonal, or a sum within one operand");
    (kept == 0 ? inner : right == 0 ? rows : left == 0 ? columns : lead) += label;
  }

  Sizes sizes_for(const std::string& labels) const {
    Sizes all;
    std::ranges::transform(labels, std::back_inserter(all),
                           [&](char one) { return sizes.at(one); });
    return all;
  }

  static Dims order_of(const std::string& wanted, const std::string& labels) {
    Dims order;
    std::ranges::transform(wanted, std::back_inserter(order),
                           [&](char label) { return labels.find(label); });
    return order;
  }

  template <class Tensor> Tensor operand(const Tensor& x, std::size_t i) const {
    const std::string& first = i == 0 ? rows : inner;
    const std::string& second = i == 0 ? inner : columns;
    return reshaped(
        transposed(x, order_of(lead + first + second, terms[i])),
        followed_by(sizes_for(lead), {count_of(sizes_for(first)), count_of(sizes_for(second))}));
  }

  template <class Tensor> Tensor result(const Tensor& y) const {
    const std::string labels = lead + rows + columns;
    return transposed(reshaped(y, sizes_for(labels)), order_of(terms[2], labels));
  }

  std::array<std::string, 3> terms;
  std::map<char, std::int64_t> sizes;
  std::string lead;
  std::string rows;
  std::string inner;
  std::string columns;
};

Value einsum(Call& call) {
  const Contraction plan(call);
  return plan.result(product({call, 0, [&](const auto& x) { return plan.operand(x, 0); }},
                             {call, 1, [&](const auto& x) { return plan.operand(x, 1); }}));
}

Value fold_einsum(Call& call) {
  const Contraction plan(call);
  return plan.result(matmul(plan.operand(call.constant(0), 0), plan.operand(call.constant(1), 1)));
}

} // namespace

Rules product_rules() {
  return {{"MatMul", {matrix_product, fold_matrix_product}},
          {"Gemm", {gemm}},
          {"Einsum", {einsum, fold_einsum}}};
}

} // namespace bh::importer
