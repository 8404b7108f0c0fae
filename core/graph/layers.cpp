#include "graph/layers.hpp"

#include <fmt/format.h>

#include <numeric>

namespace bh::host {
namespace {

constexpr std::int64_t most_size = 1 << 24;
constexpr double most_elements = 0x1p36;
constexpr double largest_bound = 3e38; // fp32 holds it.

[[noreturn]] void fail(const LayerCall& call, const std::string& message) {
  call.arguments.key_location.fail(call.name + ": " + message);
}

const Value& required(const LayerCall& call, const std::string& name) {
  const Value* value = call.arguments.find(name);
  if (value == nullptr) {
    fail(call, fmt::format("\"{}\" is missing.", name));
  }
  return *value;
}

std::int64_t size_of(const LayerCall& call, const Value& value, std::int64_t least) {
  const std::int64_t size = evaluate(value, call.scope);
  if (size < least || size > most_size) {
    value.fail(fmt::format("{} in {} is outside {} to {}.", size, call.name, least, most_size));
  }
  return size;
}

Pair pair_of(const LayerCall& call, const Value& value, std::int64_t least) {
  const std::vector<Value> items = value.as_list();
  if (items.empty() || items.size() > 2) {
    value.fail("expected one number, or [height, width].");
  }
  return {size_of(call, items.front(), least), size_of(call, items.back(), least)};
}

Pair pair_or(const LayerCall& call, const std::string& name, std::int64_t least, Pair fallback) {
  const Value* value = call.arguments.find(name);
  return value != nullptr ? pair_of(call, *value, least) : fallback;
}

std::vector<double> attribute(Pair pair) {
  return {static_cast<double>(pair.h), static_cast<double>(pair.w)};
}

std::int32_t add_tensor(Network& network, const LayerCall& call, Tensor tensor) {
  const Shape& s = tensor.shape;
  if (1.0 * static_cast<double>(s.n * s.c) * static_cast<double>(s.h * s.w) > most_elements) {
    fail(call, fmt::format("a tensor of {} has more than 2^36 elements.", to_string(s)));
  }
  tensor.name = call.name + tensor.name;
  return network.graph.add(std::move(tensor));
}

std::int32_t add_variable(Network& network, const LayerCall& call, Purpose purpose,
                          const Shape& shape, std::int64_t fan_in = 1) {
  constexpr const char* suffixes[] = {".weight", ".bias",         ".weight",
                                      ".bias",   ".running_mean", ".running_var"};
  Variable variable{.layer = call.name, .purpose = purpose, .fan_in = fan_in};
  variable.tensor = add_tensor(network, call,
                               {suffixes[static_cast<int>(purpose)], shape, BH_F32,
                                purpose == Purpose::weight ? BH_FILTER : BH_CHANNELS,
                                variable.trainable() || !call.training ? BH_INPUT : BH_STATE});
  network.variables.push_back(variable);
  return variable.tensor;
}

/// Appends a node with one result.
std::int32_t add_node(Network& network, const LayerCall& call, const std::string& op,
                      std::vector<std::int32_t> inputs, const Shape& shape,
                      Attributes attributes = {}) {
  const std::int32_t result = add_tensor(network, call, {"", shape});
  network.graph.nodes.push_back(
      {call.name, op, std::move(inputs), {result}, std::move(attributes)});
  return result;
}

Shape input_shape(const Network& network, const LayerCall& call) {
  return network.tensor(call.inputs[0]).shape;
}

Shape slide(const LayerCall& call, Shape shape, Pair span, Pair stride, Pair pad) {
  if (span.h > shape.h + 2 * pad.h || span.w > shape.w + 2 * pad.w) {
    fail(call, fmt::format("a window of {}x{} does not fit an input of {}x{}. Use a larger input.",
                           span.h, span.w, shape.h, shape.w));
  }
  shape.h = (shape.h + 2 * pad.h - span.h) / stride.h + 1;
  shape.w = (shape.w + 2 * pad.w - span.w) / stride.w + 1;
  return shape;
}

/// The input, a new filter of `filter` and, if the call wants one, a new bias.
std::vector<std::int32_t> product_inputs(Network& network, const LayerCall& call,
                                         const Shape& filter, bool bias_by_default) {
  const std::int64_t fan_in = filter.c * filter.h * filter.w;
  std::vector inputs{call.inputs[0], add_variable(network, call, Purpose::weight, filter, fan_in)};
  const Value* bias = call.arguments.find("bias");
  if (bias != nullptr ? evaluate(*bias, call.scope) != 0 : bias_by_default) {
    inputs.push_back(add_variable(network, call, Purpose::bias, {1, filter.n}, fan_in));
  }
  return inputs;
}

std::int32_t conv(Network& network, const LayerCall& call) {
  const Shape x = input_shape(network, call);
  const Pair kernel = pair_of(call, required(call, "kernel"), 1);
  const Pair stride = pair_or(call, "stride", 1, {1, 1});
  const Pair pad = pair_or(call, "pad", 0, {0, 0});
  const Pair dilation = pair_or(call, "dilation", 1, {1, 1});
  const Pair span{(kernel.h - 1) * dilation.h + 1, (kernel.w - 1) * dilation.w + 1};
  Shape y = slide(call, x, span, stride, pad);
  y.c = size_of(call, required(call, "out"), 1);
  Attributes attributes{
      {"stride", attribute(stride)}, {"pad", attribute(pad)}, {"dilation", attribute(dilation)}};
  const Value* given = call.arguments.find("groups");
  const std::int64_t groups = given != nullptr ? size_of(call, *given, 1) : 1;
  if (x.c % groups != 0 || y.c % groups != 0) {
    fail(call, fmt::format("{} groups do not divide {} channels in and {} out.", groups, x.c, y.c));
  }
  if (groups > 1) {
    attributes["groups"] = {static_cast<double>(groups)};
  }
  const Shape filter{y.c, x.c / groups, kernel.h, kernel.w};
  return add_node(network, call, "conv", product_inputs(network, call, filter, false), y,
                  attributes);
}

std::int32_t linear(Network& network, const LayerCall& call) {
  const Shape x = input_shape(network, call);
  const std::int64_t out = size_of(call, required(call, "out"), 1);
  return add_node(network, call, "linear",
                  product_inputs(network, call, {out, x.c, x.h, x.w}, true), {x.n, out});
}

std::int32_t batch_norm(Network& network, const LayerCall& call) {
  const Shape x = input_shape(network, call);
  const Value* eps = call.arguments.find("eps");
  const Value* momentum = call.arguments.find("momentum");
  Attributes attributes{{"eps", {eps != nullptr ? eps->as_real(1e-30, 1) : 1e-5}},
                        {"momentum", {momentum != nullptr ? momentum->as_real(0, 1) : 0.1}}};
  std::vector<std::int32_t> inputs = call.inputs;
  for (const Purpose purpose :
       {Purpose::gamma, Purpose::beta, Purpose::running_mean, Purpose::running_variance}) {
    inputs.push_back(add_variable(network, call, purpose, {1, x.c}));
  }
  if (!call.training) {
    attributes.erase("momentum");
    return add_node(network, call, "batch_norm_inference", inputs, x, attributes);
  }
  if (x.pixels() == 1) {
    fail(call, "batch norm cannot train on one value per channel. Use a larger batch or input.");
  }
  const std::int32_t y = add_node(network, call, "batch_norm", inputs, x, attributes);
  const std::int32_t mean = add_tensor(network, call, {".mean", {1, x.c}, BH_F32, BH_CHANNELS});
  const std::int32_t invstd = add_tensor(network, call, {".invstd", {1, x.c}, BH_F32, BH_CHANNELS});
  network.graph.nodes.back().outputs = {y, mean, invstd, inputs[3], inputs[4]};
  return y;
}

/// The op has the layer's name, and keeps the shape.
std::int32_t plain(Network& network, const LayerCall& call) {
  return add_node(network, call, call.arguments.key, call.inputs, input_shape(network, call));
}

double real_or(const LayerCall& call, const std::string& name, double fallback) {
  const Value* given = call.arguments.find(name);
  return given != nullptr ? given->as_real(-largest_bound, largest_bound) : fallback;
}

std::int32_t clip(Network& network, const LayerCall& call) {
  const double least = real_or(call, "min", -largest_bound);
  const double most = real_or(call, "max", largest_bound);
  if (least >= most) {
    fail(call, "min must be less than max.");
  }
  return add_node(network, call, "clip", call.inputs, input_shape(network, call),
                  {{"min", {least}}, {"max", {most}}});
}

std::int32_t hard_sigmoid(Network& network, const LayerCall& call) {
  if (real_or(call, "alpha", 1) <= 0) {
    fail(call, "alpha must be above 0.");
  }
  return add_node(
      network, call, "hard_sigmoid", call.inputs, input_shape(network, call),
      {{"alpha", {real_or(call, "alpha", 1.0 / 6)}}, {"beta", {real_or(call, "beta", 0.5)}}});
}

std::int32_t reshape(Network& network, const LayerCall& call) {
  const Shape x = input_shape(network, call);
  const std::vector<Value> sizes = required(call, "to").as_list();
  if (sizes.size() != 3) {
    required(call, "to").fail("expected [channels, height, width].");
  }
  const Shape y{x.n, size_of(call, sizes[0], 1), size_of(call, sizes[1], 1),
                size_of(call, sizes[2], 1)};
  if (x.c * x.h * x.w % y.c != 0 || x.c * x.h * x.w / y.c != y.h * y.w) {
    fail(call, fmt::format("cannot reshape {} to {}.", to_string(x), to_string(y)));
  }
  return add_node(network, call, "reshape", call.inputs, y);
}

/// The workload gives the node its seed.
std::int32_t dropout(Network& network, const LayerCall& call) {
  const Value* given = call.arguments.find("p");
  const double p = given != nullptr ? given->as_real(0, 0.999) : 0.5;
  if (!call.training) {
    return call.inputs[0];
  }
  return add_node(network, call, "dropout", call.inputs, input_shape(network, call), {{"p", {p}}});
}

std::int32_t add_pool(Network& network, const LayerCall& call, const std::string& op, Pair kernel) {
  const Pair stride = pair_or(call, "stride", 1, kernel);
  const Pair pad = pair_or(call, "pad", 0, {0, 0});
  if (2 * pad.h > kernel.h || 2 * pad.w > kernel.w) {
    fail(call, "the padding may be half of the kernel at most.");
  }
  return add_node(
      network, call, op, call.inputs, slide(call, input_shape(network, call), kernel, stride, pad),
      {{"kernel", attribute(kernel)}, {"stride", attribute(stride)}, {"pad", attribute(pad)}});
}

/// Completes the max pool that gives `y`.
std::int32_t add_winners(Network& network, const LayerCall& call, std::int32_t y, Pair window) {
  if (window.h * window.w > 256) {
    fail(call, "a max pool's window may hold 256 values at most.");
  }
  const std::int32_t argmax =
      add_tensor(network, call, {".winners", network.tensor(y).shape, BH_U8});
  network.graph.nodes.back().outputs.push_back(argmax);
  return y;
}

std::int32_t max_pool(Network& network, const LayerCall& call) {
  const Pair kernel = pair_of(call, required(call, "kernel"), 1);
  return add_winners(network, call, add_pool(network, call, "max_pool", kernel), kernel);
}

std::int32_t avg_pool(Network& network, const LayerCall& call) {
  return add_pool(network, call, "avg_pool", pair_of(call, required(call, "kernel"), 1));
}

std::int32_t mean(Network& network, const LayerCall& call) {
  const Shape x = input_shape(network, call);
  const Value* over = call.arguments.find("over");
  const std::string axes = over != nullptr ? over->as_choice({"height", "width", "both"}) : "both";
  return add_pool(network, call, "avg_pool",
                  {axes == "width" ? 1 : x.h, axes == "height" ? 1 : x.w});
}

/// Where the windows come out even, this is the plain pool, which more backends know.
template <bool Maximum> std::int32_t adaptive_pool(Network& network, const LayerCall& call) {
  const Shape x = input_shape(network, call);
  const Pair size = pair_of(call, required(call, "size"), 1);
  const std::string op = Maximum ? "max_pool" : "avg_pool";
  const auto widest = [](std::int64_t in, std::int64_t out) {
    return (in + 2 * out - std::gcd(in, out) - 1) / out;
  };
  const Pair window{widest(x.h, size.h), widest(x.w, size.w)};
  const std::int32_t y =
      x.h % size.h == 0 && x.w % size.w == 0
          ? add_pool(network, call, op, window)
          : add_node(network, call, "adaptive_" + op, call.inputs, {x.n, x.c, size.h, size.w});
  return Maximum ? add_winners(network, call, y, window) : y;
}

void require_match(const Network& network, const LayerCall& call, bool in_channels_too) {
  const Tensor& first = network.tensor(call.inputs[0]);
  for (const std::int32_t index : call.inputs) {
    const Tensor& other = network.tensor(index);
    if (other.shape.h != first.shape.h || other.shape.w != first.shape.w ||
        (in_channels_too && other.shape.c != first.shape.c)) {
      fail(call, fmt::format("cannot join {} ({}) and {} ({}).", first.name, to_string(first.shape),
                             other.name, to_string(other.shape)));
    }
  }
}

std::int32_t add(Network& network, const LayerCall& call) {
  require_match(network, call, true);
  std::int32_t sum = call.inputs[0];
  for (std::size_t i = 1; i < call.inputs.size(); ++i) {
    sum = add_node(network, call, "add", {sum, call.inputs[i]}, input_shape(network, call));
  }
  return sum;
}

/// The smaller factor comes second.
std::int32_t multiply(Network& network, const LayerCall& call) {
  std::vector<std::int32_t> inputs = call.inputs;
  const auto shape = [&](std::size_t i) { return network.tensor(inputs[i]).shape; };
  if (shape(0).elements() < shape(1).elements()) {
    std::swap(inputs[0], inputs[1]);
  }
  if (inputs.size() > 2 || (shape(1) != shape(0) && shape(1) != Shape{shape(0).n, shape(0).c})) {
    fail(call, fmt::format("cannot multiply {} by {}. It takes two inputs: of one shape, or one "
                           "with a single value for each channel.",
                           to_string(shape(0)), to_string(shape(1))));
  }
  return add_node(network, call, "multiply", inputs, shape(0));
}

std::int32_t concat(Network& network, const LayerCall& call) {
  require_match(network, call, false);
  Shape y = input_shape(network, call);
  y.c = 0;
  for (const std::int32_t part : call.inputs) {
    y.c += network.tensor(part).shape.c;
  }
  return add_node(network, call, "concat", call.inputs, y);
}

} // namespace

const std::map<std::string, LayerKind>& layer_kinds() {
  static const std::map<std::string, LayerKind> kinds{
      {"conv", {{"out", "kernel", "stride", "pad", "dilation", "groups", "bias"}, false, conv}},
      {"linear", {{"out", "bias"}, false, linear}},
      {"batch_norm", {{"eps", "momentum"}, false, batch_norm}},
      {"relu", {{}, false, plain}},
      {"clip", {{"min", "max"}, false, clip}},
      {"sigmoid", {{}, false, plain}},
      {"silu", {{}, false, plain}},
      {"hard_sigmoid", {{"alpha", "beta"}, false, hard_sigmoid}},
      {"hard_swish", {{}, false, plain}},
      {"softmax", {{}, false, plain}},
      {"reshape", {{"to"}, false, reshape}},
      {"dropout", {{"p"}, false, dropout}},
      {"max_pool", {{"kernel", "stride", "pad"}, false, max_pool}},
      {"avg_pool", {{"kernel", "stride", "pad"}, false, avg_pool}},
      {"global_avg_pool", {{}, false, mean}},
      {"mean", {{"over"}, false, mean}},
      {"adaptive_avg_pool", {{"size"}, false, adaptive_pool<false>}},
      {"adaptive_max_pool", {{"size"}, false, adaptive_pool<true>}},
      {"add", {{}, true, add}},
      {"multiply", {{}, true, multiply}},
      {"concat", {{}, true, concat}}};
  return kinds;
}

} // namespace bh::host
