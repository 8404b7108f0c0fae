// NumPy and IDX arrays of samples and labels, as a data set.
#include "data/array_layout.hpp"
#include "data/array_names.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

constexpr std::int64_t most_array_classes = 1 << 20;

bool is_whole_within(double value, double most) {
  return value >= 0 && value <= most && value == std::floor(value);
}

/// Whole numbers, or one-hot rows.
std::vector<std::int32_t> read_labels(const StoredArray& array, std::int64_t count,
                                      std::int64_t classes) {
  const std::int64_t width = array.record_elements();
  if (array.count() != count) {
    array.where.fail(fmt::format("there are {} labels for {} samples.", array.count(), count));
  }
  std::vector<std::int32_t> labels(count);
  array.for_each_piece([&](std::int64_t record, std::span<const double> values) {
    for (; !values.empty(); values = values.subspan(width), ++record) {
      const std::span row = values.first(width);
      const auto hot = std::ranges::find(row, 1.0);
      if (width > 1 && (array.dims.size() > 2 || hot == row.end() ||
                        std::ranges::count(row, 0.0) != width - 1)) {
        array.where.fail(fmt::format("record {} of the shape {} is neither one label nor a "
                                     "one-hot row.",
                                     record + 1, array.dims));
      }
      const double label = width > 1 ? static_cast<double>(hot - row.begin()) : row[0];
      if (!is_whole_within(label, static_cast<double>(classes - 1))) {
        array.where.fail(fmt::format("record {} has the label {}; labels are whole numbers from 0 "
                                     "to {}.",
                                     record + 1, label, classes - 1));
      }
      labels[record] = static_cast<std::int32_t>(label);
    }
  });
  return labels;
}

/// What all the samples' values have in common.
struct ValueRange {
  void add(const StoredArray& array) {
    const std::int64_t elements = array.record_elements();
    const double rounding = array.type.bytes == 2 ? 0x1p-10 : 0x1p-22;
    array.for_each_piece([&](std::int64_t first, std::span<const double> values) {
      for (std::int64_t i = 0; i < std::ssize(values); ++i) {
        const double value = values[i];
        const std::int64_t record = first + i / elements + 1;
        if (!std::isfinite(static_cast<float>(value))) {
          array.where.fail(fmt::format("record {} holds {}.", record, value));
        }
        least = std::min(least, value);
        if (value > most) {
          most = value;
          place_of_most = {&array, record};
        }
        whole &= value == std::floor(value);
        in_255ths &= std::fabs(255 * value - std::nearbyint(255 * value)) <= 255 * value * rounding;
      }
    });
  }

  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  std::pair<const StoredArray*, std::int64_t> place_of_most;
  bool whole = true;
  bool in_255ths = true;
};

struct ArraySplit {
  ArraySplit(const ArrayPair& pair, std::int64_t classes) : samples(pair.samples.read()) {
    labels = read_labels(pair.labels.read(), samples.count(), classes);
  }

  StoredArray samples;
  std::vector<std::int32_t> labels;
};

class ArrayPacker {
public:
  ArrayPacker(const SetRequest& request, SetWriter& writer, Progress& progress)
      : request_(request), writer_(writer), facts_(writer.facts()), progress_(progress) {}

