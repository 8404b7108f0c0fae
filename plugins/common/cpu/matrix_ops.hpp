// matmul and attention, made of a backend's own matrix product.
#pragma once

#include "common/cpu/staging.hpp"
#include "common/plain/matrix.hpp"

namespace bh::cpu {

/// c += a * b, on the calling thread alone. c is row-major.
template <class T>
using AddProduct = void (*)(const plain::Matrix<T>& a, const plain::Matrix<T>& b,
                            const plain::Matrix<T>& c);

inline bool is_matrix_op(const Node& node) {
  return node.op == "matmul" || node.op.starts_with("attention");
}

/// T is float or double.
template <class T>
Kernel matrix_kernel(const Graph& graph, const Node& node, AddProduct<T> add_product);

} // namespace bh::cpu
