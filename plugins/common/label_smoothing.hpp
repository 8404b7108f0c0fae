// Cross entropy against a target that has 1 - amount on the label, and `amount` spread evenly over
// all the classes, as in PyTorch. Both terms are added to those of plain cross entropy.
#pragma once

#include <bench_host/graph.hpp>
#include <bench_host/random.hpp>

namespace bh {

inline double smoothing_of(const Node& node) {
  return node.attributes.contains("smoothing") ? node.number("smoothing") : 0;
}

template <class Real> struct LabelSmoothing {
  Real amount;
  Real classes;

  BH_HOST_DEVICE Real loss_term(Real logit_of_label, Real sum_of_logits) const {
    return amount * (logit_of_label - sum_of_logits / classes);
  }

  BH_HOST_DEVICE Real gradient_term(bool is_label) const {
    return amount * ((is_label ? 1 : 0) - 1 / classes);
  }
};

} // namespace bh
