#include "sgd_cuda/update.hpp"

namespace bh::cuda {
namespace {

bh_span part_of(const bh_span& span, std::uint64_t first) {
  if (span.data == nullptr) {
    return span;
  }
  return {offset_by(span.data, first * bh_dtype_bytes(span.dtype)),
          std::min(SgdChunk::most_elements, span.count - first), span.dtype};
}

class Sgd : public SgdBase {
public:
  Sgd(const Device& device, const Options& options, std::vector<bh_parameter> given)
      : SgdBase(device, options, std::move(given)) {
    check(cudaSetDevice(device.raw().index), "selecting the GPU");
    std::vector<SgdChunk> chunks;
    for (std::size_t i = 0; i < parameters().size(); ++i) {
      const bh_parameter& parameter = parameters()[i];
      if (parameter.weight.dtype == BH_F64) {
        throw Unsupported("sgd: fp64 weights are not supported on a GPU");
      }
      const bh_span speeds{velocity(i), parameter.weight.count, parameter.weight.dtype};
      for (std::uint64_t first = 0; first < speeds.count; first += SgdChunk::most_elements) {
        chunks.push_back({part_of(parameter.weight, first), part_of(parameter.gradient, first),
                          part_of(parameter.copy, first), part_of(speeds, first).data});
      }
    }
    chunk_count_ = static_cast<unsigned>(chunks.size());
    chunks_ = device.allocate_copy(chunks.data(), chunks.size() * sizeof(SgdChunk));
  }

  void step(const bh_step_state* state, bh_stream stream) const {
    sgd_update(static_cast<const SgdChunk*>(chunks_.get()), chunk_count_, settings(), state,
               native(stream));
  }

private:
  Buffer chunks_;
  unsigned chunk_count_ = 0;
};

} // namespace
} // namespace bh::cuda

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::optimizer_table<bh::cuda::Sgd>>(
      {.name = "sgd",
       .version = BH_VERSION,
       .description = "SGD by PyTorch's rule, in one launch",
       .device = "cuda",
       .options = bh::sgd_options});
}
