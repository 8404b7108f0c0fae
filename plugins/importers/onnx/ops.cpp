#include "importers/onnx/ops.hpp"

#include <sstream>

namespace bh::importer {
namespace {

using Arguments = std::map<std::string, std::string>;

/// The module's name where PyTorch left one: in its weight's, or in a path such as
/// "/layer1/layer1.0/conv1/Conv".
std::string name_of(const onnx::NodeProto& node) {
  if (const std::string_view suffix = ".weight";
      node.input_size() > 1 && node.input(1).ends_with(suffix)) {
    return node.input(1).substr(0, node.input(1).size() - suffix.size());
  }
  std::vector<std::string> parts;
  std::istringstream path(node.name().starts_with('/') ? node.name().substr(1) : "");
  for (std::string part; std::getline(path, part, '/');) {
    if (!parts.empty() && part.starts_with(parts.back() + '.')) {
      parts.pop_back();
    }
    parts.push_back(part);
  }
  // A join is a line in its module, where the others are modules themselves.
  const bool joins =
      node.op_type() == "Add" || node.op_type() == "Mul" || node.op_type() == "Concat";
  std::string name;
  for (std::size_t i = 0; i + (joins ? 0 : 1) < parts.size(); ++i) {
    name += (i > 0 ? "." : "") + parts[i];
  }
  return name;
}

struct Use {
  const onnx::NodeProto& node;
  Attributes attributes;
  const std::vector<Item>& inputs;
  std::int64_t opset;
  Layers& layers;

  template <class T> const T* find(std::size_t i) const {
    return i < inputs.size() ? std::get_if<T>(&inputs[i]) : nullptr;
  }

  const Activation& x(std::size_t i = 0) const {
    require(find<Activation>(i) != nullptr, "with a constant");
    return *find<Activation>(i);
  }

  const Activation& image() const {
    require(x().dims.size() == 4, "on anything but 2-D images");
    return x();
  }

  /// Null if it is left out.
  SharedConstant constant(std::size_t i) const {
    require(find<Activation>(i) == nullptr, "with weights or settings that are computed");
    return find<SharedConstant>(i) != nullptr ? *find<SharedConstant>(i) : nullptr;
  }

  SharedConstant weights(std::size_t i, std::size_t rank) const {
    const SharedConstant found = constant(i);
    require(found != nullptr && found->dims.size() == rank && !found->reals.empty(),
            "with weights of another shape or type");
    return found;
  }

  Activation add(const std::string& kind, std::vector<std::size_t> from, const Sizes& dims,
                 Arguments arguments = {}) const {
    return {layers.add({name_of(node), kind, std::move(from), std::move(arguments), {}, dims}),
            dims};
  }

  /// The order of the elements does not matter to it.
  Activation pointwise(const std::string& kind, Arguments arguments = {}) const {
    return {add(kind, {x().layer}, Sizes(layers[x().layer].dims), std::move(arguments)).layer,
            x().dims};
  }
};

/// A kernel sliding over an image.
struct Window {
  Window(const Use& use, const Sizes& size)
      : dims(use.image().dims), kernel(size), stride(use.attributes.list("strides", {1, 1})),
        dilation(use.attributes.list("dilations", {1, 1})),
        pad(use.attributes.list("pads", {0, 0, 0, 0})) {
    require(kernel.size() == 2 && stride.size() == 2 && dilation.size() == 2 && pad.size() == 4,
            "on anything but 2-D images");
    const std::string rule = use.attributes.text("auto_pad", "NOTSET");
    for (const std::size_t i : {0, 1}) {
      require(std::min({kernel[i], stride[i], dilation[i], pad[i] + 1, pad[i + 2] + 1}) > 0 &&
                  std::max({kernel[i], stride[i], dilation[i], pad[i], pad[i + 2]}) < 1 << 24,
              "a size is out of range");
      const std::int64_t span = (kernel[i] - 1) * dilation[i] + 1;
      if (rule.starts_with("SAME")) {
        const std::int64_t total = std::max<std::int64_t>(
            (dims[i + 2] - 1) / stride[i] * stride[i] + span - dims[i + 2], 0);
        pad[i] = (total + (rule == "SAME_LOWER" ? 1 : 0)) / 2;
        pad[i + 2] = total - pad[i];
      }
      const std::int64_t room = dims[i + 2] + 2 * pad[i] - span;
      require(pad[i] == pad[i + 2], "with more padding on one side");
      require(room >= 0, "its window does not fit its input");
      require(use.attributes.whole("ceil_mode", 0) == 0 || room % stride[i] == 0, "with ceil_mode");
      dims[i + 2] = room / stride[i] + 1;
      if (stride[i] > 1 &&
          (rule.starts_with("SAME") || use.attributes.whole("ceil_mode", 0) != 0)) {
        use.layers.fix_input();
      }
    }
    pad.resize(2);
  }

