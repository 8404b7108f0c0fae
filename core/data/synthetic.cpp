#include "data/synthetic.hpp"

#include <bench_host/host_memory.hpp>
#include <bench_host/random.hpp>

#include <numbers>
#include <span>

namespace bh::host {
namespace {

/// The stream from which all that is typical of a class is drawn.
std::uint64_t key_of_class(std::int64_t label) {
  static const std::uint64_t classes = random_key(0, "class");
  return random_bits(classes, label);
}

/// Noisy stripes whose colour and spacing identify the class, even after cropping and mirroring.
void draw_stripes(const Shape& image, std::int32_t label, std::uint64_t key, std::uint8_t* pixels) {
  const std::uint64_t class_key = key_of_class(label);
  const double waves = 1.0 + label % 5;
  const double phase = std::numbers::pi * random_signed(key, 0);
  std::uint64_t noise = 0;
  std::int64_t i = 0;
  for (std::int64_t c = 0; c < image.c; ++c) {
    const double colour = 128 + 30 * random_signed(class_key, c) + 10 * random_signed(key, 1 + c);
    for (std::int64_t y = 0; y < image.h; ++y) {
      const double turns = waves * static_cast<double>(y) / static_cast<double>(image.h);
      const int level =
          static_cast<int>(colour + 20 * std::sin(2 * std::numbers::pi * turns + phase));
      for (std::int64_t x = 0; x < image.w; ++x, ++i) {
        noise = i % 8 == 0 ? random_bits(~key, i) : noise >> 8;
        pixels[i] = static_cast<std::uint8_t>(level - 64 + static_cast<int>(noise & 127));
      }
    }
  }
}

template <class T> std::span<T> sample_of(DataColumn& column, std::int64_t index) {
  return {reinterpret_cast<T*>(column.bytes.writable() + index * column.sample_bytes()),
          static_cast<std::size_t>(column.sample.elements())};
}

/// One sample. It has a class, which shows in its inputs and decides its labels and targets. Where
/// those have several pixels, a cut across and a cut down make four regions, each of one class.
class SyntheticSample {
public:
  SyntheticSample(const Network& network, std::int64_t classes, std::uint64_t key)
      : network_(network), classes_(classes), key_(key),
        first_(network.tensor(network.input).shape) {
    regions_.fill(static_cast<std::int32_t>(key % classes));
    const auto is_spatial = [&](std::int32_t output) {
      return network.tensor(output).shape.h * network.tensor(output).shape.w > 1;
    };
    divided_ =
        network.inputs[0].type != Input::Type::tokens &&
        (network.labels_per_sample() > 1 || std::ranges::any_of(network.targets, is_spatial));
    for (std::size_t i = 0; divided_ && i + 1 < regions_.size(); ++i) {
      regions_[i] = static_cast<std::int32_t>(random_bits(key_of("regions"), i) % classes);
    }
    for (std::size_t i = 0; i < cuts_.size(); ++i) {
      cuts_[i] = 0.5 + random_signed(key_of("cuts"), i) / 4;
    }
  }

  void draw(Split& split, std::int64_t index) {
    split.labels[index] = label();
    if (network_.takes_images()) {
      draw_image(split.images.writable() + index * (first_.elements() / first_.n));
    }
    auto column = split.columns.begin();
    for (const Input& input : network_.inputs) {
      if (input.type != Input::Type::image) {
        draw_input(input, *column++, index);
      }
    }
    for (; column != split.columns.end(); ++column) {
      draw_answers(*column, index, column - split.columns.begin());
    }
  }

private:
  std::int32_t label() const { return regions_.back(); }
  std::uint64_t key_of(const std::string& part) const { return random_key(key_, part.c_str()); }

