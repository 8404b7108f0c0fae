// Unscales, updates and rewrites the half copy of every parameter in one launch. A thread owns 8
// elements. Memory-bound: for SGD at O1, 12 bytes read and 10 written per weight.
// Built once for each method, which BH_METHOD names.

#include "common/cuda/elements.cuh"
#include "optimizers/adam.hpp"
#include "optimizers/sgd.hpp"
#include "optimizers/state.hpp"

namespace bh::cuda {

inline constexpr int update_block = 256;
inline constexpr std::uint64_t chunk_elements = std::uint64_t{update_block} * pack_size;

/// One block's share of one parameter. The weight's count holds for all the arrays.
template <int Arrays> struct Chunk {
  bh_span weight;
  bh_span gradient;
  bh_span copy;
  bh_span state[Arrays];
};

/// A span without data reads as zeros.
__device__ inline Floats load_span(const bh_span& span, unsigned pack) {
  return span.data != nullptr ? load_floats(span.data, static_cast<bh_dtype>(span.dtype), pack)
                              : Floats{};
}

__device__ inline void store_span(const bh_span& span, unsigned pack, const Floats& values) {
  if (span.data != nullptr) {
    store_floats(span.data, static_cast<bh_dtype>(span.dtype), pack, values);
  }
}

template <class Method, int Arrays>
__global__ void __launch_bounds__(update_block)
    update_weights(const Chunk<Arrays>* chunks, const Method method, const bh_step_state* now) {
  wait_for_prior_grids();
  const Chunk<Arrays> chunk = chunks[blockIdx.x];
  const unsigned pack = threadIdx.x;
  if (now->overflow != 0 || pack >= chunk.weight.count / pack_size) {
    return;
  }
  Floats weight = load_span(chunk.weight, pack);
  const Floats gradient = load_span(chunk.gradient, pack);
  Floats stored[Arrays];
#pragma unroll
  for (int k = 0; k < Arrays; ++k) {
    stored[k] = load_span(chunk.state[k], pack);
  }
  const typename Method::template Step<float> step(method, *now);
#pragma unroll
  for (int i = 0; i < pack_size; ++i) {
    float state[Arrays];
#pragma unroll
    for (int k = 0; k < Arrays; ++k) {
      state[k] = stored[k].at[i];
    }
    step.apply(weight.at[i], state, gradient.at[i]);
#pragma unroll
    for (int k = 0; k < Arrays; ++k) {
      stored[k].at[i] = state[k];
    }
  }
  store_span(chunk.weight, pack, weight);
  store_span(chunk.copy, pack, weight);
#pragma unroll
  for (int k = 0; k < Arrays; ++k) {
    store_span(chunk.state[k], pack, stored[k]);
  }
}

template <class Method> class Optimizer : public OptimizerState<Method> {
public:
  Optimizer(const Device& device, const Options& options, std::vector<bh_parameter> given)
      : OptimizerState<Method>(device, options, std::move(given)) {
    check(cudaSetDevice(device.raw().index), "selecting the GPU");
    std::vector<Piece> chunks;
    for (std::size_t i = 0; i < this->parameters().size(); ++i) {
      const bh_parameter& parameter = this->parameters()[i];
      require_gpu_type(parameter.weight.dtype);
      for (std::uint64_t first = 0; first < parameter.weight.count; first += chunk_elements) {
        chunks.push_back({part_of(parameter.weight, first),
                          part_of(parameter.gradient, first),
                          part_of(parameter.copy, first),
                          {}});
        for (int k = 0; k < Method::state_per_weight; ++k) {
          chunks.back().state[k] = part_of(this->state(i, k), first);
        }
      }
    }
    chunk_count_ = static_cast<unsigned>(chunks.size());
    chunks_ = device.allocate_copy(chunks.data(), chunks.size() * sizeof(Piece));
  }

  void step(const bh_step_state* now, bh_stream stream) const {
    launch(update_weights<Method, Method::state_per_weight>, {chunk_count_, update_block},
           native(stream), static_cast<const Piece*>(chunks_.get()), this->method(), now);
  }

private:
  using Piece = Chunk<Method::state_per_weight>;

  static bh_span part_of(const bh_span& span, std::uint64_t first) {
    if (span.data == nullptr) {
      return span;
    }
    return {offset_by(span.data, first * bh_dtype_bytes(span.dtype)),
            std::min(chunk_elements, span.count - first), span.dtype};
  }

  Buffer chunks_;
  unsigned chunk_count_ = 0;
};

} // namespace bh::cuda

const bh_plugin* bh_plugin_entry() {
  return bh::describe_optimizer<bh::cuda::Optimizer, bh::BH_METHOD>("cuda");
}
