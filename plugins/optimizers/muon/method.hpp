// Muon: momentum, which a Newton-Schulz iteration makes nearly orthogonal for each matrix. This is
// all of it but the matrix products, for every device.
#pragma once

#include <bench_host/numeric.hpp>
#include <bench_host/optimizer.hpp>
#include <bench_host/random.hpp>

#include <array>

namespace bh::muon {

/// Each iteration makes X into aX + (bA + cA²)X, where A = XXᵀ.
inline constexpr float coefficient_a = 3.4445F;
inline constexpr float coefficient_b = -4.7750F;
inline constexpr float coefficient_c = 2.0315F;

inline constexpr std::array declared_options{
    option(BH_OPTION_REAL, "lr", "0.02", "Learning rate"),
    option(BH_OPTION_REAL, "momentum", "0.95", "Momentum factor", 0, 1),
    option(BH_OPTION_BOOL, "nesterov", "true", "Nesterov momentum"),
    option(BH_OPTION_REAL, "weight_decay", "0", "Decoupled decay, on every parameter"),
    option(BH_OPTION_INT, "ns_steps", "5", "Newton-Schulz iterations", 1, 10),
    choice("ns_precision", "fp32", "fp32 bf16", "The type that they work in"),
    option(BH_OPTION_BOOL, "rescale", "false",
           "Before each update, give each matrix the norm sqrt(rows)")};

struct Method {
  explicit Method(const Options& given)
      : momentum(given.number("momentum")), weight_decay(given.number("weight_decay")),
        iterations(static_cast<int>(given.number("ns_steps"))),
        dtype(given.text("ns_precision") == "bf16" ? BH_BF16 : BH_F32),
        nesterov(given.flag("nesterov")), rescale(given.flag("rescale")) {}

  double momentum;
  double weight_decay;
  int iterations;
  bh_dtype dtype;
  bool nesterov;
  bool rescale;
};

/// A parameter as a matrix, with a row for each index of its first dimension. Elements are counted
/// with channels innermost, and without padding. The iteration works on X, which is the matrix, or
/// its transpose if that has fewer rows.
struct Matrix {
  explicit Matrix(const bh_parameter& given) : parameter(given) {
    const std::int64_t elements = given.dims[0] * given.dims[1] * given.dims[2] * given.dims[3];
    if (elements == 0 || elements >= std::int64_t{1} << 31) {
      throw Unsupported(elements == 0 ? "muon needs a host that gives each parameter's shape"
                                      : "muon takes no parameter of 2^31 elements");
    }
    rows = static_cast<std::uint32_t>(given.dims[0]);
    columns = static_cast<std::uint32_t>(elements / given.dims[0]);
  }

  BH_HOST_DEVICE std::uint32_t elements() const { return rows * columns; }
  BH_HOST_DEVICE bool is_vector() const { return rows == 1 || columns == 1; }
  /// Of X.
  BH_HOST_DEVICE std::int64_t height() const { return rows < columns ? rows : columns; }
  BH_HOST_DEVICE std::int64_t width() const { return rows < columns ? columns : rows; }

  /// Where the element lies in the parameter's spans.
  BH_HOST_DEVICE std::int64_t place(std::uint32_t i) const {
    const auto channels = static_cast<std::uint32_t>(parameter.dims[1]);
    const auto across = static_cast<std::uint32_t>(parameter.dims[3]);
    const std::uint32_t pixel = i % columns / channels;
    const std::int64_t* strides = parameter.strides;
    return i / columns * strides[0] + i % channels * strides[1] + pixel / across * strides[2] +
           pixel % across * strides[3];
  }

  /// Where it lies in X, whose rows are `pitch` apart.
  BH_HOST_DEVICE std::int64_t place_in_x(std::uint32_t i, std::int64_t pitch) const {
    return rows <= columns ? i / columns * pitch + i % columns : i % columns * pitch + i / columns;
  }

  bh_parameter parameter;
  std::uint32_t rows = 0;
  std::uint32_t columns = 0;
};

/// Sums over a matrix, of its direction and of its weights.
struct Squares {
  double direction = 0;
  double weight = 0;
};

/// One step's arithmetic on the elements of one parameter.
class Step {
public:
  BH_HOST_DEVICE Step(const Method& method, const bh_step_state& state)
      : method_(method), rate_(state.learning_rate), unscale_(1 / state.loss_scale),
        momentum_(static_cast<float>(method.momentum)) {}

  BH_HOST_DEVICE float next_velocity(float velocity, float scaled_gradient) const {
    return momentum_ * velocity + scaled_gradient * unscale_;
  }

  /// `velocity` is already this step's.
  BH_HOST_DEVICE float direction(float velocity, float scaled_gradient) const {
    return method_.nesterov ? next_velocity(velocity, scaled_gradient) : velocity;
  }

  /// Takes the direction to the first X.
  BH_HOST_DEVICE static float normaliser(const Squares& squares) {
    return static_cast<float>(1 / (std::sqrt(squares.direction) + 1e-7));
  }

  /// A weight becomes weight * weight_gain - rate * the last X, or for a vector its direction.
  BH_HOST_DEVICE float weight_gain(const Matrix& matrix, const Squares& squares) const {
    const bool rescales = method_.rescale && !matrix.is_vector() && rate_ > 0 && squares.weight > 0;
    return static_cast<float>((rescales ? std::sqrt(matrix.rows / squares.weight) : 1) *
                              (1 - rate_ * method_.weight_decay));
  }

  BH_HOST_DEVICE float rate(const Matrix& matrix) const {
    const bool tall = !matrix.is_vector() && matrix.rows > matrix.columns;
    return static_cast<float>(rate_ * (tall ? std::sqrt(1.0 * matrix.rows / matrix.columns) : 1));
  }

private:
  Method method_;
  double rate_;
  float unscale_;
  float momentum_;
};

/// The update stated plainly. It shares no arithmetic with Step.
void apply_rule(const Method& method, const bh_rule_step& step);

/// What the plugin keeps on any device: a velocity in fp32 for each element.
class State {
public:
  static constexpr std::uint64_t state_per_weight = 1;

  State(const Device& device, const Options& options, const std::vector<bh_parameter>& parameters)
      : device_(device), method_(options), matrices_(parameters.begin(), parameters.end()) {
    for (const Matrix& matrix : matrices_) {
      starts_.push_back(starts_.back() + matrix.elements());
    }
    velocities_ = device.allocate_zeroed(starts_.back() * sizeof(float));
  }

  void restart(bh_stream stream) const {
    device_.call(&bh_device_table::fill, velocities_.get(), 0, starts_.back() * sizeof(float),
                 stream);
  }

  void rule(const bh_rule_step& step) const { apply_rule(method_, step); }

protected:
  const Method& method() const { return method_; }
  const std::vector<Matrix>& matrices() const { return matrices_; }
  float* velocity(std::size_t matrix) const {
    return static_cast<float*>(velocities_.get()) + starts_[matrix];
  }

private:
  Device device_;
  Method method_;
  std::vector<Matrix> matrices_;
  std::vector<std::uint64_t> starts_{0};
  Buffer velocities_;
};

template <class Optimizer> const bh_plugin* describe(const char* device) {
  return describe_plugin<optimizer_table<Optimizer>>(
      {.name = "muon",
       .version = BH_VERSION,
       .description = "Orthogonalised momentum for matrices, and SGD for the rest",
       .device = device,
       .options = declared_options});
}

} // namespace bh::muon
