#include "importers/onnx/ops/masks.hpp"

#include "importers/onnx/tensors/arithmetic.hpp"
#include "importers/onnx/tensors/indexing.hpp"

namespace bh::importer {

// The only layer that reads a mask and has no weights is attention. With equal scores and the rows
// of an identity matrix as its values, it gives each key's share: 0, or at least 1 / keys.
Activation indicator_of(const Activation& indices) {
  constexpr std::int64_t head_size = 64;
  Layers& layers = *indices.layers;
  const std::int64_t keys = indices.view.extent[2];
  require(indices.view.extent[1] == 1 && keys <= 1 << 13, "on so many tokens");
  const std::int64_t heads = (keys + head_size - 1) / head_size;
  const std::int64_t channels = heads * head_size;
  const auto zeros = [&](std::int64_t count) {
    return layers.add_stored(expanded(Constant::number(0), {channels, count}),
                             {channels, 1, count});
  };
  // Each row of the identity starts one element earlier in this list.
  std::vector<float> spike(channels + keys);
  spike[channels] = 1;
  Constant identity({channels, keys}, std::move(spike));
  identity.strides = {-1, 1};
  identity.offset = channels;
  const Activation shares = indices.then(
      "attention",
      {zeros(1), zeros(keys), layers.add_stored(identity, {channels, 1, keys}), indices.index},
      {{channels, 1, 1}, {factors_of(channels)}}, {{"heads", heads}});
  Activation y = affine(sliced(shares, 0, 0, keys), 2 * static_cast<double>(keys), 0)
                     .then("clip", {{"min", 0.0}, {"max", 1.0}});
  y.layer().levels = {0, 1};
  y.view.factors = indices.view.factors;
  return y;
}

} // namespace bh::importer