  /// A single pixel lies in the last region.
  std::size_t region_of(const Shape& shape, std::int64_t pixel) const {
    const auto past = [](std::int64_t place, std::int64_t size, double cut) {
      return place >= static_cast<std::int64_t>(cut * static_cast<double>(size));
    };
    return (past(pixel / shape.w, shape.h, cuts_[0]) ? 2 : 0) +
           (past(pixel % shape.w, shape.w, cuts_[1]) ? 1 : 0);
  }

  bool is_for_each_token(const Shape& shape) const {
    return !tokens_.empty() && shape.h == first_.h && shape.w == first_.w;
  }

  bool predicts_next_token() const {
    return network_.labels_per_sample() == first_.h * first_.w &&
           classes_ >= network_.inputs[0].vocabulary;
  }

  void draw_image(std::uint8_t* pixels) const {
    if (!divided_) {
      draw_stripes(first_, label(), key_, pixels);
      return;
    }
    const std::int64_t area = first_.h * first_.w;
    for (std::int64_t c = 0; c < first_.c; ++c) {
      std::array<int, 4> colours{};
      std::ranges::transform(regions_, colours.begin(), [&](std::int32_t own) {
        return static_cast<int>(96 + 64 * random_signed(key_of_class(own), c));
      });
      std::uint64_t noise = 0;
      for (std::int64_t i = 0; i < area; ++i) {
        noise = i % 8 == 0 ? random_bits(~key_, c * area + i) : noise >> 8;
        *pixels++ = static_cast<std::uint8_t>(colours[region_of(first_, i)] + (noise & 63));
      }
    }
  }

  void draw_input(const Input& input, DataColumn& column, std::int64_t index) {
    const Shape& shape = column.sample;
    const std::uint64_t key = key_of(input.name);
    if (input.type == Input::Type::values) {
      draw_values(shape, key, sample_of<float>(column, index));
      return;
    }
    const std::span whole = sample_of<std::int32_t>(column, index);
    if (input.type == Input::Type::mask) {
      const std::int64_t hidden = static_cast<std::int64_t>(key >> 1) % ((3 * shape.w + 3) / 4);
      for (std::int64_t i = 0; i < std::ssize(whole); ++i) {
        whole[i] = i % shape.w < shape.w - hidden ? 1 : 0;
      }
      return;
    }
    const bool is_first = input.tensor == network_.input;
    std::vector<std::int32_t> tokens =
        draw_tokens(input.vocabulary, key, whole.size() + 1, is_first && predicts_next_token());
    std::copy_n(tokens.begin(), whole.size(), whole.begin());
    if (is_first) {
      tokens_ = std::move(tokens);
    }
  }

  /// The class's pattern, which repeats along the width, under noise. The variance is 1.
  void draw_values(const Shape& shape, std::uint64_t key, std::span<float> values) const {
    constexpr std::int64_t period = 8;
    for (std::int64_t pixel = 0, i = 0; pixel < shape.pixels(); ++pixel) {
      const std::uint64_t pattern = key_of_class(regions_[region_of(shape, pixel)]);
      for (std::int64_t c = 0; c < shape.c; ++c, ++i) {
        const double typical = random_signed(pattern, c * period + pixel % shape.w % period);
        values[i] =
            static_cast<float>(std::numbers::sqrt3 * (0.8 * typical + 0.6 * random_signed(key, i)));
      }
    }
  }

  /// One in four is random. The others follow from the token before if `chained`, and are else
  /// among the four that the class favours.
  std::vector<std::int32_t> draw_tokens(std::int64_t vocabulary, std::uint64_t key,
                                        std::size_t count, bool chained) const {
    std::vector<std::int32_t> tokens(count);
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint64_t bits = random_bits(key, i);
      const std::uint64_t choice = bits % 4 == 0 || (chained && i == 0) ? bits >> 4
                                   : chained ? key_of_class(tokens[i - 1])
                                             : random_bits(key_of_class(label()), bits / 4 % 4);
      tokens[i] = static_cast<std::int32_t>(choice % vocabulary);
    }
    return tokens;
  }

