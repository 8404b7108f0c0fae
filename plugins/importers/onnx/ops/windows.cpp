// Convolutions and pools, in one and two dimensions.
#include "importers/onnx/ops/rules.hpp"
#include "importers/onnx/tensors/arithmetic.hpp"
#include "importers/onnx/tensors/indexing.hpp"

#include <algorithm>

namespace bh::importer {
namespace {

/// A kernel sliding over an image. Each list is [height, width], and a sequence has a height of 1.
struct Window {
  Window(Call& call, const Sizes& size)
      : rank(size.size()), auto_pad(call.text("auto_pad", "NOTSET")) {
    require(rank + 2 == call.dims().size(), "whose kernel does not fit its input");
    require(rank == 1 || rank == 2, "in " + std::to_string(rank) + "-D");
    require(auto_pad == "NOTSET" || auto_pad == "VALID" || auto_pad == "SAME_UPPER" ||
                auto_pad == "SAME_LOWER",
            "with the auto_pad " + auto_pad);
    require(call.list("kernel_shape", size) == size, "whose kernel_shape is not its filter's");
    kernel = both(size, 1);
    stride = both(call.list("strides"), 1);
    dilation = both(call.list("dilations"), 1);
    input = both(picked(call.dims(), dim_range(2, rank + 2)), 1);
    const Sizes pads = call.list("pads", Sizes(2 * rank));
    require(pads.size() == 2 * rank, "with pads of another length");
    require(auto_pad == "NOTSET" || pads == Sizes(2 * rank), "with both pads and auto_pad");
    before = both(picked(pads, dim_range(0, rank)), 0);
    after = both(picked(pads, dim_range(rank, 2 * rank)), 0);
  }

  /// `least` also stands for what is not given.
  Sizes both(const Sizes& given, std::int64_t least) const {
    require(given.empty() || given.size() == rank, "with a list of another length");
    require(std::ranges::all_of(given, [&](auto size) { return size >= least && size < 1 << 24; }),
            "with a size that is out of range");
    return followed_by(Sizes(2 - given.size(), least), given);
  }

  std::int64_t span(std::size_t i) const { return (kernel[i] - 1) * dilation[i] + 1; }
  std::size_t dim_of(std::size_t i) const { return i + rank; }

  void share_padding(std::size_t i, std::int64_t total) {
    const std::int64_t half = total >= 0 ? total / 2 : -((1 - total) / 2);
    before[i] = auto_pad == "SAME_UPPER" ? half : total - half;
    after[i] = total - before[i];
  }

  /// Settles the padding, and returns the output's height and width.
  Sizes slide(bool ceil_mode = false) {
    Sizes output(2);
    for (const std::size_t i : {0, 1}) {
      if (auto_pad.starts_with("SAME")) {
        share_padding(i, std::max<std::int64_t>(
                             (input[i] - 1) / stride[i] * stride[i] + span(i) - input[i], 0));
      }
      const std::int64_t room = input[i] + before[i] + after[i] - span(i);
      require(room >= 0, "whose window does not fit its input");
      output[i] = room / stride[i] + 1;
      if (ceil_mode && room % stride[i] != 0 && output[i] * stride[i] < input[i] + before[i]) {
        ++output[i];
      }
    }
    return output;
  }

  /// Adds the layer. Sequences of one sample, as in a file without a batch, are the rows.
  Activation apply(const Activation& x, const std::string& kind, std::int64_t channels,
                   const Sizes& output, Arguments arguments,
                   std::map<std::string, Constant> values = {}) const {
    const Dims rows = rank == 2 ? Dims{2} : has_stored(x.view.factors[0]) ? Dims{0} : Dims{};
    const Placement placement{Dims{1}, rows, Dims{rank + 1}};
    std::vector<Factors> factors{x.view.factors[0], factors_of(channels)};
    x.view.require_within_sample(1);
    for (std::size_t i = 2 - rank; i < 2; ++i) {
      x.view.require_within_sample(dim_of(i));
      factors.push_back(factors_of(output[i]));
    }
    arguments.insert({{"kernel", kernel}, {"stride", stride}, {"pad", before}});
    return x.then(kind, {placed(x, placement).index}, laid_out(factors, placement),
                  std::move(arguments), std::move(values));
  }

  std::size_t rank;
  std::string auto_pad;
  Sizes kernel;
  Sizes stride;
  Sizes dilation;
  Sizes input;
  Sizes before;
  Sizes after;
};

/// What Conv and ConvTranspose have in common.
struct Convolution : Window {
  explicit Convolution(Call& call)
      : Window(call, picked(call.dims(1), dim_range(2, call.dims(1).size()))),
        filter(call.weights(1, rank + 2)), groups(call.whole("group", 1)) {
    filter = reshaped(filter, {filter.sizes[0], filter.sizes[1], kernel[0], kernel[1]});
    require(groups > 0 && filter.sizes[0] % groups == 0, "whose groups do not divide its channels");
  }

