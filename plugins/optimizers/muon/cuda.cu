// All parameters at once. In the passes over their elements a block owns 2,048 of one parameter's,
// and is bound by memory. Matrices of one shape make one batch of the matmul op's kernel, whose
// operands have rows padded by zeros to a multiple of 8. While a batch leaves the GPU idle, smaller
// matrices join it, padded by zeros too, which the iteration keeps.
#include "common/cuda/matmul.hpp"
#include "common/cuda/row_teams.cuh"
#include "optimizers/muon/method.hpp"

namespace bh::muon {
namespace {

using namespace cuda;

constexpr std::uint32_t chunk_elements = 2048;

struct Resident {
  Matrix matrix;
  float* velocity;
  std::int64_t x_start; ///< In elements. A vector has no X.
  std::int64_t pitch;
  std::uint32_t first_chunk;
  std::uint32_t chunk_count;
};

/// All pointers are device memory.
struct Pass {
  Method method;
  const Resident* residents = nullptr;
  const std::uint32_t* owners = nullptr; ///< Each chunk's parameter.
  Squares* partial = nullptr;            ///< By chunk.
  Squares* total = nullptr;              ///< By parameter.
  void* x = nullptr;
  const bh_step_state* now = nullptr;

  __device__ std::uint32_t owner() const { return owners[blockIdx.x]; }

  /// Calls visit(element, its place in the spans) for this thread's share of the block's chunk.
  template <class Visit> __device__ void each(const Resident& resident, Visit visit) const {
    const std::uint32_t first = (blockIdx.x - resident.first_chunk) * chunk_elements;
    const std::uint32_t end = min(first + chunk_elements, resident.matrix.elements());
    for (std::uint32_t i = first + threadIdx.x; i < end; i += team_block) {
      visit(i, resident.matrix.place(i));
    }
  }
};

__device__ float load(const bh_span& span, std::int64_t place) {
  return load_float(span.data, static_cast<bh_dtype>(span.dtype), place);
}

__device__ void store(const bh_span& span, std::int64_t place, float value) {
  if (span.data != nullptr) {
    store_float(span.data, static_cast<bh_dtype>(span.dtype), place, value);
  }
}

__device__ void store_block_sum(const Squares& own, Squares* by_block) {
  const Squares sum{sum_threads(own.direction, team_block), sum_threads(own.weight, team_block)};
  if (threadIdx.x == 0) {
    by_block[blockIdx.x] = sum;
  }
}

__global__ void __launch_bounds__(team_block) advance_velocities(const Pass pass) {
  wait_for_prior_grids();
  if (pass.now->overflow != 0) {
    return;
  }
  const Resident resident = pass.residents[pass.owner()];
  const Step step(pass.method, *pass.now);
  Squares own;
  pass.each(resident, [&](std::uint32_t i, std::int64_t place) {
    const float gradient = load(resident.matrix.parameter.gradient, place);
    const float velocity = resident.velocity[i] =
        step.next_velocity(resident.velocity[i], gradient);
    const double direction = step.direction(velocity, gradient);
    const double weight = load(resident.matrix.parameter.weight, place);
    own.direction += direction * direction;
    own.weight += weight * weight;
  });
  store_block_sum(own, pass.partial);
}

// A block for each parameter.
__global__ void __launch_bounds__(team_block) add_chunks(const Pass pass) {
  wait_for_prior_grids();
  const Resident& resident = pass.residents[blockIdx.x];
  Squares own;
  for (std::uint32_t i = threadIdx.x; i < resident.chunk_count; i += team_block) {
    own.direction += pass.partial[resident.first_chunk + i].direction;
    own.weight += pass.partial[resident.first_chunk + i].weight;
  }
  store_block_sum(own, pass.total);
}

// In a skipped step the iteration goes on with the last step's X, and nothing reads its result.
__global__ void __launch_bounds__(team_block) fill_x(const Pass pass) {
  wait_for_prior_grids();
  const Resident resident = pass.residents[pass.owner()];
  if (pass.now->overflow != 0 || resident.matrix.is_vector()) {
    return;
  }
  const Step step(pass.method, *pass.now);
  const float normaliser = Step::normaliser(pass.total[pass.owner()]);
  pass.each(resident, [&](std::uint32_t i, std::int64_t place) {
    const float gradient = load(resident.matrix.parameter.gradient, place);
    store_float(pass.x, pass.method.dtype,
                resident.x_start + resident.matrix.place_in_x(i, resident.pitch),
                normaliser * step.direction(resident.velocity[i], gradient));
  });
}

__global__ void __launch_bounds__(team_block) update_weights(const Pass pass) {
  wait_for_prior_grids();
  if (pass.now->overflow != 0) {
    return;
  }
  const Resident resident = pass.residents[pass.owner()];
  const Matrix& matrix = resident.matrix;
  const Step step(pass.method, *pass.now);
  const float gain = step.weight_gain(matrix, pass.total[pass.owner()]);
  const float rate = step.rate(matrix);
  pass.each(resident, [&](std::uint32_t i, std::int64_t place) {
    const float change =
        matrix.is_vector()
            ? step.direction(resident.velocity[i], load(matrix.parameter.gradient, place))
            : load_float(pass.x, pass.method.dtype,
                         resident.x_start + matrix.place_in_x(i, resident.pitch));
    const float weight = gain * load(matrix.parameter.weight, place) - rate * change;
    store(matrix.parameter.weight, place, weight);
    store(matrix.parameter.copy, place, weight);
  });
}

/// sum = keep * sum + gain * term.
struct Combine {
  bh_dtype dtype;
  float keep;
  void* sum;
  float gain;
  const void* term;

