#include "step/whitening.hpp"

#include "base/stopwatch.hpp"

#include <bench_host/dense.hpp>

#include <numeric>

namespace bh::host {
namespace {

constexpr std::int64_t whitened_images = 5000;
constexpr double whitening_eps = 5e-4;

/// Symmetric or orthogonal, by rows.
using SquareMatrix = std::vector<std::vector<double>>;

std::int64_t dot_of_pixels(const std::int16_t* a, const std::int16_t* b, std::int64_t count) {
  constexpr std::int64_t most = 1 << 15; // So many products of bytes fit 32 bits.
  std::int64_t total = 0;
  for (std::int64_t first = 0; first < count; first += most) {
    std::int32_t sum = 0;
    for (std::int64_t i = first; i < std::min(count, first + most); ++i) {
      sum += a[i] * b[i];
    }
    total += sum;
  }
  return total;
}

/// Over all patches, the sums of the products of two of a patch's bytes. A last byte of 1 gives the
/// plain sums and the count. Whole numbers make them the same for any number of threads.
std::vector<std::int64_t> patch_products(const Dataset& data, const Shape& filter) {
  const Shape& image = data.image;
  const std::int64_t size = filter.c * filter.h * filter.w + 1;
  const std::int64_t height = image.h - filter.h + 1;
  const std::int64_t width = image.w - filter.w + 1;
  const std::int64_t patches = height * width;
  const std::int64_t count = std::min(data.train.count(), whitened_images);
  std::vector<std::int64_t> products(size * size);
  std::int64_t* sums = products.data();
#pragma omp parallel reduction(+ : sums[ : size * size])
  {
    std::vector<std::int16_t> columns(size * patches, 1);
#pragma omp for
    for (std::int64_t n = 0; n < count; ++n) {
      for (std::int64_t i = 0; i + 1 < size; ++i) {
        const std::int64_t pixel = i / filter.c;
        const std::int64_t top = (n * image.c + i % filter.c) * image.h + pixel / filter.w;
        for (std::int64_t y = 0; y < height; ++y) {
          std::copy_n(data.train.images.data() + (top + y) * image.w + pixel % filter.w, width,
                      &columns[i * patches + y * width]);
        }
      }
      for (std::int64_t i = 0; i < size; ++i) {
        for (std::int64_t j = 0; j <= i; ++j) {
          sums[i * size + j] +=
              dot_of_pixels(&columns[i * patches], &columns[j * patches], patches);
        }
      }
    }
  }
  return products;
}

SquareMatrix second_moments(const Dataset& data, const Shape& filter) {
  const std::vector<std::int64_t> products = patch_products(data, filter);
  const std::int64_t size = filter.c * filter.h * filter.w;
  const auto mean_of = [&](std::int64_t i, std::int64_t j) {
    return static_cast<double>(products[std::max(i, j) * (size + 1) + std::min(i, j)]) /
           static_cast<double>(products.back());
  };
  SquareMatrix moments(size, std::vector<double>(size));
  for (std::int64_t i = 0; i < size; ++i) {
    for (std::int64_t j = 0; j < size; ++j) {
      const double a = 255 * data.mean[i % filter.c];
      const double b = 255 * data.mean[j % filter.c];
      moments[i][j] = (mean_of(i, j) - a * mean_of(size, j) - b * mean_of(size, i) + a * b) /
                      (255 * data.deviation[i % filter.c] * 255 * data.deviation[j % filter.c]);
    }
  }
  return moments;
}

/// By Jacobi's rotations. Returns the eigenvectors, and leaves their values on the diagonal.
SquareMatrix diagonalise(SquareMatrix& matrix) {
  constexpr int sweeps = 16; // It converges quadratically, in under ten.
  const std::size_t size = matrix.size();
  SquareMatrix vectors(size, std::vector<double>(size));
  for (std::size_t i = 0; i < size; ++i) {
    vectors[i][i] = 1;
  }
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (std::size_t p = 0; p < size; ++p) {
      for (std::size_t q = 0; q < p; ++q) {
        if (std::abs(matrix[p][q]) < 1e-14) {
          continue;
        }
        const double angle = std::atan(2 * matrix[p][q] / (matrix[q][q] - matrix[p][p])) / 2;
        const auto rotate = [c = std::cos(angle), s = std::sin(angle)](double& a, double& b) {
          std::tie(a, b) = std::pair(c * a - s * b, s * a + c * b);
        };
        for (std::size_t k = 0; k < size; ++k) {
          rotate(matrix[p][k], matrix[q][k]);
          rotate(vectors[p][k], vectors[q][k]);
        }
        for (std::size_t k = 0; k < size; ++k) {
          rotate(matrix[k][p], matrix[k][q]);
        }
      }
    }
  }
  return vectors;
}

void store_values(const Values& values, const TensorRef& to) {
  Tensor tensor{"", shape_of(to.view), static_cast<bh_dtype>(to.view.dtype)};
  std::ranges::copy(to.view.strides, tensor.layout.strides);
  if (to.device == nullptr) {
    write_dense(tensor, to.view.data, values.data(), false);
    return;
  }
  tensor.layout.extent =
      static_cast<std::int64_t>(bytes_spanned(to.view) / bh_dtype_bytes(tensor.dtype));
  upload(*to.device, tensor, to.view.data, values);
}

} // namespace

Values whitening_filters(const Dataset& data, const Shape& filter) {
  SquareMatrix moments = second_moments(data, filter);
  const SquareMatrix vectors = diagonalise(moments);
  const std::size_t size = vectors.size();
  std::multimap<double, std::size_t> ascending;
  for (std::size_t i = 0; i < size; ++i) {
    ascending.emplace(std::max(moments[i][i], 0.0), i);
  }
  Values values(filter.elements());
  std::size_t next = 0;
  for (const double sign : {1, -1}) {
    for (const auto& [eigenvalue, row] : ascending) {
      for (std::size_t i = 0; i < size && next < values.size(); ++i) {
        values[next++] = sign * vectors[row][i] / std::sqrt(eigenvalue + whitening_eps);
      }
    }
  }
  return values;
}

double initialise_from_data(StepRunner& runner, const Dataset& data) {
  const Network& network = runner.network();
  double seconds = 0;
  for (std::size_t i = 0; i < network.variables.size(); ++i) {
    const Variable& variable = network.variables[i];
    if (variable.initialiser.kind == Initialiser::Kind::whitening && variable.stored == nullptr) {
      if (data.train.images.empty()) {
        throw Unsupported(variable.layer + " starts by whitening, which needs images of bytes");
      }
      const Stopwatch watch;
      const Values filters = whitening_filters(data, network.tensor(variable.tensor).shape);
      runner.write(i, [&](const TensorRef& to) { store_values(filters, to); });
      seconds += watch.seconds();
    }
  }
  return seconds;
}

} // namespace bh::host
