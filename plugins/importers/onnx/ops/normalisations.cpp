// Norms and softmax. A scale and a bias are layers of their own at first, and join the norm once it
// is known that nothing else reads it.
#include "importers/onnx/ops/rules.hpp"
#include "importers/onnx/tensors/arithmetic.hpp"
#include "importers/onnx/tensors/indexing.hpp"

#include <algorithm>

namespace bh::importer {
namespace {

double epsilon_of(Call& call) {
  const double eps = call.real("epsilon", 1e-5F);
  require(eps >= 0 && eps <= 1, "with an epsilon that is out of range");
  return std::max(eps, 1e-30);
}

/// By the inputs 1 and 2, where they are given. `trailing` dimensions follow theirs.
Activation scaled_and_shifted(const Call& call, Activation y, std::size_t trailing) {
  for (const std::size_t i : {1, 2}) {
    if (call.has(i)) {
      const Sizes dims = followed_by(call.dims(i), Sizes(trailing, 1));
      y = combined(i == 1 ? "multiply" : "add", y, reshaped(call.parameter(i), dims));
    }
  }
  return y;
}

/// Training always uses the batch's statistics, as PyTorch does after train().
Value batch_norm(Call& call) {
  const bool asks_for_batch = call.opset() < 7    ? call.whole("is_test", 0) == 0
                              : call.opset() < 14 ? call.node.outputs.size() > 1
                                                  : call.whole("training_mode", 0) != 0;
  require(call.graph.training || !asks_for_batch, "with training_mode, outside training");
  require(call.whole("spatial", 1) == 1, "with spatial 0");
  const double momentum = 1 - call.real("momentum", 0.9F);
  require(momentum >= 0 && momentum <= 1, "with a momentum that is out of range");
  const Activation x = with_channels(call.activation(), 1);
  std::map<std::string, Constant> values;
  for (const char* part : {"weight", "bias", "running_mean", "running_var"}) {
    const Constant given = call.weights(values.size() + 1, 1);
    require(given.count() == x.view.extent[0], "whose weights do not fit its input");
    values.emplace(part, given);
  }
  return x.then("batch_norm", {x.index}, x.view,
                {{"eps", epsilon_of(call)}, {"momentum", momentum}}, values);
}

/// LayerNormalization and RMSNormalization.
Value norm_of_last_dims(Call& call) {
  const Activation x = call.activation();
  const Dims dims = dim_range(place_of(call.whole("axis", -1), x.rank()), x.rank());
  const double eps = epsilon_of(call);
  const bool centres = call.node.op == "LayerNormalization";
  if (centres && call.node.outputs.size() > 1) {
    const Activation mean = reduced(x, dims, Reduction::mean);
    const Activation variance =
        reduced(power(combined("subtract", x, mean), 2), dims, Reduction::mean);
    call.further_outputs = {mean, power(affine(variance, 1, eps), -0.5)};
  }
  return scaled_and_shifted(
      call,
      over_dims(x, dims, centres ? "layer_norm" : "rms_norm", {{"eps", eps}, {"affine", false}}),
      0);
}

/// Normalises each sample's elements that share a place along the dimension 1.
Activation normalised_groups(Activation x, double eps) {
  require(x.rank() >= 2, "on anything but a batch");
  if (has_stored(x.view.factors[0])) {
    return over_dims(x, dim_range(2, x.rank()), "layer_norm", {{"eps", eps}, {"affine", false}});
  }
  for (const std::size_t dim : dim_range(1, x.rank())) {
    x.view.require_within_sample(dim);
  }
  // PyTorch exports group norm as a Reshape to [N, groups, -1], behind which the image lies as it
  // was.
  const std::int64_t groups = x.dims()[1];
  const std::int64_t group_size = count_of(sizes_of(x.view.extent)) / groups;
  if (x.view.extent[0] % groups != 0 || has_repeat(x.view.flattened()) ||
      merged(x.view.factors[1]) != factors_of(groups, group_size)) {
    x = placed(x, around(1, dim_range(1, x.rank())));
  }
  return x.then("group_norm", {{"groups", groups}, {"eps", eps}, {"affine", false}});
}

Value instance_norm(Call& call) {
  const Activation y = normalised_groups(call.activation(), epsilon_of(call));
  return scaled_and_shifted(call, y, y.rank() - 2);
}

/// Before opset 21, the scale and the bias had a value for each group.
Value group_norm(Call& call) {
  const Sizes dims = call.dims();
  const std::int64_t groups = call.whole("num_groups", 0);
  require(groups > 0 && dims.at(1) % groups == 0, "whose groups do not divide its channels");
  const Activation y = normalised_groups(
      reshaped(call.activation(), {dims[0], groups, count_of(dims) / dims[0] / groups}),
      epsilon_of(call));
  return call.dims(1) == Sizes{dims[1]}
             ? scaled_and_shifted(call, reshaped(y, dims), dims.size() - 2)
             : reshaped(scaled_and_shifted(call, y, 1), dims);
}

/// Before opset 13, it ran over the axis and all after it.
Value softmax(Call& call) {
  const Activation x = call.activation();
  const std::size_t axis = place_of(call.whole("axis", call.opset() < 13 ? 1 : -1), x.rank());
  return over_dims(x, dim_range(axis, call.opset() < 13 ? x.rank() : axis + 1),
                   call.node.op == "Softmax" ? "softmax" : "log_softmax");
}

Value local_response_norm(Call& call) {
  const Activation x = with_channels(call.activation(), 1);
  const std::int64_t size = call.whole("size", 0);
  require(size > 0 && size <= 64, "with a size that is out of range");
  const Activation squares = padded(power(x, 2), 1, (size - 1) / 2, size / 2);
  Activation sum = sliced(squares, 1, 0, x.dims()[1]);
  for (std::int64_t i = 1; i < size; ++i) {
    sum = combined("add", sum, sliced(squares, 1, i, x.dims()[1]));
  }
  sum = affine(sum, call.real("alpha", 1e-4F) / static_cast<double>(size), call.real("bias", 1));
  return combined("multiply", x, power(sum, -call.real("beta", 0.75)));
}

} // namespace

Rules normalisation_rules() {
  return {{"BatchNormalization", {batch_norm}},
          {"LayerNormalization", {norm_of_last_dims}},
          {"RMSNormalization", {norm_of_last_dims}},
          {"InstanceNormalization", {instance_norm}},
          {"GroupNormalization", {group_norm}},
          {"LRN", {local_response_norm}},
          {"Softmax", {softmax}},
          {"LogSoftmax", {softmax}}};
}

} // namespace bh::importer
