// One parameter after another. The iteration computes in fp32, and rounds each result to its type.
#include "optimizers/muon/method.hpp"

namespace bh::muon {
namespace {

constexpr std::int64_t least_parallel = 16384;

float load(const bh_span& span, std::int64_t place) {
  return with_type(span.dtype, [&](auto zero) {
    return convert<float>(static_cast<const decltype(zero)*>(span.data)[place]);
  });
}

void store(const bh_span& span, std::int64_t place, float value) {
  with_type(span.dtype, [&](auto zero) {
    static_cast<decltype(zero)*>(span.data)[place] = convert<decltype(zero)>(value);
  });
}

class CpuMuon : public State {
public:
  CpuMuon(const Device& device, const Options& options, const std::vector<bh_parameter>& parameters)
      : State(device, options, parameters) {
    std::int64_t elements = 0;
    std::int64_t square = 0;
    for (const Matrix& matrix : matrices()) {
      elements = std::max<std::int64_t>(elements, matrix.elements());
      square = std::max(square, matrix.height() * matrix.height());
    }
    scratch_ = device.allocate(2 * (elements + square) * sizeof(float));
    x_ = static_cast<float*>(scratch_.get());
    product_ = x_ + elements;
    gram_ = product_ + elements;
    gram_squared_ = gram_ + square;
  }

  void step(const bh_step_state* now, bh_stream) const {
    for (std::size_t i = 0; now->overflow == 0 && i < matrices().size(); ++i) {
      update(matrices()[i], velocity(i), Step(method(), *now));
    }
  }

private:
  float rounded(float value) const { return method().dtype == BH_BF16 ? +BFloat(value) : value; }

  void update(const Matrix& matrix, float* velocities, const Step& step) const {
    const bh_parameter& parameter = matrix.parameter;
    const std::uint32_t count = matrix.elements();
    Squares squares;
    for (std::uint32_t i = 0; i < count; ++i) {
      const std::int64_t place = matrix.place(i);
      const float gradient = load(parameter.gradient, place);
      velocities[i] = step.next_velocity(velocities[i], gradient);
      const double direction = x_[matrix.place_in_x(i, matrix.width())] =
          step.direction(velocities[i], gradient);
      const double weight = load(parameter.weight, place);
      squares.direction += direction * direction;
      squares.weight += weight * weight;
    }
    if (!matrix.is_vector()) {
      combine(Step::normaliser(squares), x_, 0, x_, count);
      iterate(matrix.height(), matrix.width());
    }
    const float gain = step.weight_gain(matrix, squares);
    const float rate = step.rate(matrix);
#pragma omp parallel for if (count > least_parallel)
    for (std::uint32_t i = 0; i < count; ++i) {
      const std::int64_t place = matrix.place(i);
      const float weight =
          gain * load(parameter.weight, place) - rate * x_[matrix.place_in_x(i, matrix.width())];
      store(parameter.weight, place, weight);
      if (parameter.copy.data != nullptr) {
        store(parameter.copy, place, weight);
      }
    }
  }

  void iterate(std::int64_t height, std::int64_t width) const {
    for (int i = 0; i < method().iterations; ++i) {
      make_gram(height, width);
      multiply_by_gram(gram_, gram_squared_, height, height);
      combine(coefficient_b, gram_, coefficient_c, gram_squared_, height * height);
      multiply_by_gram(x_, product_, height, width);
      combine(coefficient_a, x_, 1, product_, height * width);
    }
  }

  /// sum = keep * sum + gain * term.
  void combine(float keep, float* sum, float gain, const float* term, std::int64_t count) const {
#pragma omp parallel for if (count > least_parallel)
    for (std::int64_t i = 0; i < count; ++i) {
      sum[i] = rounded(keep * sum[i] + gain * term[i]);
    }
  }

  void make_gram(std::int64_t height, std::int64_t width) const {
#pragma omp parallel for schedule(dynamic) if (height * width > least_parallel)
    for (std::int64_t i = 0; i < height; ++i) {
      const float* row = x_ + i * width;
      for (std::int64_t j = 0; j <= i; ++j) {
        const float* other = x_ + j * width;
        float dot = 0;
#pragma omp simd reduction(+ : dot)
        for (std::int64_t k = 0; k < width; ++k) {
          dot += row[k] * other[k];
        }
        gram_[i * height + j] = gram_[j * height + i] = rounded(dot);
      }
    }
  }

  void multiply_by_gram(const float* right, float* result, std::int64_t height,
                        std::int64_t width) const {
#pragma omp parallel for if (height * width > least_parallel)
    for (std::int64_t i = 0; i < height; ++i) {
      float* row = result + i * width;
      std::fill_n(row, width, 0.0F);
      for (std::int64_t j = 0; j < height; ++j) {
        const float factor = gram_[i * height + j];
#pragma omp simd
        for (std::int64_t k = 0; k < width; ++k) {
          row[k] += factor * right[j * width + k];
        }
      }
      std::transform(row, row + width, row, [this](float value) { return rounded(value); });
    }
  }

  Buffer scratch_;
  float* x_ = nullptr;
  float* product_ = nullptr;
  float* gram_ = nullptr;
  float* gram_squared_ = nullptr;
};

} // namespace
} // namespace bh::muon

const bh_plugin* bh_plugin_entry() { return bh::muon::describe<bh::muon::CpuMuon>("cpu"); }
