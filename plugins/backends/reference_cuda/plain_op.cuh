// What the ops other than products are made of.
#pragma once

#include "backends/reference_cuda/loops.cuh"
#include "backends/reference_cuda/staging.hpp"

namespace bh::reference_cuda {

inline Extent extent_of(const Array& array) { return {array.shape.pixels(), array.shape.c}; }

/// One sum for each channel of each sample.
inline SumGrid per_sample(const Shape& shape) { return {{shape.h * shape.w, shape.c}, shape.n}; }

/// An op whose launch is given the node, for its attributes.
inline Op plain_op(void (*launch)(const Node&, const Arrays&),
                   std::vector<std::string> attributes = {}, std::uint64_t scratch_bytes = 0) {
  return {std::move(attributes), [=](const Graph& graph, const Node& node, std::uint32_t) {
            return staged_kernel(graph, node, std::bind_front(launch, node), scratch_bytes);
          }};
}

} // namespace bh::reference_cuda