  std::int32_t class_at(const Shape& shape, std::int64_t pixel) const {
    if (!is_for_each_token(shape)) {
      return regions_[region_of(shape, pixel)];
    }
    return predicts_next_token()
               ? tokens_[pixel + 1]
               : static_cast<std::int32_t>(key_of_class(tokens_[pixel]) % classes_);
  }

  /// Labels are the classes. A target is its class's own vector, which differs between columns.
  void draw_answers(DataColumn& column, std::int64_t index, std::int64_t place) const {
    const Shape& shape = column.sample;
    for (std::int64_t pixel = 0; pixel < shape.pixels(); ++pixel) {
      const std::int32_t own = class_at(shape, pixel);
      if (column.dtype == BH_I32) {
        sample_of<std::int32_t>(column, index)[pixel] = own;
        continue;
      }
      const std::uint64_t key = random_bits(~key_of_class(own), place);
      const std::span target = sample_of<float>(column, index).subspan(pixel * shape.c);
      for (std::int64_t c = 0; c < shape.c; ++c) {
        target[c] = static_cast<float>(random_signed(key, c));
      }
    }
  }

  const Network& network_;
  std::int64_t classes_;
  std::uint64_t key_;
  Shape first_; // Of the first input.
  bool divided_ = false;
  std::array<std::int32_t, 4> regions_{}; // Their classes.
  std::array<double, 2> cuts_{};          // As shares of the height and of the width.
  std::vector<std::int32_t> tokens_;      // The first input's, if it has any, and one more.
};

Shape sample_shape_of(const Network& network, std::int32_t tensor) {
  Shape shape = network.tensor(tensor).shape;
  shape.n = 1;
  return shape;
}

std::int64_t bytes_per_image(const Network& network) {
  return network.takes_images() ? sample_shape_of(network, network.input).elements() : 0;
}

/// Without their samples.
std::vector<DataColumn> columns_for(const Network& network) {
  return to_vector(fed_tensors(network), [&](std::int32_t tensor) -> DataColumn {
    const bh_dtype dtype = is_real(network.tensor(tensor).dtype) ? BH_F32 : BH_I32;
    return {sample_shape_of(network, tensor), dtype, {}};
  });
}

std::int64_t bytes_per_sample(const Network& network) {
  return bytes_per_image(network) + sum_of(columns_for(network), &DataColumn::sample_bytes);
}

Split draw_split(const Network& network, std::int64_t classes, std::int64_t count,
                 const char* name) {
  require_host_memory(count * bytes_per_sample(network));
  Split split{SharedBytes(std::vector<std::uint8_t>(count * bytes_per_image(network))),
              std::vector<std::int32_t>(count), columns_for(network)};
  for (DataColumn& column : split.columns) {
    column.bytes = SharedBytes(std::vector<std::uint8_t>(count * column.sample_bytes()));
  }
  const std::uint64_t key = random_key(0, name);
#pragma omp parallel for
  for (std::int64_t i = 0; i < count; ++i) {
    SyntheticSample(network, classes, random_bits(key, i)).draw(split, i);
  }
  return split;
}

} // namespace

std::int64_t synthetic_train_count(const Network& network) {
  constexpr std::int64_t most = 50'000;
  constexpr std::int64_t budget = most * 3 * 32 * 32;
  return std::clamp<std::int64_t>(budget / bytes_per_sample(network), 5, most);
}

Dataset make_synthetic(const Network& network, std::int64_t classes) {
  constexpr std::int64_t usual_classes = 10;
  classes = classes > 0 ? classes : usual_classes;
  const std::int64_t count = synthetic_train_count(network);
  const Shape image = sample_shape_of(network, network.input);
  const std::int64_t channels = network.takes_images() ? image.c : 0;
  return {image,
          classes,
          std::vector(channels, 0.5),
          std::vector(channels, 0.17),
          draw_split(network, classes, count, "train"),
          draw_split(network, classes, count / 5, "test")};
}

} // namespace bh::host
