// A graph together with what the host knows about it, and the passes that finish it.
#pragma once

#include <bench_host/graph.hpp>

namespace bh::host {

enum class Purpose : std::uint8_t { weight, bias, gamma, beta, running_mean, running_variance };

/// Zero-mean random values.
struct Initialiser {
  bool normal = false; ///< Or else uniform.
  double scale = 0;    ///< The deviation, or the bound.
};

/// A parameter or a running statistic: a tensor that the host keeps between steps.
struct Variable {
  std::string layer;
  Purpose purpose = Purpose::weight;
  std::int64_t fan_in = 1;
  Initialiser initialiser = {}; ///< Of a weight or a bias.
  const float* stored =
      nullptr;                ///< In its place: the model file's values, in the order N, C, H, W.
  std::int32_t tensor = -1;   ///< What the graph reads.
  std::int32_t gradient = -1; ///< Set by add_backward.
  bh_dtype gradient_dtype = BH_F32;
  bool has_master = false; ///< The optimizer updates an fp32 master, and `tensor` is its copy.
  bool master_starts_rounded = false;

  bool trainable() const { return purpose < Purpose::running_mean; }
};

struct Network {
  Graph graph;
  std::vector<Variable> variables;
  std::int32_t input = -1;
  std::int32_t output = -1;
  // Set by add_loss:
  std::int32_t loss = -1;
  std::int32_t labels = -1; ///< With `correct`, only for cross entropy.
  std::int32_t correct = -1;
  // Set by add_backward:
  std::int32_t loss_scale = -1;
  std::int32_t input_gradient = -1; ///< Only where it was asked for.

  const Tensor& tensor(std::int32_t index) const { return graph.tensors[index]; }
};

enum class Loss : std::uint8_t { cross_entropy, sum };

/// Appends the mean cross entropy of the output, or the sum of all its elements.
Network add_loss(Network network, Loss loss = Loss::cross_entropy);

struct AmpPolicy {
  int level = 0;           ///< Apex's O0 to O3.
  bh_dtype dtype = BH_F32; ///< Of convolutions: fp32 or fp64 at O0, and a half type above it.
};

/// Gives every tensor the type that `policy` asks for, with casts where producer and consumer
/// differ. Runs before add_backward, which then gives each gradient its tensor's type.
/// Without an update to write half copies of O1's weights, the graph casts them.
Network apply_amp(Network network, const AmpPolicy& policy, bool updated = true);

/// Appends the nodes that compute every parameter's gradient of loss * loss_weight * loss scale.
Network add_backward(Network network, double loss_weight, bool input_too = false);

std::int64_t count_parameters(const Network& network);

/// Multiply-adds of a convolution or linear node, forward or backward; 0 for any other.
std::int64_t count_macs(const Graph& graph, const Node& node);
std::int64_t count_macs(const Graph& graph);

} // namespace bh::host
