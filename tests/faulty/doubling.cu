#include "common/cuda/side_stream.hpp"
#include "doubling.hpp"
#include "waiting.cuh"

#include <cuda_fp16.h>

namespace bh::doubling {
namespace {

template <class T> __global__ void double_all(T* values, std::uint64_t count, bool late) {
  wait_ns(late ? 300'000 : 0);
  for (std::uint64_t i = threadIdx.x; i < count; i += blockDim.x) {
    values[i] = values[i] + values[i];
  }
}

class OnGpu {
public:
  OnGpu(const Device&, const Options& options) : late_(options.flag("late")) {}

  static Properties describe() { return {}; }

  void average(const bh_span& bucket, std::span<const bh_stream> after) {
    cudaStream_t stream = side_.after(after);
    if (bucket.dtype == BH_F16) {
      double_all<<<1, 256, 0, stream>>>(static_cast<__half*>(bucket.data), bucket.count, late_);
    } else if (bucket.dtype == BH_F32) {
      double_all<<<1, 256, 0, stream>>>(static_cast<float*>(bucket.data), bucket.count, late_);
    } else {
      throw Unsupported("it doubles only fp32 and fp16");
    }
  }

  void finish(bh_stream stream) { side_.join(stream); }

private:
  bool late_;
  cuda::SideStream side_;
};

} // namespace
} // namespace bh::doubling

const bh_plugin* bh_plugin_entry() { return bh::doubling::describe<bh::doubling::OnGpu>("cuda"); }
