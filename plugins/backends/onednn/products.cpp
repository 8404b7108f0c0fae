#include "backends/onednn/products.hpp"

#include "backends/onednn/library.hpp"
#include "common/cpu/loops.hpp"
#include "common/cpu/matrix_ops.hpp"

namespace bh::onednn {
namespace {

/// One pass. Activations stay channels-last; the filter is reordered, on every call, to or from
/// the blocked layout that oneDNN chooses.
class Convolution {
public:
  Convolution(const Window& window, Pass pass, bool bias, memory::data_type type)
      : pass_(pass), x_(activation_desc(window.x, type)), y_(activation_desc(window.y, type)),
        filter_(filter_desc(window, type)) {
    if (bias) {
      bias_ = {{window.y.c}, type, Tag::x};
    }
    const memory::desc any = filter_desc(window, type, true);
    const auto geometry = geometry_of(window);
    const auto direct = dnnl::algorithm::convolution_direct;
    const auto forward = describe<dnnl::convolution_forward>(
        window,
        std::tuple_cat(std::tuple(dnnl::prop_kind::forward_training, direct, x_, any, bias_, y_),
                       geometry),
        {});
    const auto backward = std::tuple_cat(std::tuple(direct, x_, any, y_), geometry);
    if (pass == Pass::forward) {
      adopt(forward, forward.weights_desc());
    } else if (pass == Pass::data) {
      const auto chosen = describe<dnnl::convolution_backward_data>(window, backward, {}, forward);
      adopt(chosen, chosen.weights_desc());
    } else {
      const auto chosen =
          describe<dnnl::convolution_backward_weights>(window, backward, {}, forward);
      adopt(chosen, chosen.diff_weights_desc());
    }
  }

  const std::string& engine() const { return engine_; }
  std::uint64_t scratch_bytes() const { return blocked_bytes() + scratchpad_.get_size(); }

  template <class T> void operator()(const cpu::Arrays<T>& a) const {
    const auto wrap = [](const memory::desc& desc, void* data) {
      return memory(desc, cpu_engine(), data);
    };
    dnnl::stream stream(cpu_engine());
    memory blocked = wrap(blocked_, a.scratch);
    memory filter = wrap(filter_, pass_ == Pass::weights ? a.out[0].data : a.in[1].data);
    std::unordered_map<int, memory> arguments{
        {DNNL_ARG_SCRATCHPAD, wrap(scratchpad_, offset_by(a.scratch, blocked_bytes()))}};
    if (pass_ == Pass::weights) {
      arguments.insert({{DNNL_ARG_DIFF_DST, wrap(y_, a.in[0].data)},
                        {DNNL_ARG_SRC, wrap(x_, a.in[1].data)},
                        {DNNL_ARG_DIFF_WEIGHTS, blocked}});
      primitive_.execute(stream, arguments);
      dnnl::reorder(blocked, filter).execute(stream, blocked, filter);
    } else {
      const bool forward = pass_ == Pass::forward;
      arguments.insert(
          {{forward ? DNNL_ARG_SRC : DNNL_ARG_DIFF_DST, wrap(forward ? x_ : y_, a.in[0].data)},
           {forward ? DNNL_ARG_DST : DNNL_ARG_DIFF_SRC, wrap(forward ? y_ : x_, a.out[0].data)},
           {DNNL_ARG_WEIGHTS, blocked}});
      if (forward && a.in.size() > 2) {
        arguments[DNNL_ARG_BIAS] = wrap(bias_, a.in[2].data);
      }
      dnnl::reorder(filter, blocked).execute(stream, filter, blocked);
      primitive_.execute(stream, arguments);
    }
    stream.wait();
  }

private:
  void adopt(const dnnl::primitive_desc& chosen, const memory::desc& blocked) {
    primitive_ = dnnl::primitive(chosen);
    engine_ = engine_of(chosen);
    scratchpad_ = chosen.scratchpad_desc();
    blocked_ = blocked;
  }

  std::uint64_t blocked_bytes() const {
    return round_up(static_cast<std::int64_t>(blocked_.get_size()), buffer_alignment);
  }

  Pass pass_;
  memory::desc x_;
  memory::desc y_;
  memory::desc filter_;
  memory::desc bias_;
  memory::desc blocked_;
  memory::desc scratchpad_;
  dnnl::primitive primitive_;
  std::string engine_;
};

/// As a convolution's passes, a transposed one's lack the bias, and have x and y exchanged.
template <class T>
void run_transposed(const Convolution& convolution, Pass pass, cpu::Arrays<T> a) {
  if (pass == Pass::weights) {
    std::swap(a.in[0], a.in[1]);
  }
  convolution(a);
  if (a.in.size() > 2) {
    cpu::for_each(a.out[0].shape, [y = a.out[0], bias = a.in[2]](auto i, auto c) {
      y[i] = convert<T>(convert<float>(y[i]) + convert<float>(bias[c]));
    });
  }
}

template <class T> Kernel prepare_as(const Graph& graph, const Node& node, memory::data_type type) {
  const Pass pass = pass_of(node);
  const Convolution convolution(window_of(graph, node), pass,
                                pass == Pass::forward && node.inputs.size() > 2, type);
  const cpu::Loop<T> loop =
      is_transposed(node) ? cpu::Loop<T>(std::bind_front(run_transposed<T>, convolution, pass))
                          : cpu::Loop<T>(convolution);
  Kernel kernel = cpu::staged_kernel<T>(graph, node, loop, convolution.scratch_bytes());
  kernel.engine = convolution.engine();
  return kernel;
}

using Matrix = plain::Matrix<float>;

/// Inside a parallel region, oneDNN keeps to the calling thread.
void add_product(const Matrix& a, const Matrix& b, const Matrix& c) {
  dnnl::error::wrap_c_api(dnnl_sgemm(a.column_major ? 'T' : 'N', b.column_major ? 'T' : 'N', c.rows,
                                     c.columns, a.columns, 1, a.data, a.pitch, b.data, b.pitch, 1,
                                     c.data, c.pitch),
                          "oneDNN's sgemm failed");
}

} // namespace

bool has_safe_sizes(const Graph& graph, const Node& node) {
  const auto is_safe = [&](std::int32_t tensor) {
    return graph.tensors[tensor].shape.elements() < std::int64_t{1} << 31;
  };
  return std::ranges::all_of(node.inputs, is_safe) && is_safe(node.outputs[0]);
}

Kernel prepare_product(const Graph& graph, const Node& node, std::uint32_t flags) {
  const bh_dtype dtype = graph.input(node, 0).dtype;
  if (dtype == BH_F64) {
    node.refuse("oneDNN has no fp64 on the CPU");
  }
  if (dtype == BH_F32 && (flags & BH_ALLOW_TF32) != 0) {
    node.refuse("a CPU has no TF32");
  }
  const bool native_bf16 = dtype == BH_BF16 && has_bf16_arithmetic();
  if (cpu::is_matrix_op(node)) {
    Kernel kernel = cpu::matrix_kernel<float>(graph, node, add_product);
    kernel.engine = "oneDNN sgemm";
    kernel.emulated = is_half(dtype) && !native_bf16;
    return kernel;
  }
  if (!has_safe_sizes(graph, node)) {
    node.refuse("oneDNN is not trusted with a tensor of 2^31 elements");
  }
  return or_refuse(node, [&] {
    if (native_bf16) {
      return prepare_as<BFloat>(graph, node, memory::data_type::bf16);
    }
    Kernel kernel = prepare_as<float>(graph, node, memory::data_type::f32);
    kernel.emulated = is_half(dtype);
    return kernel;
  });
}

} // namespace bh::onednn