  Activation convolve(const Activation& x, const std::string& kind, std::int64_t out,
                      const Sizes& output, Arguments arguments = {}) const {
    arguments.insert({{"out", out}, {"dilation", dilation}, {"groups", groups}});
    return apply(x, kind, out, output, std::move(arguments), {{"weight", filter}});
  }

  Activation with_bias(const Call& call, const Activation& y) const {
    if (!call.has(2)) {
      return y;
    }
    require(call.dims(2) == Sizes{y.dims()[1]}, "with a bias of another shape");
    return combined("add", y,
                    reshaped(call.parameter(2), followed_by(call.dims(2), Sizes(rank, 1))));
  }

  Constant filter;
  std::int64_t groups;
};

/// The layer pads both sides alike, so a `pad` in front of it adds the rest.
Value conv(Call& call) {
  Convolution window(call);
  require(window.filter.sizes[1] * window.groups == call.dims()[1],
          "whose filter does not fit its input");
  const Sizes output = window.slide();
  Activation x = call.activation();
  for (const std::size_t i : {0, 1}) {
    const std::int64_t room = window.input[i] + 2 * window.before[i] - window.span(i);
    if (room < 0 || room / window.stride[i] + 1 != output[i]) {
      const std::int64_t common = std::min(window.before[i], window.after[i]);
      x = padded(x, window.dim_of(i), window.before[i] - common, window.after[i] - common);
      window.before[i] = common;
    }
  }
  return window.with_bias(call, window.convolve(x, "conv", window.filter.sizes[0], output));
}

/// Where the layer cannot trim its output as the node asks, it trims nothing, and slices follow.
Value conv_transpose(Call& call) {
  Convolution window(call);
  require(window.filter.sizes[0] == call.dims()[1], "whose filter does not fit its input");
  Sizes extra = window.both(call.list("output_padding"), 0);
  const Sizes given = call.list("output_shape");
  const Sizes wanted = window.both(given, 1);
  Sizes output(2);
  Sizes front(2);
  Sizes back(2);
  for (const std::size_t i : {0, 1}) {
    const std::int64_t full = (window.input[i] - 1) * window.stride[i] + window.span(i);
    if (!given.empty() || window.auto_pad.starts_with("SAME")) {
      const std::int64_t total =
          full + extra[i] - (given.empty() ? window.input[i] * window.stride[i] : wanted[i]);
      require(total >= 0 || (total == -1 && window.auto_pad == "NOTSET"),
              "with a larger output than its filter covers");
      window.share_padding(i, total);
    }
    extra[i] += window.before[i] - window.after[i];
    if (extra[i] < 0 || extra[i] >= window.stride[i]) {
      front[i] = -window.before[i];
      back[i] = extra[i] - window.before[i];
      window.before[i] = extra[i] = 0;
    }
    output[i] = full - 2 * window.before[i] + extra[i];
  }
  Activation y =
      window.convolve(call.activation(), "conv_transpose", window.filter.sizes[1] * window.groups,
                      output, {{"output_pad", extra}});
  for (std::size_t i = 2 - window.rank; i < 2; ++i) {
    y = padded(y, window.dim_of(i), front[i], back[i]);
  }
  return window.with_bias(call, y);
}

Value pool(Call& call) {
  call.ignore({"storage_order"}); // It concerns the indices, which are refused.
  Window window(call, call.list("kernel_shape"));
  const bool is_max = call.node.op == "MaxPool";
  const bool counts_pad = !is_max && call.whole("count_include_pad", 0) != 0;
  const bool ceil_mode = call.whole("ceil_mode", 0) != 0;
  require(window.dilation == Sizes{1, 1}, "with dilations");
  const Sizes output = window.slide(ceil_mode);
  Activation x = call.activation();
  if (is_max && count_of(window.kernel) > 256) {
    require(window.kernel == window.input && output == Sizes{1, 1} && window.before == Sizes(2),
            "with a window of more than 256 values");
    return reduced(x, dim_range(2, x.rank()), Reduction::max);
  }
  for (const std::size_t i : {0, 1}) {
    if (2 * std::max(window.before[i], window.after[i]) > window.kernel[i]) {
      require(!ceil_mode && (is_max || counts_pad), "with more padding than half of its window");
      x = padded(x, window.dim_of(i), window.before[i], window.after[i], "constant",
                 is_max ? -3e38 : 0);
      window.before[i] = window.after[i] = 0;
    }
  }
  Arguments arguments{{"pad_end", window.after}, {"ceil_mode", ceil_mode}};
  if (!is_max) {
    arguments["count_pad"] = counts_pad;
  }
  return window.apply(x, is_max ? "max_pool" : "avg_pool", x.dims()[1], output, arguments);
}

} // namespace

Rules window_rules() {
  return {{"Conv", {conv}},
          {"ConvTranspose", {conv_transpose}},
          {"MaxPool", {pool}},
          {"AveragePool", {pool}}};
}

} // namespace bh::importer
