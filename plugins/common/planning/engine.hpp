// One pass of one convolution or linear layer, and the engines that can run it.
#pragma once

#include "common/cuda/arithmetic.hpp"
#include "common/cuda/attention.hpp"
#include "common/window.hpp"

#include <bench_host/plugin.hpp>

#include <functional>
#include <optional>

namespace bh::planning {

/// The stream that a launch runs on, which it does not own.
struct Stream {
  cudaStream_t handle = nullptr;
  bool side = false; ///< It is the one that runs beside the main stream.
};

/// What an engine does to its result before it stores it. The tuning cache holds the numbers.
enum class EpilogueKind : std::uint8_t {
  none,
  bias_relu,      ///< Applies a ReLU, after a bias if there is one.
  statistics,     ///< Also sums each channel and its square.
  drelu,          ///< Applies a ReLU's mask to a gradient.
  drelu_sums,     ///< Also computes batch norm's two backward sums. There may be no mask.
  add_drelu_sums, ///< The same, after adding another gradient.
  bias_gradient,  ///< The weight gradient also sums dy.
  affine,         ///< A cuda::Affine.
  add_affine,     ///< The same with an addend.
  bias,           ///< Adds a bias alone.
  gelu,           ///< Applies GELU, after a bias if there is one. It may also store GELU's input.
  dgelu           ///< Multiplies a gradient by GELU's slope.
};

struct Problem {
  Window window; ///< With padded channel counts, unless it has groups.
  Pass pass = Pass::forward;
  bool linear = false;
  bh_dtype dtype = BH_F32;
  bh_dtype result_dtype = BH_F32; ///< Differs only for the weight gradient.
  bool tf32 = false;
  bool deterministic = false;
  std::uint64_t workspace_cap = 0;
  EpilogueKind epilogue = EpilogueKind::none;
  bool few_channels = false;  ///< x has at most four channels before its padding, as an image has.
  bool biased = false;        ///< The layer has a bias, which the epilogue adds.
  Gating gelu = Gating::none; ///< Which GELU the epilogue has.
  /// A second convolution, without groups. With `affine`, its own Affine's result is the addend.
  std::optional<Window> shortcut = {};

  bool has_gelu() const { return gelu != Gating::none; }

  /// What the epilogue works on: the result, or dy for the weight gradient.
  const Shape& epilogue_shape() const { return pass == Pass::data ? window.x : window.y; }
  cuda::Rows epilogue_rows() const {
    return {epilogue_shape().pixels(), epilogue_shape().c, dtype};
  }
};

/// The operands of Problem::shortcut.
struct Shortcut {
  void* x = nullptr;
  void* filter = nullptr;
  const void* bias = nullptr;
  cuda::Affine affine = {}; ///< It does not clip.
};

/// The operands of an EpilogueKind. What it does not use is null.
struct Epilogue {
  const void* bias = nullptr;
  bool relu = false;
  std::uint8_t* new_mask = nullptr; ///< Written by the ReLU.
  const void* addend = nullptr;
  const std::uint8_t* mask = nullptr; ///< Read by the drelu kinds.
  cuda::Parts x = {};                 ///< Batch norm's input.
  const float* mean = nullptr;
  double* sums = nullptr; ///< Zero at first: see cuda::channel_sums_bytes.
  cuda::Destination dbias = {};
  cuda::Affine affine = {};
  void* gelu_input = nullptr; ///< Written by `gelu`, and read by `dgelu`.
  Shortcut shortcut = {};
};

/// The node's two inputs, in its order, and its output.
struct Operands {
  void* first = nullptr;
  void* second = nullptr;
  cuda::Destination result;
  void* workspace = nullptr;
  Epilogue epilogue = {};
  bool reversed = false; ///< A `reversible` engine then goes from the last pixel to the first.
};

struct Engine {
  std::string name;
  std::uint64_t workspace_bytes = 0;
  bool tensor_cores = false;
  std::function<void(const Stream&, const Operands&)> launch; ///< Empty if it cannot be built.
  /// It writes its result once, so that may overwrite what the epilogue reads.
  bool fuses_epilogue = true;
  /// What it costs a step beyond its own time, by keeping the kernels around it from overlapping.
  float stall_ms = 0;
  bool reversible = false;
};

/// An engine that is not built yet, since building loads or compiles its kernels.
struct Candidate {
  std::string name;
  bool compiled_at_run_time = false;
  std::function<Engine()> build;
};

/// A source of engines. Those that it gives must not outlive it.
class Library {
public:
  virtual ~Library() = default;

  /// Names and versions.
  virtual Properties describe() const = 0;
  /// The engines that keep to the problem's precision and determinism, best guess first, and those
  /// compiled at run time last.
  virtual std::vector<Candidate> candidates(const Problem& problem) = 0;
  /// Its own fused attention, if it has any for the problem.
  virtual std::optional<cuda::AttentionEngine> attention(const cuda::AttentionProblem& problem) = 0;
};

using Libraries = std::vector<std::unique_ptr<Library>>;

/// NHWC, with channel counts that are multiples of 8, as tensor cores want them.
inline bh_layout padded_layout(Shape shape, std::int32_t kind) {
  shape.c = kind != BH_PLAIN ? cuda::padded(shape.c) : shape.c;
  shape.n = kind == BH_FILTER ? cuda::padded(shape.n) : shape.n;
  return channels_last(shape);
}

} // namespace bh::planning