  __device__ void operator()(std::int64_t pack) const {
    store_floats(sum, dtype, pack,
                 load_floats(sum, dtype, pack) * keep + load_floats(term, dtype, pack) * gain);
  }
};

/// Parameters by their X's height and width, largest first.
using ByShape =
    std::map<std::pair<std::int64_t, std::int64_t>, std::vector<std::size_t>, std::greater<>>;

/// A batch's first member has its shape.
std::vector<std::vector<std::size_t>> batches_of(const ByShape& by_shape) {
  constexpr std::int64_t elements_at_once = 4 << 20;
  std::vector<std::vector<std::size_t>> batches;
  ByShape::key_type open;
  for (const auto& [shape, members] : by_shape) {
    if (shape.second > open.second ||
        (std::ssize(batches.back()) + std::ssize(members)) * open.first * open.second >
            elements_at_once) {
      open = shape;
      batches.emplace_back();
    }
    batches.back().insert(batches.back().end(), members.begin(), members.end());
  }
  return batches;
}

class CudaMuon : public State {
public:
  CudaMuon(const Device& device, const Options& options,
           const std::vector<bh_parameter>& parameters)
      : State(device, options, parameters), pass_{method()} {
    check(cudaSetDevice(device.raw().index), "selecting the GPU");
    std::vector<Resident> residents;
    std::vector<std::uint32_t> owners;
    ByShape by_shape;
    for (const Matrix& matrix : matrices()) {
      require_gpu_type(matrix.parameter.weight.dtype);
      const auto index = static_cast<std::uint32_t>(residents.size());
      const std::uint32_t chunks = (matrix.elements() + chunk_elements - 1) / chunk_elements;
      residents.push_back(
          {matrix, velocity(index), 0, 0, static_cast<std::uint32_t>(owners.size()), chunks});
      owners.insert(owners.end(), chunks, index);
      if (!matrix.is_vector()) {
        by_shape[{matrix.height(), matrix.width()}].push_back(index);
      }
    }
    for (const std::vector<std::size_t>& members : batches_of(by_shape)) {
      add_batch(members, residents);
    }
    chunk_count_ = static_cast<unsigned>(owners.size());
    if (residents.empty()) {
      return;
    }
    const auto keep = [&](Buffer buffer) { return memory_.emplace_back(std::move(buffer)).get(); };
    const auto zeros = [&](std::uint64_t bytes) { return keep(device.allocate_zeroed(bytes)); };
    pass_.residents = static_cast<const Resident*>(
        keep(device.allocate_copy(residents.data(), residents.size() * sizeof(Resident))));
    pass_.owners = static_cast<const std::uint32_t*>(
        keep(device.allocate_copy(owners.data(), owners.size() * sizeof(std::uint32_t))));
    pass_.partial = static_cast<Squares*>(zeros(owners.size() * sizeof(Squares)));
    pass_.total = static_cast<Squares*>(zeros(residents.size() * sizeof(Squares)));
    pass_.x = zeros(bytes_of(x_elements_));
    product_ = zeros(bytes_of(x_elements_));
    gram_ = zeros(bytes_of(gram_elements_));
    gram_squared_ = zeros(bytes_of(gram_elements_));
  }

