#include "backends/onednn/launches.hpp"

#include "common/pool_geometry.hpp"

#include <bench_host/dense.hpp>

namespace bh::onednn {
namespace {

#if DNNL_VERSION_MAJOR >= 3
using Pooling = dnnl::pooling_forward;
#else
using Pooling = dnnl::pooling_v2_forward;
#endif

Access access_to(const Graph& graph, std::int32_t tensor, const memory::desc& desc) {
  return {tensor, desc == desc_of(graph.tensors[tensor], {}) ? memory::desc() : desc};
}

std::vector<float> floats_of(const Operand& operand) {
  std::vector<float> values(operand.tensor->shape.elements());
  read_dense(*operand.tensor, operand.data, values.data());
  return values;
}

/// A product's filter and bias with its batch norm folded in, as its primitive reads them.
class FoldedWeights {
public:
  FoldedWeights(const Device& device, const Fusion& fusion, const Window& window,
                const memory::desc& wanted)
      : has_bias_(fusion.weights.size() > 1), channels_(window.y.c),
        eps_(fusion.norm != nullptr ? fusion.norm->number("eps") : 0),
        reorder_(make_reorder(filter_desc(window, memory::data_type::f32), wanted)),
        filter_(device.allocate(wanted.get_size())),
        bias_(device.allocate(channels_ * sizeof(float))) {}

  void* filter() const { return filter_.get(); }
  void* bias() const { return bias_.get(); }

  /// `given` is the filter, any bias, and any batch norm's gamma, beta, mean and variance.
  void update(std::span<const Operand> given, std::uint64_t version) {
    if (version != 0 && version == version_) {
      return;
    }
    std::vector<float> filters = floats_of(given[0]);
    std::vector<float> biases = has_bias_ ? floats_of(given[1]) : std::vector<float>(channels_);
    if (const auto norm = given.subspan(has_bias_ ? 2 : 1); !norm.empty()) {
      fold(norm, filters, biases);
    }
    reorder_({filters.data(), filter()});
    std::ranges::copy(biases, static_cast<float*>(bias()));
    version_ = version;
  }

private:
  void fold(std::span<const Operand> norm, std::span<float> filters,
            std::span<float> biases) const {
    const std::vector<float> gamma = floats_of(norm[0]);
    const std::vector<float> beta = floats_of(norm[1]);
    const std::vector<float> mean = floats_of(norm[2]);
    const std::vector<float> variance = floats_of(norm[3]);
    const std::size_t fan_in = filters.size() / channels_;
    for (std::size_t c = 0; c < channels_; ++c) {
      const double gain = gamma[c] / std::sqrt(variance[c] + eps_);
      for (float& weight : filters.subspan(c * fan_in, fan_in)) {
        weight = static_cast<float>(weight * gain);
      }
      biases[c] = static_cast<float>((double{biases[c]} - mean[c]) * gain + beta[c]);
    }
  }

