#include "backends/reference_cuda/checker.hpp"

#include "backends/reference_cuda/views.cuh"

namespace bh::reference_cuda {
namespace {

/// Calls visit(first element) for each of this thread's batches, in order.
template <class Visit> __device__ void for_each_batch(std::int64_t elements, Visit visit) {
  const std::int64_t step = std::int64_t{gridDim.x} * block_elements;
  for (std::int64_t i = blockIdx.x * block_elements + threadIdx.x; i < elements; i += step) {
    visit(i);
  }
}

int blocks_for(const DeviceView& view, std::int64_t most) {
  return static_cast<int>(
      std::clamp<std::int64_t>(ceil_div(view.elements(), block_elements), 1, most));
}

// The formula of bh_conversion, a batch to a thread. Memory-bound.
__global__ void convert_kernel(bh_conversion rule, DeviceView from, DeviceView to) {
  for_each_batch(to.elements(), [&](std::int64_t first) {
    Batch values;
    from.read(first, values);
    if (rule.relative_noise != 0 || rule.absolute_noise != 0) {
      for (int i = 0; i < batch_size; ++i) {
        const double r = random_signed(rule.key, batch_index(first, i));
        values[i] = values[i] * (rule.gain + rule.relative_noise * r) + rule.offset +
                    rule.absolute_noise * r;
      }
    } else if (rule.gain != 1 || rule.offset != 0) {
      for (double& value : values) {
        value = value * rule.gain + rule.offset;
      }
    }
    if (rule.keep != 0) {
      Batch old;
      to.read(first, old);
      for (int i = 0; i < batch_size; ++i) {
        values[i] += rule.keep * old[i];
      }
    }
    to.write(first, values);
  });
}

// Copies each element of the evidence to the log, one to a thread. Bound by two loads' latency.
__global__ void record_kernel(bh_evidence evidence) {
  const std::uint64_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < evidence.element_count) {
    const bh_element element = evidence.elements[i];
    const std::uint64_t cursor = evidence.state->cursor;
    double value = 0;
    with_device_type(element.dtype, [&](auto zero) {
      value = widened(*static_cast<const decltype(zero)*>(element.address));
    });
    const std::uint64_t row = cursor / evidence.samples_per_row % evidence.rows;
    evidence.log[row * evidence.element_count + i] = static_cast<float>(value);
  }
}

/// The errors of some of the elements.
struct Errors {
  double squares;
  double times_expected;
  double worst;
  std::int64_t worst_index;

  __device__ void operator+=(const Errors& other) {
    squares += other.squares;
    times_expected += other.times_expected;
    if (other.worst > worst || (other.worst == worst && other.worst_index < worst_index)) {
      worst = other.worst;
      worst_index = other.worst_index;
    }
  }
};

/// What each block of a comparison found.
struct Partials {
  double expected_squares[full_grid];
  Errors errors[full_grid];
};

/// Every thread gets the sum over the block. A kernel may call it once for each T.
template <class T> __device__ T block_sum(T value) {
  __shared__ T values[block_threads];
  values[threadIdx.x] = value;
  for (unsigned half = block_threads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) {
      values[threadIdx.x] += values[threadIdx.x + half];
    }
  }
  __syncthreads();
  return values[0];
}

template <class T> __device__ T block_sum(const T* values, unsigned count) {
  T sum{};
  for (unsigned i = threadIdx.x; i < count; i += block_threads) {
    sum += values[i];
  }
  return block_sum(sum);
}

// A comparison's first pass: each block's sum of expected^2. Memory-bound.
__global__ void squares_kernel(DeviceView expected, Partials* partials) {
  double sum = 0;
  for_each_batch(expected.elements(), [&](std::int64_t first) {
    Batch values;
    expected.read(first, values);
    for (const double value : values) {
      sum += value * value;
    }
  });
  sum = block_sum(sum);
  if (threadIdx.x == 0) {
    partials->expected_squares[blockIdx.x] = sum;
  }
}

