#include "backends/reference/checker.hpp"

#include "backends/checker_table.hpp"
#include "backends/reference/view_blocks.hpp"

#include <bench_host/numeric.hpp>

#include <array>
#include <numeric>

namespace bh::reference {
namespace {

constexpr std::int64_t part_count = 64;

/// Calls visit(part, first element, count) for each block. Parts run in parallel, and each takes
/// its blocks in order.
template <class Visit> void for_each_block(std::int64_t elements, Visit visit) {
  const std::int64_t part_size = round_up(elements / part_count + 1, block_size);
#pragma omp parallel for schedule(dynamic) if (elements > 32768)
  for (std::int64_t begin = 0; begin < elements; begin += part_size) {
    const std::int64_t end = std::min(begin + part_size, elements);
    for (std::int64_t first = begin; first < end; first += block_size) {
      visit(begin / part_size, first, static_cast<std::size_t>(std::min(block_size, end - first)));
    }
  }
}

void convert_block(const bh_conversion& rule, const ViewBlocks& from, const ViewBlocks& to,
                   std::int64_t first, std::size_t count) {
  double values[block_size];
  const double* source = from.read(first, {values, count});
  if (rule.relative_noise != 0 || rule.absolute_noise != 0) {
    const std::uint64_t key = rule.key;
    for (std::size_t i = 0; i < count; ++i) {
      const double r = random_signed(key, first + i);
      values[i] =
          source[i] * (rule.gain + rule.relative_noise * r) + rule.offset + rule.absolute_noise * r;
    }
    source = values;
  } else if (rule.gain != 1 || rule.offset != 0) {
    for (std::size_t i = 0; i < count; ++i) {
      values[i] = source[i] * rule.gain + rule.offset;
    }
    source = values;
  }
  if (rule.keep != 0) {
    double buffer[block_size];
    const double* old = to.read(first, {buffer, count});
    for (std::size_t i = 0; i < count; ++i) {
      values[i] = rule.keep * old[i] + source[i];
    }
    source = values;
  }
  to.write(first, {source, count});
}

double sum_of_squares(const ViewBlocks& view) {
  std::array<double, part_count> parts{};
  for_each_block(view.elements(), [&](std::int64_t part, std::int64_t first, std::size_t count) {
    double buffer[block_size];
    const double* values = view.read(first, {buffer, count});
    double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(8)
    for (std::size_t i = 0; i < count; ++i) {
      sum += values[i] * values[i];
    }
    parts[part] += sum;
  });
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

/// Adds a block's errors to those of the earlier blocks.
void compare_block(const double* actual, const double* expected, std::int64_t first,
                   std::size_t count, double floor, bh_comparison& found) {
  double squares = 0;
  double products = 0;
  double excess = 0; // Not 0 if an element may be the new worst. It saves the others a division.
  const double limit = found.worst * (1 - 1e-15);
#pragma omp simd reduction(+ : squares, products, excess) simdlen(4)
  for (std::size_t i = 0; i < count; ++i) {
    const double error = actual[i] - expected[i];
    const double size = std::fabs(expected[i]);
    const double beyond = std::fabs(error) - limit * (size > floor ? size : floor);
    squares += error * error;
    products += error * expected[i];
    excess += beyond + std::fabs(beyond);
  }
  found.error_squares += squares;
  found.error_times_expected += products;
  for (std::size_t i = 0; excess != 0 && i < count; ++i) {
    if (const double error = relative_error(actual[i], expected[i], floor); error > found.worst) {
      found.worst = error;
      found.worst_index = first + static_cast<std::int64_t>(i);
    }
  }
}

struct Checker {
  explicit Checker(const Device& /*device*/) {}

  void convert(const bh_conversion& rule) {
    require_dims_of(rule.to, rule.from);
    const ViewBlocks from(rule.from);
    const ViewBlocks to(rule.to);
    for_each_block(to.elements(), [&](std::int64_t, std::int64_t first, std::size_t count) {
      convert_block(rule, from, to, first, count);
    });
  }

  void record(const bh_evidence& evidence) {
    const std::uint64_t row = evidence.state->cursor / evidence.samples_per_row % evidence.rows;
    float* next = evidence.log + row * evidence.element_count;
    for (const bh_element& element : std::span(evidence.elements, evidence.element_count)) {
      *next++ = with_type(element.dtype, [&]<class T>(T) {
        return bh::convert<float>(*static_cast<const T*>(element.address));
      });
    }
  }

  bh_comparison compare(const bh_view& actual_view, const bh_view& expected_view) {
    require_dims_of(expected_view, actual_view);
    const ViewBlocks actual(actual_view);
    const ViewBlocks expected(expected_view);
    bh_comparison total{};
    total.expected_squares = sum_of_squares(expected);
    const double floor = error_floor(total.expected_squares, expected.elements());

    std::array<bh_comparison, part_count> parts{};
    for_each_block(expected.elements(), [&](auto part, std::int64_t first, std::size_t count) {
      double buffers[2][block_size];
      compare_block(actual.read(first, {buffers[0], count}),
                    expected.read(first, {buffers[1], count}), first, count, floor, parts[part]);
    });
    for (const bh_comparison& part : parts) {
      total.error_squares += part.error_squares;
      total.error_times_expected += part.error_times_expected;
      if (part.worst > total.worst) {
        total.worst = part.worst;
        total.worst_index = part.worst_index;
      }
    }
    if (expected.elements() > 0) {
      total.worst_actual = *actual.read(total.worst_index, {&total.worst_actual, 1});
      total.worst_expected = *expected.read(total.worst_index, {&total.worst_expected, 1});
    }
    return total;
  }

  void drain() {} // The CPU's work is done when the call that gave it returns.
};

} // namespace

constinit const bh_checker_table checker_table = checker_table_of<Checker>();

} // namespace bh::reference