  Arguments arguments() const {
    return {{"kernel", yaml_list(kernel)}, {"stride", yaml_list(stride)}, {"pad", yaml_list(pad)}};
  }

  Sizes dims;
  Sizes kernel;
  Sizes stride;
  Sizes dilation;
  Sizes pad;
};

void give_weights(Layer& layer, const SharedConstant& weight, SharedConstant bias) {
  if (bias != nullptr && bias->filled && bias->reals.at(0) == 0) {
    bias = nullptr; // An exporter's stand-in for none.
  }
  require(bias == nullptr || std::ssize(bias->reals) == layer.dims[1],
          "with a bias of another shape");
  layer.arguments["out"] = std::to_string(layer.dims[1]);
  layer.arguments["bias"] = bias != nullptr ? "true" : "false";
  layer.values["weight"] = weight;
  if (bias != nullptr) {
    layer.values["bias"] = bias;
  }
}

Activation conv(const Use& use) {
  use.image();
  const SharedConstant filter = use.weights(1, 4);
  Window window(use, {filter->dims[2], filter->dims[3]});
  const std::int64_t groups = use.attributes.whole("group", 1);
  require(groups > 0 && window.dims[1] / groups == filter->dims[1],
          "its filter does not fit its input");
  window.dims[1] = filter->dims[0];
  Arguments arguments = window.arguments();
  arguments.insert({{"dilation", yaml_list(window.dilation)}, {"groups", std::to_string(groups)}});
  const Activation y = use.add("conv", {use.layers.in_shape(use.x())}, window.dims, arguments);
  give_weights(use.layers[y.layer], filter, use.constant(2));
  return y;
}

Activation linear(const Use& use) {
  const Attributes& given = use.attributes;
  require(use.x().dims.size() == 2 && given.whole("transA", 0) == 0,
          "on anything but a batch of vectors");
  require(given.real("alpha", 1) == 1 && given.real("beta", 1) == 1, "with alpha or beta");
  SharedConstant weight = use.weights(1, 2);
  weight = given.whole("transB", 0) != 0 ? weight : std::make_shared<Constant>(transposed(*weight));
  require(weight->dims[1] == use.x().dims[1], "its weights do not fit its input");
  const SharedConstant bias = use.constant(2);
  require(bias == nullptr || bias->dims.empty() || bias->dims.back() == weight->dims[0],
          "with a bias of another shape");
  const Activation y = use.add("linear", {use.x().layer}, {use.x().dims[0], weight->dims[0]});
  give_weights(use.layers[y.layer], weight, bias);
  return y;
}

Activation batch_norm(const Use& use) {
  const Activation y =
      use.add("batch_norm", {use.layers.in_shape(use.x())}, use.x().dims,
              {{"eps", yaml_number(use.attributes.real("epsilon", 1e-5F))},
               {"momentum", yaml_number(1 - use.attributes.real("momentum", 0.9F))}});
  std::size_t input = 0;
  for (const char* part : {"weight", "bias", "running_mean", "running_var"}) {
    use.layers[y.layer].values[part] = use.weights(++input, 1);
  }
  return y;
}

Activation pool(const Use& use) {
  const Window window(use, use.attributes.list("kernel_shape"));
  const bool maximum = use.node.op_type() == "MaxPool";
  require(window.dilation == Sizes{1, 1}, "with dilation");
  require(maximum || window.pad == Sizes{0, 0} || use.attributes.whole("count_include_pad", 0) != 0,
          "that leaves its padding out of the count");
  return use.add(maximum ? "max_pool" : "avg_pool", {use.layers.in_shape(use.x())}, window.dims,
                 window.arguments());
}

Activation global_pool(const Use& use) {
  const Sizes dims{use.image().dims[0], use.image().dims[1], 1, 1};
  return use.add(use.node.op_type() == "GlobalMaxPool" ? "adaptive_max_pool" : "adaptive_avg_pool",
                 {use.layers.in_shape(use.x())}, dims, {{"size", "1"}});
}

Activation mean(const Use& use) {
  std::set<std::size_t> axes;
  for (const std::int64_t axis :
       use.constant(1) != nullptr ? use.constant(1)->whole : use.attributes.list("axes")) {
    axes.insert(place_of(axis, use.x().dims.size()));
  }
  require(!axes.empty() && *axes.begin() >= 2, "over anything but height and width");
  Sizes dims = use.x().dims;
  Sizes kept;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    axes.contains(i) ? void(dims[i] = 1) : kept.push_back(dims[i]);
  }
  const Activation y = use.add("mean", {use.layers.in_shape(use.x())}, dims,
                               {{"over", axes.size() == 2   ? "both"
                                         : axes.contains(2) ? "height"
                                                            : "width"}});
  return {y.layer, use.attributes.whole("keepdims", 1) != 0 ? dims : kept};
}

Activation clip(const Use& use) {
  const auto bound = [&](std::size_t i, const char* name, float none) {
    return std::pair(name,
                     yaml_number(use.constant(i) != nullptr ? use.constant(i)->scalar()
                                                            : use.attributes.real(name, none)));
  };
  return use.pointwise("clip", {bound(1, "min", -HUGE_VALF), bound(2, "max", HUGE_VALF)});
}

/// A constant for each channel after a product without a bias is that bias.
Activation add_bias(const Use& use, const Activation& x, const SharedConstant& bias) {
  Layer product = use.layers[x.layer];
  Sizes dims = bias->dims;
  dims.insert(dims.begin(), std::max<std::ptrdiff_t>(std::ssize(x.dims) - std::ssize(dims), 0), 1);
  require(product.values.size() == 1 && use.layers.in_shape(x) == x.layer &&
              dims.size() == x.dims.size() && dims[1] == x.dims[1],
          "with a constant");
  give_weights(product, product.values["weight"], bias);
  return {use.layers.add(std::move(product)), x.dims};
}

Activation add(const Use& use) {
  for (const std::size_t i : {0, 1}) {
    if (use.find<SharedConstant>(i) != nullptr) {
      return add_bias(use, use.x(1 - i), use.constant(i));
    }
  }
  require(use.x(0).dims == use.x(1).dims, "of two shapes");
  return use.add("add", {use.layers.in_shape(use.x(0)), use.layers.in_shape(use.x(1))},
                 use.x().dims);
}

/// Exporters write SiLU and hard-swish as x times its own gate.
Activation multiply(const Use& use) {
  for (const std::size_t i : {0, 1}) {
    const Activation& x = use.x(i);
    const Layer gate = use.layers[use.x(1 - i).layer];
    const bool usual = gate.kind == "hard_sigmoid" &&
                       gate.arguments.at("alpha").starts_with("0.166666") &&
                       gate.arguments.at("beta") == "0.5";
    if ((gate.kind == "sigmoid" || usual) && gate.from[0] == x.layer &&
        x.dims == use.x(1 - i).dims) {
      return {use.add(usual ? "hard_swish" : "silu", {x.layer}, gate.dims).layer, x.dims};
    }
  }
  const auto [small, large] = std::minmax(use.x(0).dims, use.x(1).dims);
  require(small == large || (small.size() == large.size() && small[1] == large[1] &&
                             count_of(small) == small[0] * small[1]),
          "of shapes that differ in more than height and width");
  return use.add("multiply", {use.layers.in_shape(use.x(0)), use.layers.in_shape(use.x(1))}, large);
}

Activation concat(const Use& use) {
  Sizes dims = use.x().dims;
  require(place_of(use.attributes.whole("axis", 1), dims.size()) == 1,
          "along anything but the channels");
  dims[1] = 0;
  std::vector<std::size_t> from;
  for (std::size_t i = 0; i < use.inputs.size(); ++i) {
    from.push_back(use.layers.in_shape(use.x(i)));
    dims[1] += use.x(i).dims[1];
  }
  return from.size() > 1 ? use.add("concat", from, dims) : use.x();
}

Activation softmax(const Use& use) {
  const Sizes& dims = use.x().dims;
  // Before opset 13 it ran over the axis and all after it.
  require(place_of(use.attributes.whole("axis", use.opset < 13 ? 1 : -1), dims.size()) == 1 &&
              (use.opset >= 13 || count_of(dims) == dims[0] * dims[1]),
          "over anything but the channels");
  return use.add("softmax", {use.layers.in_shape(use.x())}, dims);
}

Activation dropout(const Use& use) {
  const float p =
      use.constant(1) != nullptr ? use.constant(1)->scalar() : use.attributes.real("ratio", 0.5F);
  return p > 0 ? use.pointwise("dropout", {{"p", yaml_number(p)}}) : use.x();
}

Activation reshape(const Use& use) {
  const Sizes dims = reshaped(use.node, use.x().dims, use.constant(1).get());
  require(dims.size() >= 2 && dims.size() <= 4 && dims[0] == use.x().dims[0],
          "that changes the batch, or to more than four dimensions");
  return {use.x().layer, dims};
}

Activation pad(const Use& use) {
  const Sizes pads =
      use.constant(1) != nullptr ? use.constant(1)->whole : use.attributes.list("pads");
  require(std::ranges::count(pads, 0) == std::ssize(pads), "as an op of its own");
  return use.x();
}

const std::map<std::string, Activation (*)(const Use&)>& converters() {
  static const std::map<std::string, Activation (*)(const Use&)> all{
      {"Conv", conv},
      {"Gemm", linear},
      {"MatMul", linear},
      {"BatchNormalization", batch_norm},
      {"MaxPool", pool},
      {"AveragePool", pool},
      {"GlobalAveragePool", global_pool},
      {"GlobalMaxPool", global_pool},
      {"ReduceMean", mean},
      {"Relu", [](const Use& use) { return use.pointwise("relu"); }},
      {"Sigmoid", [](const Use& use) { return use.pointwise("sigmoid"); }},
      {"HardSwish", [](const Use& use) { return use.pointwise("hard_swish"); }},
      {"HardSigmoid",
       [](const Use& use) {
         return use.pointwise("hard_sigmoid",
                              {{"alpha", yaml_number(use.attributes.real("alpha", 0.2F))},
                               {"beta", yaml_number(use.attributes.real("beta", 0.5F))}});
       }},
      {"LeakyRelu",
       [](const Use& use) {
         return use.pointwise(
             "leaky_relu", {{"negative_slope", yaml_number(use.attributes.real("alpha", 0.01F))}});
       }},
      {"Gelu",
       [](const Use& use) {
         const std::string form = use.attributes.text("approximate", "none");
         require(form == "none" || form == "tanh", "with another approximation");
         return use.pointwise("gelu", {{"approximate", form}});
       }},
      {"Swish",
       [](const Use& use) {
         require(use.attributes.real("alpha", 1) == 1, "with alpha");
         return use.pointwise("silu");
       }},
      {"Cast",
       [](const Use& use) {
         require(is_real_type(use.attributes.whole("to", 0)), "to whole numbers");
         return use.x();
       }},
      {"Clip", clip},
      {"Add", add},
      {"Mul", multiply},
      {"Concat", concat},
      {"Softmax", softmax},
      {"Dropout", dropout},
      {"Reshape", reshape},
      {"Flatten", reshape},
      {"Squeeze", reshape},
      {"Unsqueeze", reshape},
      {"Pad", pad}};
  return all;
}

} // namespace

bool can_convert(const std::string& op) { return converters().contains(op); }

Activation convert(const onnx::NodeProto& node, const std::vector<Item>& inputs, std::int64_t opset,
                   Layers& layers) {
  return converters().at(node.op_type())({node, Attributes(node), inputs, opset, layers});
}

} // namespace bh::importer
