#pragma once

#include <bench_host/graph.hpp>

namespace bh::host {

enum class Purpose : std::uint8_t {
  weight,
  bias,
  gamma,
  beta,
  operand, ///< Any other parameter, such as a class token or a channel scale.
  running_mean,
  running_variance,
  constant
};

struct Initialiser {
  enum class Kind : std::uint8_t {
    constant,
    uniform,
    normal,
    dirac,    ///< Uniform, but the first filters each pass one channel on.
    unit_std, ///< Uniform, divided by its own deviation.
    whitening ///< Uniform, until training sets it from the data.
  };

  Kind kind = Kind::constant;
  double scale = 0; ///< The value, the bound or the deviation. Random values have a mean of 0.
};

/// A parameter, a running statistic or a constant: a tensor that the host keeps between steps.
struct Variable {
  std::string layer;
  Purpose purpose = Purpose::weight;
  std::int64_t fan_in = 1;
  Initialiser initialiser = {};
  const float* stored = nullptr; ///< The model file's own values, if any, in the order N, C, H, W.
  std::int32_t tensor = -1;      ///< What the graph reads.
  std::int32_t gradient = -1;    ///< Set by add_backward.
  bh_dtype gradient_dtype = BH_F32;
  bool has_master = false; ///< The optimizer updates an fp32 master, and `tensor` is its copy.
  bool master_starts_rounded = false;
  bool frozen = false;   ///< A parameter that keeps its initial values.
  std::string kind = {}; ///< Its layer's, as a model file names it.

  bool is_weight_or_bias() const { return purpose == Purpose::weight || purpose == Purpose::bias; }
  bool is_statistic() const {
    return purpose == Purpose::running_mean || purpose == Purpose::running_variance;
  }
  bool trainable() const { return !frozen && !is_statistic() && purpose != Purpose::constant; }
};

} // namespace bh::host
