// Copies between tensors whose rows differ in length. Memory-bound.
#include "common/cuda/elements.cuh"
#include "common/cuda/kernels.hpp"

namespace bh::cuda {
namespace {

/// Copies `copied` units of each of `rows` rows, and zeroes the rest of what it writes. Unit is one
/// element, or a pack where every offset and count allows.
template <class Unit> struct CopyChannels {
  const Unit* from;
  Unit* to;
  std::int64_t rows;
  std::int64_t from_pitch;
  std::int64_t to_pitch;
  std::int64_t copied;
  std::int64_t written;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t row = i / written;
    const std::int64_t unit = i % written;
    to[row * to_pitch + unit] =
        row < rows && unit < copied ? from[row * from_pitch + unit] : Unit{};
  }
};

template <class Unit>
void launch_copy(const ChannelCopy& args, std::int64_t unit, cudaStream_t stream) {
  const std::int64_t to_pitch = padded(args.to_rows.channels);
  const bool ends_row = args.to_offset + args.channels == args.to_rows.channels;
  const std::int64_t written = (ends_row ? to_pitch - args.to_offset : args.channels) / unit;
  launch_flat(args.to_rows.count * written, stream,
              CopyChannels<Unit>{static_cast<const Unit*>(args.from) + args.from_offset / unit,
                                 static_cast<Unit*>(args.to) + args.to_offset / unit,
                                 args.to_rows.count, padded(args.from_rows.channels) / unit,
                                 to_pitch / unit, args.channels / unit, written});
}

} // namespace

void repitch(const Tensor& tensor, const void* from, void* to, bool to_padded,
             cudaStream_t stream) {
  const std::int64_t channels = tensor.shape.c;
  const std::int64_t from_pitch = to_padded ? channels : padded(channels);
  const std::int64_t to_pitch = to_padded ? padded(channels) : channels;
  with_gpu_type(tensor.dtype, [&](auto zero) {
    using T = decltype(zero);
    launch_flat(to_padded ? tensor.layout.extent : tensor.shape.elements(), stream,
                CopyChannels<T>{static_cast<const T*>(from), static_cast<T*>(to),
                                tensor.shape.pixels(), from_pitch, to_pitch, channels, to_pitch});
  });
}

void copy_channels(const ChannelCopy& args, cudaStream_t stream) {
  with_gpu_type(args.to_rows.dtype, [&](auto zero) {
    if ((args.from_offset | args.to_offset | args.channels) % pack_size == 0) {
      launch_copy<Pack<decltype(zero)>>(args, pack_size, stream);
    } else {
      launch_copy<decltype(zero)>(args, 1, stream);
    }
  });
}

} // namespace bh::cuda
