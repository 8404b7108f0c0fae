// Resize and Upsample. Their many settings are turned into the weights by which each output mixes
// the inputs. Where a `resize` layer has those weights it serves, and otherwise a product does.
#include "importers/onnx/ops/rules.hpp"
#include "importers/onnx/tensors/indexing.hpp"

#include <algorithm>
#include <cmath>

namespace bh::importer {
namespace {

struct Sampling {
  std::string mode = "nearest";
  std::string coordinates = "asymmetric";
  std::string rounding = "floor";
  double cubic_a = -0.75;
  bool excludes_outside = false;
  bool antialias = false;
};

/// One dimension. Its scale is a fraction, so that whole positions come out exactly.
struct Stretch {
  std::int64_t in = 1;
  std::int64_t out = 1;
  double numerator = static_cast<double>(out);
  double denominator = static_cast<double>(in);

  double scale() const { return numerator / denominator; }
};

double position_of(double i, const Stretch& stretch, const std::string& coordinates) {
  const auto in = static_cast<double>(stretch.in);
  const auto out = static_cast<double>(stretch.out);
  const double centre = (i + 0.5) * stretch.denominator / stretch.numerator;
  if (coordinates == "asymmetric") {
    return i * stretch.denominator / stretch.numerator;
  }
  if (coordinates == "align_corners") {
    return out > 1 ? i * (in - 1) / (out - 1) : 0;
  }
  if (coordinates == "half_pixel_symmetric") {
    return in / 2 * (1 - out / (in * stretch.scale())) + centre - 0.5;
  }
  if (coordinates == "tf_half_pixel_for_nn") {
    return centre;
  }
  require(coordinates == "half_pixel" || coordinates == "pytorch_half_pixel",
          "with the coordinate_transformation_mode " + coordinates);
  return out > 1 || coordinates == "half_pixel" ? centre - 0.5 : 0;
}

double rounded(double position, const std::string& rounding) {
  require(rounding == "floor" || rounding == "ceil" || rounding == "round_prefer_floor" ||
              rounding == "round_prefer_ceil",
          "with the nearest_mode " + rounding);
  return rounding == "floor"                ? std::floor(position)
         : rounding == "ceil"               ? std::ceil(position)
         : rounding == "round_prefer_floor" ? std::ceil(position - 0.5)
                                            : std::floor(position + 0.5);
}

double kernel_at(double distance, const Sampling& sampling) {
  const double a = sampling.cubic_a;
  if (sampling.mode == "linear") {
    return std::max(1 - distance, 0.0);
  }
  return distance <= 1  ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
         : distance < 2 ? ((distance - 5) * distance + 8) * distance * a - 4 * a
                        : 0;
}

/// For each output, the inputs that it reads with their weights.
using Taps = std::vector<std::map<std::int64_t, double>>;

Taps taps_of(const Stretch& stretch, const Sampling& sampling) {
  const double narrowing = sampling.antialias ? std::min(stretch.scale(), 1.0) : 1;
  const auto last = static_cast<double>(stretch.in - 1);
  Taps all(stretch.out);
  for (std::size_t i = 0; i < all.size(); ++i) {
    const double position = position_of(static_cast<double>(i), stretch, sampling.coordinates);
    if (sampling.mode == "nearest") {
      all[i][std::lround(std::clamp(rounded(position, sampling.rounding), 0.0, last))] = 1;
      continue;
    }
    double total = 0;
    const std::int64_t end = std::lround(position + 2 / narrowing);
    for (std::int64_t j = std::lround(position - 2 / narrowing); j <= end; ++j) {
      const std::int64_t inside = std::clamp<std::int64_t>(j, 0, stretch.in - 1);
      const double weight =
          kernel_at(std::abs(static_cast<double>(j) - position) * narrowing, sampling);
      if (std::abs(weight) > 1e-5 && (j == inside || !sampling.excludes_outside)) {
        all[i][inside] += weight;
        total += weight;
      }
    }
    for (auto& tap : all[i]) {
      tap.second /= total;
    }
  }
  return all;
}

bool are_alike(const Taps& a, const Taps& b) {
  return std::ranges::equal(a, b, [](const auto& ours, const auto& theirs) {
    return std::ranges::equal(ours, theirs, [](const auto& one, const auto& other) {
      return one.first == other.first && std::abs(one.second - other.second) < 1e-5;
    });
  });
}

Sampling read_sampling(Call& call) {
  Sampling sampling{call.text("mode", "nearest")};
  sampling.mode = sampling.mode == "bilinear" ? "linear" : sampling.mode;
  require(sampling.mode == "nearest" || sampling.mode == "linear" || sampling.mode == "cubic",
          "with the mode " + sampling.mode);
  if (call.opset() >= 11) {
    call.ignore({"extrapolation_value"}); // Like roi, it concerns only tf_crop_and_resize.
    sampling.coordinates = call.text("coordinate_transformation_mode", "half_pixel");
    sampling.rounding = call.text("nearest_mode", "round_prefer_floor");
    sampling.cubic_a = call.real("cubic_coeff_a", -0.75);
    sampling.excludes_outside = call.whole("exclude_outside", 0) != 0;
    sampling.antialias = call.whole("antialias", 0) != 0;
  }
  return sampling;
}

std::vector<Stretch> read_stretches(Call& call) {
  const Sizes dims = call.dims();
  Dims axes = places_of(call.list("axes"), dims.size());
  axes = axes.empty() ? dim_range(0, dims.size()) : axes;
  const std::string policy = call.text("keep_aspect_ratio_policy", "stretch");
  const bool has_sizes = call.has(3) && call.constant(3).count() > 0;
  const Attribute* listed = call.attribute("scales");
  const std::vector<double> given = listed != nullptr ? listed->reals
                                                      : call.constant(has_sizes           ? 3
                                                                      : call.opset() < 11 ? 1
                                                                                          : 2)
                                                            .values();
  require(given.size() == axes.size(), "with scales or sizes of another length");
  std::vector<double> ratios;
  ratios.reserve(axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    ratios.push_back(has_sizes ? given[i] / static_cast<double>(dims[axes[i]]) : given[i]);
  }
  std::vector<Stretch> all;
  std::ranges::transform(dims, std::back_inserter(all),
                         [](auto size) { return Stretch{size, size}; });
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Stretch& stretch = all[axes[i]];
    const auto in = static_cast<double>(stretch.in);
    double out = has_sizes ? given[i] : static_cast<float>(in * given[i]);
    stretch.numerator = given[i];
    stretch.denominator = has_sizes ? in : 1;
    if (has_sizes && policy != "stretch") {
      require(policy == "not_larger" || policy == "not_smaller", "with the policy " + policy);
      stretch.numerator =
          policy == "not_larger" ? std::ranges::min(ratios) : std::ranges::max(ratios);
      stretch.denominator = 1;
      out = std::round(in * stretch.numerator);
    }
    require(out >= 1 && out < 1 << 20, "with a size that is out of range");
    stretch.out = static_cast<std::int64_t>(out);
    // ONNX's text and ONNX Runtime put the last corner in different places then.
    require(std::abs(in * stretch.scale() - std::floor(out)) < 1e-3 ||
                call.text("coordinate_transformation_mode", "") != "align_corners",
            "with align_corners and a scale that gives no whole size");
    require(call.opset() >= 11 || stretch.scale() >= 1 || call.text("mode", "nearest") != "nearest",
            "that shrinks by the nearest neighbour before opset 11");
  }
  return all;
}

/// The height and the width are the dimensions that change, filled up from the last ones.
Activation resized(const Activation& x, Dims sides, const Sizes& result, Arguments arguments) {
  const Dims stored = x.view.stored_dims();
  for (auto dim = stored.rbegin(); dim != stored.rend() && sides.size() < 2; ++dim) {
    if (*dim != x.view.channel_dim() && std::ranges::count(sides, *dim) == 0) {
      sides.push_back(*dim);
    }
  }
  std::ranges::sort(sides);
  const Placement placement{without(stored, sides), without(sides, {sides.back()}),
                            Dims{sides.back()}};
  std::vector<Factors> factors = x.view.factors;
  for (const std::size_t dim : sides) {
    factors[dim] = result[dim] != x.dims()[dim] ? factors_of(result[dim]) : factors[dim];
  }
  const View view = laid_out(factors, placement);
  arguments["size"] = Sizes{view.extent[1], view.extent[2]};
  return x.then("resize", {placed(x, placement).index}, view, std::move(arguments));
}

Value resize(Call& call) {
  const Sampling sampling = read_sampling(call);
  const std::vector<Stretch> stretches = read_stretches(call);
  Activation x = call.activation();
  Sizes result;
  std::map<std::size_t, Taps> changed;
  for (const Stretch& stretch : stretches) {
    Taps taps = taps_of(stretch, sampling);
    if (!are_alike(taps, taps_of({stretch.in, stretch.in}, {}))) {
      x.view.require_within_sample(result.size());
      changed[result.size()] = std::move(taps);
    }
    result.push_back(stretch.out);
  }
  for (const auto& [mode, coordinates, own] :
       std::vector<std::tuple<std::string, std::string, Sampling>>{
           {"nearest", "asymmetric", {}},
           {"nearest", "half_pixel", {"nearest", "tf_half_pixel_for_nn"}},
           {"bilinear", "half_pixel", {"linear", "half_pixel"}},
           {"bilinear", "align_corners", {"linear", "align_corners"}},
           {"bilinear", "asymmetric", {"linear"}}}) {
    Dims sides;
    for (const auto& [dim, taps] : changed) {
      if (are_alike(taps, taps_of({stretches[dim].in, stretches[dim].out}, own))) {
        sides.push_back(dim);
      }
    }
    if (sides.size() == changed.size() && (sides.size() == 1 || sides.size() == 2)) {
      return resized(x, sides, result, {{"mode", mode}, {"coordinates", coordinates}});
    }
  }
  for (const auto& [dim, taps] : changed) {
    const Sizes dims{stretches[dim].out, stretches[dim].in};
    require(count_of(dims) <= 1 << 26, "with a size that is out of range");
    std::vector<double> weights(count_of(dims));
    for (std::int64_t i = 0; i < dims[0]; ++i) {
      for (const auto& [source, weight] : taps[i]) {
        weights[i * dims[1] + source] = weight;
      }
    }
    x = mixed_along(x, dim, Constant(dims, weights, Type::real));
  }
  return x;
}

} // namespace

Rules resize_rules() { return {{"Resize", {resize}}, {"Upsample", {resize}}}; }

} // namespace bh::importer