  void run(const ArraySplits& names, std::int64_t known_classes) {
    const std::int64_t classes = known_classes > 0 ? known_classes : most_array_classes;
    std::vector<ArraySplit> splits{{names.train, classes}};
    layout_ = layout_of(splits[0].samples, request_);
    facts_.input = layout_.input;
    if (names.test) {
      const StoredArray& test = splits.emplace_back(*names.test, classes).samples;
      const auto& dims = splits[0].samples.dims;
      if (!std::equal(dims.begin() + 1, dims.end(), test.dims.begin() + (test.dims.empty() ? 0 : 1),
                      test.dims.end())) {
        test.where.fail("these samples differ in size from the training set's.");
      }
    }
    facts_.classes = std::max<std::int64_t>(known_classes, 2);
    for (const ArraySplit& split : splits) {
      facts_.classes = std::max<std::int64_t>(facts_.classes, std::ranges::max(split.labels) + 1L);
    }
    choose_kind(splits);
    const std::vector<bool> held =
        names.test ? std::vector<bool>() : hold_out(splits[0].labels, request_, facts_.notes);
    write(splits.front(), [&](std::int64_t i) { return held.empty() || !held[i]; });
    write(splits.back(), [&](std::int64_t i) { return held.empty() || held[i]; });
  }

private:
  /// Values become bytes only if that loses nothing.
  void choose_kind(const std::vector<ArraySplit>& splits) {
    const bool as_pixels =
        request_.model_takes == Input::Type::image && request_.options.type != "values";
    if (as_pixels && std::ranges::all_of(splits, [](const ArraySplit& split) {
          return split.samples.type.kind == 'u' && split.samples.type.bytes == 1;
        })) {
      return;
    }
    ValueRange range;
    for (const ArraySplit& split : splits) {
      range.add(split.samples);
    }
    const std::string span = fmt::format("from {:.4g} to {:.4g}", range.least, range.most);
    if (request_.model_takes == Input::Type::tokens) {
      if (!range.whole || range.least < 0 || range.most > INT32_MAX) {
        splits[0].samples.where.fail("the model takes tokens, but these values, " + span +
                                     ", are not all whole numbers from 0 on.");
      }
      facts_.kind = SampleKind::tokens;
      facts_.largest_token = std::llround(range.most);
      facts_.place_of_largest = fmt::format(
          "{}: record {}", range.place_of_most.first->where.text(), range.place_of_most.second);
    } else if (as_pixels && range.least >= 0 && range.most <= 1 && range.in_255ths) {
      gain_ = 255;
      facts_.notes.emplace_back("its values are all bytes divided by 255, so they are pixels.");
    } else if (!as_pixels || range.least < 0 || range.most > 255 || !range.whole) {
      facts_.kind = SampleKind::values;
      facts_.notes.push_back(fmt::format(
          "its values, {}, are fed as floats, {}.", span,
          request_.options.mean.empty() ? "as they are" : "less the mean and over the deviation"));
    }
  }

  template <class T> void append(std::span<const double> record, std::vector<T>& packed) const {
    const Shape shape = facts_.sample();
    const std::int64_t area = shape.h * shape.w;
    const std::vector<double>& mean = request_.options.mean;
    const std::vector<double>& deviation = request_.options.deviation;
    packed.resize(packed.size() + record.size());
    T* out = &packed[packed.size() - record.size()];
    for (std::int64_t c = 0; c < shape.c; ++c) {
      const double* channel = &record[layout_.channels_last ? c : c * area];
      const std::int64_t stride = layout_.channels_last ? shape.c : 1;
      const double shift = mean.empty() ? 0 : mean[c % mean.size()];
      const double divisor = deviation.empty() ? 1 : deviation[c % deviation.size()];
      for (std::int64_t i = 0; i < area; ++i) {
        if constexpr (std::is_same_v<T, std::uint8_t>) {
          out[c * area + i] = static_cast<T>(std::lrint(channel[i * stride] * gain_));
        } else {
          out[i * shape.c + c] = static_cast<T>((channel[i * stride] - shift) / divisor);
        }
      }
    }
  }

  template <class T>
  void write_as(const ArraySplit& split, const std::function<bool(std::int64_t)>& takes) {
    const std::int64_t elements = split.samples.record_elements();
    std::vector<std::int32_t> labels;
    std::vector<T> packed;
    split.samples.for_each_piece([&](std::int64_t record, std::span<const double> values) {
      progress_.update("reading arrays", static_cast<double>(record),
                       static_cast<double>(split.samples.count()));
      packed.clear();
      for (; !values.empty(); values = values.subspan(elements), ++record) {
        if (takes(record)) {
          append(values.first(elements), packed);
          labels.push_back(split.labels[record]);
        }
      }
      writer_.add_samples(bytes_of(packed));
    });
    writer_.end_split(labels);
  }

  void write(const ArraySplit& split, const std::function<bool(std::int64_t)>& takes) {
    (this->*(facts_.kind == SampleKind::pixels   ? &ArrayPacker::write_as<std::uint8_t>
             : facts_.kind == SampleKind::values ? &ArrayPacker::write_as<float>
                                                 : &ArrayPacker::write_as<std::int32_t>))(split,
                                                                                          takes);
  }

  const SetRequest& request_;
  SetWriter& writer_;
  SetFacts& facts_;
  Progress& progress_;
  ArrayLayout layout_;
  double gain_ = 1; // From a value to a pixel.
};

} // namespace

SetSource find_arrays(const SetRequest& request, std::int64_t known_classes) {
  const ArraySplits names = name_arrays(request.path);
  if (known_classes > 0 && !names.test) {
    Location(request.path).fail("a file of the test set is missing. Download it again.");
  }
  const ArrayPair test = names.test.value_or(names.train);
  return {{names.train.samples.file, names.train.labels.file, test.samples.file, test.labels.file},
          [=](SetWriter& writer, Progress& progress) {
            ArrayPacker(request, writer, progress).run(names, known_classes);
          },
          names.notes};
}

} // namespace bh::host
