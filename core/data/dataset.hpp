#pragma once

#include "base/ranges.hpp"
#include "data/shared_bytes.hpp"

#include <bench_host/graph.hpp>

namespace bh::host {

/// The values of one of a network's fed_tensors, for all the samples.
struct DataColumn {
  Shape sample;
  bh_dtype dtype = BH_F32; ///< Or BH_I32.
  SharedBytes bytes;       ///< [count][H][W][C]

  std::int64_t sample_bytes() const { return sample.elements() * 4; }
  /// Of the first `count` samples.
  bh_view view(std::int64_t count) const {
    const Shape shape{count, sample.c, sample.h, sample.w};
    return view_of({"", shape, dtype, BH_PLAIN, BH_INPUT, channels_last(shape)},
                   const_cast<std::uint8_t*>(bytes.data()));
  }
};

struct Split {
  SharedBytes images; ///< [count][C][H][W]. None if the model takes no images.
  std::vector<std::int32_t> labels;
  std::vector<DataColumn> columns = {};

  std::int64_t count() const { return std::ssize(labels); }

  std::uint64_t bytes() const {
    return images.size() + labels.size() * sizeof(std::int32_t) +
           sum_of(columns, [](const DataColumn& column) { return column.bytes.size(); });
  }

  void keep_first(std::int64_t samples) {
    samples = std::min(samples, count());
    images = images.slice(0, images.size() / labels.size() * samples);
    labels.resize(samples);
    for (DataColumn& column : columns) {
      column.bytes = column.bytes.slice(0, column.sample_bytes() * samples);
    }
  }
};

struct Dataset {
  Shape image;
  std::int64_t classes = 0;
  std::vector<double> mean; ///< Per channel, of pixel / 255.
  std::vector<double> deviation;
  Split train;
  Split test;

  /// Its images or its first column. They tell whether it is mapped, and from which file.
  const SharedBytes& samples() const {
    return train.images.empty() && !train.columns.empty() ? train.columns[0].bytes : train.images;
  }
};

/// How many of a training set's samples each rank takes in an epoch. A remainder is left out.
inline std::int64_t share_of_samples(std::int64_t count, std::int64_t ranks) {
  return std::max<std::int64_t>(count / ranks, 1);
}

} // namespace bh::host
