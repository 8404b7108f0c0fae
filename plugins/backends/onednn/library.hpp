// What the other files need of oneDNN, alike in its versions 2 and 3.
#pragma once

#include "backends/onednn/faults.hpp"

#include <dnnl.hpp>

namespace bh::onednn {

using dnnl::memory;
using Tag = memory::format_tag;

inline const dnnl::engine& cpu_engine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

inline bool has_bf16_arithmetic() {
  const auto wanted = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wanted) == wanted;
}

/// Of a tensor in fp32 or bf16.
inline memory::data_type type_of(const Tensor& tensor) {
  return tensor.dtype == BH_BF16 ? memory::data_type::bf16 : memory::data_type::f32;
}

inline memory::desc activation_desc(const Shape& shape, memory::data_type type,
                                    Tag tag = Tag::nhwc) {
  return {{shape.n, shape.c, shape.h, shape.w}, type, tag};
}

/// As the host stores it, or with `any` in the layout that a primitive will choose.
inline memory::desc filter_desc(const Window& window, memory::data_type type, bool any = false) {
  memory::dims dims{window.y.c / window.groups, window.filter().c, window.kernel.h,
                    window.kernel.w};
  if (window.groups > 1) {
    dims.insert(dims.begin(), window.groups);
  }
  return {dims, type, any ? Tag::any : window.groups > 1 ? Tag::gohwi : Tag::ohwi};
}

/// A convolution's last four arguments.
inline auto geometry_of(const Window& window) {
  const memory::dims pad{window.pad.h, window.pad.w};
  return std::tuple(memory::dims{window.stride.h, window.stride.w},
                    memory::dims{window.dilation.h - 1, window.dilation.w - 1}, pad, pad);
}

/// The best implementation that is safe. oneDNN 2 wraps a primitive's arguments in a descriptor,
/// which must outlive the search; oneDNN 3 takes them directly.
template <class Primitive, class... Hint>
auto describe(const Window& window, const auto& arguments, const dnnl::post_ops& post_ops,
              const Hint&... hint) {
  constexpr Pass pass =
      std::is_same_v<Primitive, dnnl::convolution_backward_weights> ? Pass::weights
      : std::is_same_v<Primitive, dnnl::convolution_backward_data>  ? Pass::data
                                                                    : Pass::forward;
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_post_ops(post_ops);
  const auto search = [&](const auto&... each) {
#if DNNL_VERSION_MAJOR >= 3
    typename Primitive::primitive_desc found(cpu_engine(), each..., hint..., attributes);
#else
    const typename Primitive::desc operation(each...);
    typename Primitive::primitive_desc found(operation, attributes, cpu_engine(), hint...);
#endif
    while (is_faulty(found.impl_info_str(), window, pass)) {
      if (!found.next_impl()) {
        throw dnnl::error(dnnl_unimplemented, "oneDNN has no safe kernel for this shape");
      }
    }
    return found;
  };
  return std::apply(search, arguments);
}

inline std::string engine_of(const dnnl::primitive_desc_base& chosen) {
  const std::string name = chosen.impl_info_str();
  // From oneDNN's cache, this implementation comes without the rest of its name.
  return "oneDNN " + (name.starts_with("ip:") ? "inner product" : name);
}

/// Returns what `make` does. If oneDNN has no kernel for it, the node is refused.
auto or_refuse(const Node& node, const auto& make) {
  try {
    return make();
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_unimplemented) {
      node.refuse(error.what());
    }
    throw;
  }
}

/// A primitive whose arguments are described once, so that a run only gives their addresses.
class BoundPrimitive {
public:
  /// Each argument is a DNNL_ARG_ number with its descriptor.
  BoundPrimitive(dnnl::primitive primitive,
                 const std::vector<std::pair<int, memory::desc>>& arguments)
      : primitive_(std::move(primitive)) {
    ordered_.reserve(arguments.size());
    for (const auto& [name, desc] : arguments) {
      named_[name] = ordered_.emplace_back(desc, cpu_engine(), nullptr);
    }
  }

  /// In the order of the arguments. It waits for the result.
  void operator()(std::initializer_list<void*> addresses) const {
    auto argument = ordered_.begin();
    for (void* address : addresses) {
      (argument++)->set_data_handle(address);
    }
    primitive_.execute(stream_, named_);
    stream_.wait();
  }

private:
  dnnl::primitive primitive_;
  std::vector<memory> ordered_; // Handles to the same objects as the next.
  std::unordered_map<int, memory> named_;
  mutable dnnl::stream stream_{cpu_engine()};
};

/// It takes the source and the destination.
inline BoundPrimitive make_reorder(const memory::desc& from, const memory::desc& to) {
  return {dnnl::reorder({cpu_engine(), from, cpu_engine(), to}),
          {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}};
}

} // namespace bh::onednn
