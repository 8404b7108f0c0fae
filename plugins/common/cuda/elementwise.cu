// Kernels in which one thread maps one pack of 8 elements. All are memory-bound.
#include "common/cuda/elements.cuh"
#include "common/cuda/kernels.hpp"

#include <bench_host/random.hpp>

namespace bh::cuda {
namespace {

struct Convert {
  const void* from;
  bh_dtype from_dtype;
  Destination to;

  __device__ void operator()(std::int64_t pack) const {
    Floats value = load_floats(from, from_dtype, pack);
    if (to.add) {
      const Floats old = load_floats(to.data, to.dtype, pack);
#pragma unroll
      for (int i = 0; i < pack_size; ++i) {
        value.at[i] += old.at[i];
      }
    }
    if (to.data != from) {
      value = store_floats(to.data, to.dtype, pack, value);
    }
    if (to.overflow != nullptr && !all_finite(value)) {
      *to.overflow = 1;
    }
  }
};

struct FillRandom {
  bh_span values;

  __device__ void operator()(std::int64_t i) const {
    store_float(values.data, static_cast<bh_dtype>(values.dtype), i,
                static_cast<float>(random_signed(0, i)));
  }
};

struct PassIfPositive {
  __device__ float operator()(float value, float key) const { return key <= 0 ? 0.0F : value; }
};

struct Sum {
  __device__ float operator()(float a, float b) const { return a + b; }
};

template <class T, class Function> struct Binary {
  const void* a;
  const void* b;
  void* y;

  __device__ void operator()(std::int64_t pack) const {
    Floats left = convert_pack<float>(load_pack<T>(a, pack));
    const Floats right = convert_pack<float>(load_pack<T>(b, pack));
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      left.at[i] = Function{}(left.at[i], right.at[i]);
    }
    store_pack(y, pack, convert_pack<T>(left));
  }
};

template <class Function>
void launch_binary(const Rows& rows, const void* a, const void* b, void* y, cudaStream_t stream) {
  with_gpu_type(rows.dtype, [&](auto zero) {
    launch_flat(rows.packs(), stream, Binary<decltype(zero), Function>{a, b, y});
  });
}

template <class T> struct ApplyMask {
  const void* dy;
  const std::uint8_t* mask;
  void* dx;

  __device__ void operator()(std::int64_t pack) const {
    Floats value = convert_pack<float>(load_pack<T>(dy, pack));
    const unsigned bits = mask[pack];
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      value.at[i] = masked(value.at[i], bits, i);
    }
    store_pack(dx, pack, convert_pack<T>(value));
  }
};

struct Dropout {
  Rows rows;
  std::int64_t rows_per_sample;
  DropoutRule rule;
  const bh_step_state* state;
  const void* x;
  void* y;

  __device__ void operator()(std::int64_t pack) const {
    const std::int64_t row = pack / rows.packs_per_row();
    const std::uint64_t sample = state->cursor + row / rows_per_sample;
    const std::int64_t first =
        row % rows_per_sample * rows.channels + pack % rows.packs_per_row() * pack_size;
    const auto gain = static_cast<float>(rule.gain());
    Floats value = load_floats(x, rows.dtype, pack);
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      value.at[i] = rule.keeps(sample, first + i) ? value.at[i] * gain : 0.0F;
    }
    store_floats(y, rows.dtype, pack, value);
  }
};

} // namespace

void convert(const bh_span& from, const Destination& to, cudaStream_t stream) {
  require_gpu_type(from.dtype);
  require_gpu_type(to.dtype);
  launch_flat(static_cast<std::int64_t>(from.count) / pack_size, stream,
              Convert{from.data, static_cast<bh_dtype>(from.dtype), to});
}

void fill_random(const bh_span& values, cudaStream_t stream) {
  launch_flat(static_cast<std::int64_t>(values.count), stream, FillRandom{values});
}

void relu(const Rows& rows, const void* x, void* y, cudaStream_t stream) {
  launch_binary<PassIfPositive>(rows, x, x, y, stream);
}

void relu_backward(const Rows& rows, const void* dy, const void* y, void* dx, cudaStream_t stream) {
  launch_binary<PassIfPositive>(rows, dy, y, dx, stream);
}

void apply_mask(const Rows& rows, const void* dy, const std::uint8_t* mask, void* dx,
                cudaStream_t stream) {
  with_gpu_type(rows.dtype, [&](auto zero) {
    launch_flat(rows.packs(), stream, ApplyMask<decltype(zero)>{dy, mask, dx});
  });
}

void add(const Rows& rows, const void* a, const void* b, void* y, cudaStream_t stream) {
  launch_binary<Sum>(rows, a, b, y, stream);
}

void dropout(const Rows& rows, std::int64_t samples, const DropoutRule& rule,
             const bh_step_state* state, const void* x, void* y, cudaStream_t stream) {
  launch_flat(rows.packs(), stream, Dropout{rows, rows.count / samples, rule, state, x, y});
}

} // namespace bh::cuda
