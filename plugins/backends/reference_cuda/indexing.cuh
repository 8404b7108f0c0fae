// Ops that look up, reorder, join, cut, pad or resample.
#pragma once

#include "backends/reference_cuda/plain_op.cuh"
#include "common/plain/axis_map.hpp"
#include "common/plain/index_maps.hpp"

#include <cmath>

namespace bh::reference_cuda {

/// A token outside the table gives NaNs.
inline void embedding(const Node&, const Arrays& a) {
  const auto rows = static_cast<double>(a.in[1].shape.n);
  const std::int64_t channels = a.in[1].shape.c;
  const double* tokens = a.in[0].data;
  const double* table = a.in[1].data;
  double* y = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]), [=] __device__(Element at) {
    const double token = tokens[at.pixel];
    y[at.i] = token >= 0 && token < rows ? table[static_cast<std::int64_t>(token) * channels + at.c]
                                         : nan("");
  });
}

/// A thread owns one channel of every 256th row, and goes through all the tokens in order.
inline void embedding_backward(const Node&, const Arrays& a) {
  constexpr std::int64_t owners = 256;
  const std::int64_t count = a.in[1].shape.elements();
  const std::int64_t rows = a.out[0].shape.n;
  const std::int64_t channels = a.out[0].shape.c;
  const double* dy = a.in[0].data;
  const double* tokens = a.in[1].data;
  double* dtable = a.out[0].data;
  for_each(a.stream, {rows, channels}, [=] __device__(Element at) { dtable[at.i] = 0; });
  for_each(a.stream, {owners, channels}, [=] __device__(Element at) {
    for (std::int64_t i = 0; i < count; ++i) {
      const auto token = static_cast<std::int64_t>(tokens[i]);
      if (token >= 0 && token < rows && token % owners == at.pixel) {
        dtable[token * channels + at.c] += dy[i * channels + at.c];
      }
    }
  });
}

inline void reshape(const Node&, const Arrays& a) {
  const std::int64_t from_channels = a.in[0].shape.c;
  const IndexDivisor from_pixels(a.in[0].shape.h * a.in[0].shape.w);
  const IndexDivisor to_pixels(a.out[0].shape.h * a.out[0].shape.w);
  const double* x = a.in[0].data;
  double* y = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]), [=] __device__(Element at) {
    const auto to = to_pixels.divide(at.pixel);
    const auto from = from_pixels.divide(at.c * to_pixels.value() + to.rest);
    y[at.i] = x[(to.quotient * from_pixels.value() + from.rest) * from_channels + from.quotient];
  });
}

inline void permute(const plain::Permutation& permutation, const Arrays& a) {
  const std::int64_t size = a.out[0].shape.elements() / a.out[0].shape.n;
  const double* x = a.in[0].data;
  double* y = a.out[0].data;
  for_each(a.stream, {a.out[0].shape.n, size},
           [=] __device__(Element at) { y[at.i] = x[at.pixel * size + permutation.source(at.c)]; });
}

inline void concat(const Node& node, const Arrays& a) {
  const std::int64_t runs = plain::concat_runs(node, a.out[0].shape);
  const std::int64_t joined = a.out[0].shape.elements() / runs;
  double* y = a.out[0].data;
  for (const Array& part : a.in) {
    const std::int64_t length = part.shape.elements() / runs;
    const double* x = part.data;
    for_each(a.stream, {runs, length},
             [=] __device__(Element at) { y[at.pixel * joined + at.c] = x[at.i]; });
    y += length;
  }
}

inline void slice(const Node& node, const Arrays& a) {
  const std::int64_t channels = a.in[0].shape.c;
  const double* x = a.in[0].data + static_cast<std::int64_t>(node.number("offset"));
  double* y = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]),
           [=] __device__(Element at) { y[at.i] = x[at.pixel * channels + at.c]; });
}

/// Calls visit(term) for each term of the result's element `i`.
template <class Visit>
__device__ void for_each_term(const plain::AxisMap& map, std::int64_t i, Visit visit) {
  const int count = map.terms(static_cast<int>(i));
  for (int k = 0; k < count; ++k) {
    if (const plain::AxisTerm term = map.term(static_cast<int>(i), k); term.weight != 0) {
      visit(term);
    }
  }
}

inline void resample(const plain::AxisMaps& maps, const Arrays& a) {
  const Shape from = a.in[0].shape;
  const IndexDivisor height(a.out[0].shape.h);
  const IndexDivisor width(a.out[0].shape.w);
  const double* x = a.in[0].data;
  double* y = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]), [=] __device__(Element at) {
    const auto across = width.divide(at.pixel);
    const auto down = height.divide(across.quotient);
    double sum = 0;
    bool found = false;
    for_each_term(maps.channels, at.c, [&](plain::AxisTerm channel) {
      for_each_term(maps.down, down.rest, [&](plain::AxisTerm row) {
        for_each_term(maps.across, across.rest, [&](plain::AxisTerm column) {
          const std::int64_t pixel = (down.quotient * from.h + row.index) * from.w + column.index;
          sum += row.weight * column.weight * x[pixel * from.c + channel.index];
          found = true;
        });
      });
    });
    y[at.i] = found ? sum : maps.fill;
  });
}

inline Ops indexing_ops() {
  const auto prepare_permute = [](const Graph& graph, const Node& node, std::uint32_t) {
    return staged_kernel(graph, node, std::bind_front(permute, plain::Permutation(graph, node)));
  };
  const auto prepare_resample = [](const Graph& graph, const Node& node, std::uint32_t) {
    return staged_kernel(graph, node, std::bind_front(resample, plain::axis_maps(graph, node)));
  };
  Ops ops{
      {"embedding", plain_op(embedding)},    {"embedding_backward", plain_op(embedding_backward)},
      {"reshape", plain_op(reshape)},        {"permute", {{"shape", "order"}, prepare_permute}},
      {"concat", plain_op(concat)},          {"spatial_concat", plain_op(concat, {"axis"})},
      {"slice", plain_op(slice, {"offset"})}};
  for (const auto& [op, attributes] : plain::axis_map_ops()) {
    ops[op] = ops[op + "_backward"] = {attributes, prepare_resample};
  }
  return ops;
}

} // namespace bh::reference_cuda
