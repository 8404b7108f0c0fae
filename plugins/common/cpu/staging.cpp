#include "common/cpu/staging.hpp"

#include "common/cpu/half_arrays.hpp"

#include <bench_host/dense.hpp>

namespace bh::cpu {
namespace {

bool is_dense(const Tensor& tensor) {
  return same_layout(tensor.layout, channels_last(tensor.shape));
}

template <class T> bool usable_in_place(const Tensor& tensor) {
  return is_dense(tensor) &&
         with_type(tensor.dtype, [](auto zero) { return std::is_same_v<decltype(zero), T>; });
}

template <class T> std::uint64_t staged_bytes(const Tensor& tensor) {
  return round_up(tensor.shape.elements() * std::int64_t{sizeof(T)}, buffer_alignment);
}

template <class T> void stage_in(const Operand& operand, T* dense) {
  const Tensor& tensor = *operand.tensor;
  if constexpr (std::is_same_v<T, float>) {
    if (tensor.dtype == BH_F16 && is_dense(tensor)) {
      widen(static_cast<const Half*>(operand.data), dense, tensor.shape.elements());
      return;
    }
  }
  read_dense(tensor, operand.data, dense);
}

template <class T> void stage_out(const Operand& operand, const T* dense) {
  const Tensor& tensor = *operand.tensor;
  if constexpr (std::is_same_v<T, float>) {
    if (tensor.dtype == BH_F16 && is_dense(tensor) && !operand.add) {
      narrow(dense, static_cast<Half*>(operand.data), tensor.shape.elements());
      return;
    }
  }
  write_dense(tensor, operand.data, dense, operand.add);
}

template <class T> void run_staged(const OpCall& call, const Loop<T>& loop) {
  Arrays<T> arrays{.in = {}, .out = {}, .scratch = call.scratch, .state = call.state};
  const auto place = [&](const Operand& operand) {
    void* data = operand.data;
    if (operand.add || !usable_in_place<T>(*operand.tensor)) {
      data = arrays.scratch;
      arrays.scratch = offset_by(data, staged_bytes<T>(*operand.tensor));
    }
    return Array<T>{operand.tensor->shape, static_cast<T*>(data)};
  };
  for (const Operand& input : call.inputs) {
    if (T* data = arrays.in.emplace_back(place(input)).data; data != input.data) {
      stage_in(input, data);
    }
  }
  for (const Operand& output : call.outputs) {
    arrays.out.push_back(place(output));
  }
  loop(arrays);
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    if (arrays.out[i].data != call.outputs[i].data) {
      stage_out(call.outputs[i], arrays.out[i].data);
    }
  }
}

} // namespace

template <class T>
Kernel staged_kernel(const Graph& graph, const Node& node, Loop<T> loop,
                     std::uint64_t scratch_bytes) {
  for (const auto* tensors : {&node.inputs, &node.outputs}) {
    for (const std::int32_t index : *tensors) {
      const Tensor& tensor = graph.tensors[index];
      if (tensor.role == BH_GRADIENT || !usable_in_place<T>(tensor)) {
        scratch_bytes += staged_bytes<T>(tensor);
      }
    }
  }
  return {[loop = std::move(loop)](const OpCall& call) { run_staged(call, loop); },
          std::is_same_v<T, double> ? "fp64 loop" : "fp32 loop", scratch_bytes};
}

template Kernel staged_kernel(const Graph&, const Node&, Loop<float>, std::uint64_t);
template Kernel staged_kernel(const Graph&, const Node&, Loop<double>, std::uint64_t);
template Kernel staged_kernel(const Graph&, const Node&, Loop<BFloat>, std::uint64_t);

} // namespace bh::cpu
