#include "data/array_layout.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

namespace bh::host {
namespace {

/// The option decides, or else the first of these that only one order has: the model's input, its
/// channels, or as few channels as pictures have.
ArrayLayout choose_order(const ArrayLayout& first, const ArrayLayout& last,
                         const StoredArray& samples, const SetRequest& request) {
  if (!request.options.channels.empty()) {
    return request.options.channels == "last" ? last : first;
  }
  const auto score = [&](const ArrayLayout& layout) {
    const std::int64_t channels = layout.input[0];
    return std::tuple(layout.input == request.input, channels == request.input[0],
                      channels <= 4 && layout.input.size() == 3);
  };
  if (score(first) == score(last) && request.model_takes == Input::Type::image &&
      std::max(first.input[0], last.input[0]) > 1) {
    samples.where.fail(fmt::format("the shape {} does not show where the channels are. Give the "
                                   "data \"channels: first\" or \"channels: last\".",
                                   samples.dims));
  }
  return score(last) > score(first) ? last : first;
}

} // namespace

ArrayLayout layout_of(const StoredArray& samples, const SetRequest& request) {
  const std::vector<std::int64_t>& wanted = request.input;
  const std::vector record(samples.dims.begin() + (samples.dims.empty() ? 0 : 1),
                           samples.dims.end());
  const bool has_its_size =
      samples.record_elements() ==
      std::accumulate(wanted.begin(), wanted.end(), std::int64_t{1}, std::multiplies());
  const std::size_t rank = record.size();
  if (request.model_takes == Input::Type::tokens) {
    if (rank == 1) {
      return {record};
    }
  } else if (has_its_size && wanted.size() == 1) {
    return {wanted};
  } else if (has_its_size && rank == 1) {
    return choose_order({wanted}, {wanted, true}, samples, request);
  } else if (rank == 3) {
    return choose_order({record}, {{record[2], record[0], record[1]}, true}, samples, request);
  } else if (rank == 2) {
    return wanted.size() == 3
               ? ArrayLayout{{1, record[0], record[1]}}
               : choose_order({record}, {{record[1], record[0]}, true}, samples, request);
  } else if (rank == 1 && request.model_takes == Input::Type::values) {
    return {record};
  }
  samples.where.fail(fmt::format("it has the shape {}, which is not that of samples for the input "
                                 "{}: their count, and then their sizes.",
                                 samples.dims, wanted));
}

} // namespace bh::host
