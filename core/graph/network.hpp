// A graph together with what the host knows about it, and the passes that finish it.
#pragma once

#include "ops/op_def.hpp"
#include "ops/variable.hpp"

namespace bh::host {

struct Input {
  /// Only the first, and its test views, are images. Tokens and masks are int32, of the kind
  /// BH_PLAIN.
  enum class Type : std::uint8_t { image, values, tokens, mask };

  std::string name;
  Type type = Type::values;
  std::int64_t vocabulary = 0; ///< Tokens and a mask lie below it.
  std::int32_t tensor = -1;
};

struct Network {
  Graph graph;
  std::vector<Variable> variables;
  std::vector<Input> inputs; ///< Those that a layer reads, in the model file's order.
  Tensors outputs;
  std::int32_t input = -1; ///< The first of each.
  std::int32_t output = -1;
  // Set by add_loss:
  Tensors losses;           ///< One for each output. The network's loss is their sum.
  std::int32_t loss = -1;   ///< The first.
  std::int32_t labels = -1; ///< With `correct`, only for cross entropy.
  std::int32_t correct = -1;
  Tensors targets; ///< Only for mean squared error.
  // Set by add_backward:
  std::int32_t loss_scale = -1;
  std::int32_t input_gradient = -1; ///< Only where it was asked for.

  const Tensor& tensor(std::int32_t index) const { return graph.tensors[index]; }
  bool is_output(std::int32_t index) const { return std::ranges::count(outputs, index) != 0; }
  bool takes_images() const { return inputs.at(0).type == Input::Type::image; }
  /// 0 without cross entropy.
  std::int64_t labels_per_sample() const {
    return labels >= 0 ? tensor(labels).shape.h * tensor(labels).shape.w : 0;
  }
  /// Whether `labels` are those that a data set has for its images.
  bool has_image_labels() const { return takes_images() && labels_per_sample() == 1; }
};

/// What each batch fills besides images and their labels: the other inputs, and then the labels or
/// the targets. A data set has a column for each.
Tensors fed_tensors(const Network& network);

enum class Loss : std::uint8_t { cross_entropy, mse, sum };

/// `name` is a scenario's.
Loss loss_named(const std::string& name);

/// Drops the other outputs, and the nodes, variables and further inputs that only they need.
Network keep_first_output(Network network);

/// Appends the mean cross entropy of the first output, which is all that is then kept; or for each
/// output its mean squared error, or the sum of its elements. Only cross entropy has `smoothing`.
Network add_loss(Network network, Loss loss = Loss::cross_entropy, double smoothing = 0);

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
