// The one form that the readers of images, arrays and tokens convert to: the training set's samples
// and labels, the test set's, and then the set's facts as JSON.
#pragma once

#include "base/checksum.hpp"
#include "base/json_fields.hpp"
#include "data/channel_sums.hpp"
#include "data/dataset.hpp"

#include <functional>

namespace bh::host {

enum class SampleKind : std::uint8_t {
  pixels, ///< Bytes, [C][H][W].
  values, ///< fp32, [H][W][C].
  tokens, ///< int32.
  text    ///< Likewise, but each token's label is the next, so one more follows the last sample.
};

/// What is known of a data set without its samples.
struct SetFacts {
  SampleKind kind = SampleKind::pixels;
  std::vector<std::int64_t> input = {}; ///< As a scenario gives it.
  std::int64_t classes = 0;             ///< 0 for text.
  std::int64_t train_count = 0;
  std::int64_t test_count = 0;
  std::vector<double> mean = {};
  std::vector<double> deviation = {};
  std::int64_t largest_token = -1;
  std::string place_of_largest = {};
  std::string checksum = {};
  Names notes = {};
  BH_FIELDS(kind, input, classes, train_count, test_count, mean, deviation, largest_token,
            place_of_largest, checksum, notes)

  Shape sample() const;
};

/// Takes the training set and then the test set, a few samples at a time.
class SetWriter {
public:
  explicit SetWriter(std::function<void(std::string_view)> sink) : sink_(std::move(sink)) {}

  /// The reader fills in all but the counts, the normalisation and the checksum. The kind and the
  /// input must be set before the first sample.
  SetFacts& facts() { return facts_; }
  void add_samples(std::string_view bytes);
  void end_split(const std::vector<std::int32_t>& labels);
  void finish();

private:
  std::function<void(std::string_view)> sink_;
  SetFacts facts_;
  ChannelSums sums_;
  Checksum checksum_;
  std::uint64_t split_bytes_ = 0;
};

/// `packed` is all that a SetWriter wrote. The data set shares it.
SetFacts facts_in(const SharedBytes& packed);
Dataset unpack_set(const SharedBytes& packed);

} // namespace bh::host
