#pragma once

#include "common/plain/matrix.hpp"

namespace bh::plain {

/// One head of an attention node, as matrices of tokens by channels. Each is the first of a batch,
/// which goes on through the rows and samples of the node's tensors.
template <class T> struct AttentionHead {
  /// `a` holds the node's dense arrays. The batch starts at `first_matrix`, which counts n and h.
  template <class Arrays>
  AttentionHead(const Node& node, const Arrays& a, std::int64_t head, std::int64_t first_matrix)
      : scale(static_cast<T>(node.number("scale"))), causal(node.number("causal") != 0),
        first_(first_matrix), height_(a.in[0].shape.h) {
    const bool backward = node.op == "attention_backward";
    const std::size_t skipped = backward ? 3 : 0;
    const std::size_t operands = a.in.size() - skipped;
    const auto heads = static_cast<std::int64_t>(node.number("heads"));
    const auto slice = [&](const auto& array, std::int64_t part, std::int64_t parts) {
      const std::int64_t size = array.shape.c / (parts * heads);
      return matrices_of(array)[first_matrix].some_columns((part * heads + head) * size, size);
    };
    const auto of_three = [&](const auto* arrays, std::int64_t part) {
      return operands < 3 ? slice(arrays[0], part, 3) : slice(arrays[part], 0, 1);
    };
    q = of_three(&a.in[skipped], 0);
    k = of_three(&a.in[skipped], 1);
    v = of_three(&a.in[skipped], 2);
    y = slice(backward ? a.in[1] : a.out[0], 0, 1);
    log_sum_exp = slice(backward ? a.in[2] : a.out[1], 0, 1);
    mask_ = operands % 2 == 0 ? a.in.back().data : nullptr;
    if (backward) {
      dy = slice(a.in[0], 0, 1);
      dq = of_three(a.out.data(), 0);
      dk = of_three(a.out.data(), 1);
      dv = of_three(a.out.data(), 2);
    }
  }

  /// The keys that one query sees.
  struct Visible {
    const T* mask;
    std::int64_t end;

    BH_HOST_DEVICE bool operator()(std::int64_t key) const {
      return key < end && (mask == nullptr || mask[key] != 0);
    }
  };

  BH_HOST_DEVICE Visible visible(std::int64_t matrix, std::int64_t query) const {
    return {mask_ == nullptr ? nullptr : mask_ + (first_ + matrix) / height_ * k.rows,
            causal && query < k.rows ? query + 1 : k.rows};
  }

  Matrix<T> q, k, v, y;
  Matrix<T> log_sum_exp; ///< Of one column.
  Matrix<T> dq, dk, dv, dy;
  T scale;
  bool causal;

private:
  const T* mask_ = nullptr;
  std::int64_t first_;
  std::int64_t height_;
};

} // namespace bh::plain
