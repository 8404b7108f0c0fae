#include "measure/samples.hpp"

#include "base/summary.hpp"

namespace bh::host {
namespace {

double median_between(const Samples& samples, std::size_t first, std::size_t end) {
  std::vector<double> kept;
  for (std::size_t i = first; i < std::min(end, samples.ms.size()); ++i) {
    if (samples.every_one_skips() || !samples.skipping.contains(i)) {
      kept.push_back(samples.ms[i]);
    }
  }
  return kept.empty() ? NAN : median(kept);
}

} // namespace

double Samples::median() const { return median_between(*this, 0, ms.size()); }

Rounds Samples::rounds() const {
  Rounds medians;
  std::size_t first = 0;
  for (const std::size_t count : per_round) {
    medians.push_back(median_between(*this, first, first + count));
    first += count;
  }
  return medians;
}

Rounds Samples::valid_rounds() const {
  Rounds valid = rounds();
  std::erase_if(valid, [](double time) { return std::isnan(time); });
  return valid;
}

} // namespace bh::host