// The second pass, on the same grid: each block's errors. Memory-bound.
__global__ void errors_kernel(DeviceView actual, DeviceView expected, Partials* partials) {
  const double floor =
      error_floor(block_sum(partials->expected_squares, gridDim.x), expected.elements());
  Errors errors{};
  for_each_batch(expected.elements(), [&](std::int64_t first) {
    Batch found;
    Batch wanted;
    actual.read(first, found);
    expected.read(first, wanted);
    for (int i = 0; i < batch_size; ++i) {
      const double error = found[i] - wanted[i];
      // Dividing 0 takes the slow path of the division.
      const double ratio = error == 0 ? 0 : relative_error(found[i], wanted[i], floor);
      errors += Errors{error * error, error * wanted[i], ratio, batch_index(first, i)};
    }
  });
  errors = block_sum(errors);
  if (threadIdx.x == 0) {
    partials->errors[blockIdx.x] = errors;
  }
}

// One block adds up what the `blocks` of the two passes found. Bound by latency.
__global__ void result_kernel(DeviceView actual, DeviceView expected, const Partials* partials,
                              unsigned blocks, bh_comparison* result) {
  const double squares = block_sum(partials->expected_squares, blocks);
  const Errors errors = block_sum(partials->errors, blocks);
  if (threadIdx.x == 0) {
    Batch found;
    Batch wanted;
    actual.read(errors.worst_index, found);
    expected.read(errors.worst_index, wanted);
    *result = {sizeof(bh_comparison), squares,  errors.squares, errors.times_expected, errors.worst,
               errors.worst_index,    found[0], wanted[0]};
  }
}

class Checker {
public:
  explicit Checker(const Device& device) : stream_(device.stream()) {
    require_gpu(device);
    partials_ = device.allocate(sizeof(Partials));
    bh_comparison* pinned = nullptr;
    cuda::check(cudaMallocHost(&pinned, sizeof *pinned), "cudaMallocHost");
    result_.reset(pinned);
  }

  void convert(const bh_conversion& rule) { convert_view(rule, stream_); }

  void record(const bh_evidence& evidence) {
    constexpr int threads = 128;
    const std::uint64_t blocks = (evidence.element_count + threads - 1) / threads;
    if (blocks > 0) {
      record_kernel<<<blocks, threads, 0, cuda::native(stream_)>>>(evidence);
      check_launch();
    }
  }

  bh_comparison compare(const bh_view& actual_view, const bh_view& expected_view) {
    require_dims_of(expected_view, actual_view);
    const DeviceView actual(actual_view);
    const DeviceView expected(expected_view);
    const int blocks = blocks_for(expected, full_grid);
    auto* partials = static_cast<Partials*>(partials_.get());
    cudaStream_t stream = cuda::native(stream_);
    squares_kernel<<<blocks, block_threads, 0, stream>>>(expected, partials);
    errors_kernel<<<blocks, block_threads, 0, stream>>>(actual, expected, partials);
    result_kernel<<<1, block_threads, 0, stream>>>(actual, expected, partials, blocks,
                                                   result_.get());
    check_launch();
    cuda::check(cudaStreamSynchronize(stream), "waiting for the GPU");
    return *result_;
  }

  void drain() { cuda::check(cudaDeviceSynchronize(), "waiting for the GPU"); }

private:
  bh_stream stream_;
  Buffer partials_;
  cuda::Handle<bh_comparison*, cudaFreeHost> result_; // The GPU writes it in place.
};

} // namespace

constinit const bh_checker_table checker_table = checker_table_of<Checker>();

void require_gpu(const Device& device) {
  cudaError_t status = cudaSetDevice(device.raw().index);
  if (status == cudaSuccess) {
    cudaFuncAttributes attributes{}; // Asking also loads the kernel, before any step needs it.
    status = cudaFuncGetAttributes(&attributes, record_kernel);
  }
  if (status != cudaSuccess) {
    cudaGetLastError();
    throw Unsupported(std::string("there is no usable GPU: ") + cudaGetErrorString(status));
  }
  cudaPointerAttributes memory{};
  cuda::check(cudaPointerGetAttributes(&memory, device.allocate(1).get()), "asking about memory");
  if (memory.type == cudaMemoryTypeUnregistered) {
    throw Unsupported("there is no usable GPU: the device's memory is not CUDA's");
  }
}

void convert_view(const bh_conversion& rule, bh_stream stream) {
  require_dims_of(rule.to, rule.from);
  const DeviceView to(rule.to);
  convert_kernel<<<blocks_for(to, 16 * full_grid), block_threads, 0, cuda::native(stream)>>>(
      rule, DeviceView(rule.from), to);
  check_launch();
}

} // namespace bh::reference_cuda
