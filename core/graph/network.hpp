// A graph together with what the host knows about it, and the passes that finish it.
#pragma once

#include "ops/op_def.hpp"
#include "ops/variable.hpp"

namespace bh::host {

/// An input besides the first.
struct Input {
  enum class Type : std::uint8_t { values, tokens, mask };

  std::string name;
  Type type = Type::values;
  std::int64_t vocabulary = 0; ///< Tokens lie below it.
  std::int32_t tensor = -1;
};

struct Network {
  Graph graph;
  std::vector<Variable> variables;
  std::int32_t input = -1;
  std::vector<Input> further_inputs; ///< Those that a layer reads.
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
/// A parameter that several nodes read gets the sum of their gradients.
Network add_backward(Network network, double loss_weight, bool input_too = false);

std::int64_t count_parameters(const Network& network);

} // namespace bh::host
