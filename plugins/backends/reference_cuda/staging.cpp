#include "backends/reference_cuda/staging.hpp"

#include "backends/reference_cuda/checker.hpp"
#include "backends/view_axes.hpp"

namespace bh::reference_cuda {
namespace {

bool usable_in_place(const Tensor& tensor) {
  return tensor.dtype == BH_F64 && ViewAxes(view_of(tensor, nullptr)).dense();
}

std::uint64_t staged_bytes(const Tensor& tensor) {
  return round_up(tensor.shape.elements() * std::int64_t{sizeof(double)}, buffer_alignment);
}

bh_view dense_view(const Array& array) {
  return view_of({"", array.shape, BH_F64, BH_ACTIVATION, BH_INTERNAL, channels_last(array.shape)},
                 array.data);
}

void copy(const bh_view& from, const bh_view& to, bool add, bh_stream stream) {
  convert_view({sizeof(bh_conversion), from, to, add ? 1.0 : 0.0, 1, 0, 0, 0, 0}, stream);
}

void run_staged(const OpCall& call, const Launch& launch) {
  Arrays arrays{{}, {}, static_cast<double*>(call.scratch), call.state, cuda::native(call.stream)};
  const auto place = [&](const Operand& operand) {
    auto* data = static_cast<double*>(operand.data);
    if (operand.add || !usable_in_place(*operand.tensor)) {
      data = arrays.scratch;
      arrays.scratch += staged_bytes(*operand.tensor) / sizeof(double);
    }
    return Array{operand.tensor->shape, data};
  };
  for (const Operand& input : call.inputs) {
    if (const Array& array = arrays.in.emplace_back(place(input)); array.data != input.data) {
      copy(view_of(*input.tensor, input.data), dense_view(array), false, call.stream);
    }
  }
  for (const Operand& output : call.outputs) {
    arrays.out.push_back(place(output));
  }
  launch(arrays);
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    if (const Operand& output = call.outputs[i]; arrays.out[i].data != output.data) {
      copy(dense_view(arrays.out[i]), view_of(*output.tensor, output.data), output.add,
           call.stream);
    }
  }
}

} // namespace

Kernel staged_kernel(const Graph& graph, const Node& node, Launch launch,
                     std::uint64_t scratch_bytes) {
  for (const auto* tensors : {&node.inputs, &node.outputs}) {
    for (const std::int32_t index : *tensors) {
      const Tensor& tensor = graph.tensors[index];
      if (tensor.role == BH_GRADIENT || !usable_in_place(tensor)) {
        scratch_bytes += staged_bytes(tensor);
      }
    }
  }
  return {[launch = std::move(launch)](const OpCall& call) { run_staged(call, launch); },
          "fp64 kernel", scratch_bytes};
}

} // namespace bh::reference_cuda