  /// A run that diverged has left NaN in the padding.
  void restart(bh_stream stream) const {
    State::restart(stream);
    check(cudaMemsetAsync(pass_.x, 0, bytes_of(x_elements_), native(stream)), "cudaMemsetAsync");
  }

  void step(const bh_step_state* now, bh_stream given) const {
    const cudaStream_t stream = native(given);
    Pass pass = pass_;
    pass.now = now;
    launch(advance_velocities, {chunk_count_, team_block}, stream, pass);
    launch(add_chunks, {static_cast<unsigned>(matrices().size()), team_block}, stream, pass);
    launch(fill_x, {chunk_count_, team_block}, stream, pass);
    for (int i = 0; i < method().iterations && !batches_.empty(); ++i) {
      iterate(stream);
    }
    launch(update_weights, {chunk_count_, team_block}, stream, pass);
  }

private:
  struct Batch {
    std::uint64_t x_offset; ///< Both in bytes.
    std::uint64_t gram_offset;
    MatmulEngine gram;
    MatmulEngine square;
    MatmulEngine product;
  };

  std::uint64_t bytes_of(std::int64_t elements) const {
    return elements * bh_dtype_bytes(method().dtype);
  }

  void add_batch(const std::vector<std::size_t>& members, std::vector<Resident>& residents) {
    constexpr std::int64_t aligned_elements = 128;
    const auto height = static_cast<int>(matrices()[members[0]].height());
    const auto width = static_cast<int>(matrices()[members[0]].width());
    const auto engine = [&](int n, int k, bool transpose_b) {
      return matmul_engine({.batch = std::ssize(members),
                            .m = height,
                            .n = n,
                            .k = k,
                            .transpose_b = transpose_b,
                            .dtype = method().dtype});
    };
    batches_.push_back({bytes_of(x_elements_), bytes_of(gram_elements_),
                        engine(height, width, true), engine(height, height, false),
                        engine(width, height, false)});
    for (const std::size_t member : members) {
      residents[member].x_start = x_elements_;
      residents[member].pitch = round_up(width, pack_size);
      x_elements_ += height * residents[member].pitch;
      gram_elements_ += height * round_up(height, pack_size);
    }
    x_elements_ = round_up(x_elements_, aligned_elements);
    gram_elements_ = round_up(gram_elements_, aligned_elements);
  }

  void iterate(cudaStream_t stream) const {
    for (const Batch& batch : batches_) {
      void* x = offset_by(pass_.x, batch.x_offset);
      void* gram = offset_by(gram_, batch.gram_offset);
      batch.gram.run(x, x, gram, stream);
      batch.square.run(gram, gram, offset_by(gram_squared_, batch.gram_offset), stream);
    }
    launch_flat(gram_elements_ / pack_size, stream,
                Combine{method().dtype, coefficient_b, gram_, coefficient_c, gram_squared_});
    for (const Batch& batch : batches_) {
      batch.product.run(offset_by(gram_, batch.gram_offset), offset_by(pass_.x, batch.x_offset),
                        offset_by(product_, batch.x_offset), stream);
    }
    launch_flat(x_elements_ / pack_size, stream,
                Combine{method().dtype, coefficient_a, pass_.x, 1, product_});
  }

  Pass pass_;
  unsigned chunk_count_ = 0;
  std::vector<Batch> batches_;
  std::int64_t x_elements_ = 0;
  std::int64_t gram_elements_ = 0;
  std::vector<Buffer> memory_;
  void* product_ = nullptr;
  void* gram_ = nullptr;
  void* gram_squared_ = nullptr;
};

} // namespace
} // namespace bh::muon

const bh_plugin* bh_plugin_entry() { return bh::muon::describe<bh::muon::CudaMuon>("cuda"); }