  bool has_bias_;
  std::size_t channels_;
  double eps_;
  BoundPrimitive reorder_;
  Buffer filter_;
  Buffer bias_;
  std::uint64_t version_ = 0;
};

dnnl::primitive_desc describe_product(const Fusion& fusion, const Window& window,
                                      memory::data_type type, Tag tag) {
  const auto inference = dnnl::prop_kind::forward_inference;
  const memory::desc filter = filter_desc(window, type, true);
  const memory::desc bias({window.y.c}, memory::data_type::f32, Tag::x);
  if (fusion.main->op == "linear") {
    const memory::desc y({window.y.n, window.y.c}, type, Tag::nc);
    return describe<dnnl::inner_product_forward>(
        window, std::tuple(inference, activation_desc(window.x, type), filter, bias, y),
        post_ops_of(fusion));
  }
  const std::tuple operands(inference, dnnl::algorithm::convolution_direct,
                            activation_desc(window.x, type, tag), filter, bias,
                            activation_desc(window.y, type, tag));
  return describe<dnnl::convolution_forward>(window, std::tuple_cat(operands, geometry_of(window)),
                                             post_ops_of(fusion));
}

} // namespace

memory::desc desc_of(const Tensor& tensor, const memory::desc& layout) {
  return layout.is_zero() ? activation_desc(tensor.shape, type_of(tensor)) : layout;
}

Launch product_launch(const Device& device, const Graph& graph, const Fusion& fusion, Tag tag) {
  const Node& node = *fusion.main;
  const Window window = window_of(graph, node);
  const dnnl::primitive_desc chosen =
      describe_product(fusion, window, type_of(graph.input(node, 0)), tag);
  std::vector<Access> inputs{access_to(graph, node.inputs[0], chosen.src_desc(0))};
  std::vector<std::int32_t> variables = fusion.weights;
  if (fusion.norm != nullptr) {
    variables.insert(variables.end(), fusion.norm->inputs.begin() + 1, fusion.norm->inputs.end());
  }
  std::ranges::transform(variables, std::back_inserter(inputs),
                         [](std::int32_t tensor) { return Access{tensor}; });
  const auto weights =
      std::make_shared<FoldedWeights>(device, fusion, window, chosen.weights_desc(0));
  const BoundPrimitive primitive(dnnl::primitive(chosen),
                                 {{DNNL_ARG_SRC, chosen.src_desc(0)},
                                  {DNNL_ARG_WEIGHTS, chosen.weights_desc(0)},
                                  {DNNL_ARG_BIAS, chosen.weights_desc(1)},
                                  {DNNL_ARG_DST, chosen.dst_desc(0)},
                                  {DNNL_ARG_SCRATCHPAD, chosen.scratchpad_desc()}});
  return {std::move(inputs),
          {node.op == "linear" ? Access{fusion.result}
                               : access_to(graph, fusion.result, chosen.dst_desc(0))},
          [weights, primitive](const OpCall& call, std::uint64_t version) {
            weights->update(std::span(call.inputs).subspan(1), version);
            primitive({call.inputs[0].data, weights->filter(), weights->bias(),
                       call.outputs[0].data, call.scratch});
          },
          engine_of(chosen),
          chosen.scratchpad_desc().get_size()};
}

Launch pool_launch(const Graph& graph, const Node& node, const memory::desc& layout) {
  const PoolGeometry pool = pool_geometry(graph, node);
  const auto both = [&](int PoolAxis::* size) {
    return memory::dims{pool.down.*size, pool.across.*size};
  };
  const auto behind = [](const PoolAxis& axis) { // Under ceil_mode, that is more than the padding.
    return std::max(axis.pad_end, axis.window(axis.out - 1).end - axis.in);
  };
  const auto algorithm = node.op == "max_pool"  ? dnnl::algorithm::pooling_max
                         : pool.down.counts_pad ? dnnl::algorithm::pooling_avg_include_padding
                                                : dnnl::algorithm::pooling_avg_exclude_padding;
  const Tensor& x = graph.input(node, 0);
  const auto chosen = describe<Pooling>(
      {},
      std::tuple(dnnl::prop_kind::forward_inference, algorithm, desc_of(x, layout),
                 activation_desc(pool.y, type_of(x), layout.is_zero() ? Tag::nhwc : Tag::any),
                 both(&PoolAxis::stride), both(&PoolAxis::kernel), memory::dims{0, 0},
                 both(&PoolAxis::pad), memory::dims{behind(pool.down), behind(pool.across)}),
      {});
  const BoundPrimitive primitive(Pooling(chosen),
                                 {{DNNL_ARG_SRC, chosen.src_desc()},
                                  {DNNL_ARG_DST, chosen.dst_desc()},
                                  {DNNL_ARG_SCRATCHPAD, chosen.scratchpad_desc()}});
  return {{{node.inputs[0], layout}},
          {access_to(graph, node.outputs[0], chosen.dst_desc())},
          [primitive](const OpCall& call, std::uint64_t) {
            primitive({call.inputs[0].data, call.outputs[0].data, call.scratch});
          },
          engine_of(chosen),
          chosen.scratchpad_desc().get_size()};
}

Launch kernel_launch(const Node& node, Kernel kernel) {
  const auto as_stored = [](const std::vector<std::int32_t>& tensors) {
    std::vector<Access> accesses(tensors.size());
    std::ranges::transform(tensors, accesses.begin(), [](auto tensor) { return Access{tensor}; });
    return accesses;
  };
  return {as_stored(node.inputs),
          as_stored(node.outputs),
          [run = std::move(kernel.run)](const OpCall& call, std::uint64_t) { run(call); },
          std::move(kernel.engine),
          kernel.scratch_bytes,
          kernel.emulated};
}

} // namespace bh::onednn
