// Ops that look up, reorder, join, cut, pad or resample.
#include "common/cpu/loops.hpp"
#include "common/plain/axis_map.hpp"
#include "common/plain/index_maps.hpp"

namespace bh::cpu {
namespace {

template <class T> void check_tokens(const Node& node, const Array<T>& tokens, std::int64_t rows) {
  if (!std::all_of(tokens.data, tokens.data + tokens.shape.elements(),
                   [=](double token) { return token >= 0 && token < static_cast<double>(rows); })) {
    throw Error(node.layer + ": a token is outside the table's " + std::to_string(rows) + " rows");
  }
}

template <class T> void embedding(const Node& node, const Arrays<T>& a) {
  const Array<T> tokens = a.in[0];
  const Array<T> table = a.in[1];
  const std::int64_t channels = table.shape.c;
  check_tokens(node, tokens, table.shape.n);
#pragma omp parallel for
  for (std::int64_t i = 0; i < tokens.shape.elements(); ++i) {
    std::copy_n(&table[static_cast<std::int64_t>(tokens[i]) * channels], channels,
                &a.out[0][i * channels]);
  }
}

/// Each task has its own channels, and so adds the tokens in order.
template <class T> void embedding_backward(const Node& node, const Arrays<T>& a) {
  constexpr std::int64_t width = 32;
  const Array<T> tokens = a.in[1];
  const Array<T> dtable = a.out[0];
  const std::int64_t channels = dtable.shape.c;
  check_tokens(node, tokens, dtable.shape.n);
  for_each(dtable.shape, [=](auto i, auto) { dtable[i] = 0; });
#pragma omp parallel for
  for (std::int64_t first = 0; first < channels; first += width) {
    for (std::int64_t i = 0; i < tokens.shape.elements(); ++i) {
      const T* dy = &a.in[0][i * channels + first];
      T* row = &dtable[static_cast<std::int64_t>(tokens[i]) * channels + first];
      std::transform(dy, dy + std::min(width, channels - first), row, row, std::plus());
    }
  }
}

template <class T> void reshape(const Node&, const Arrays<T>& a) {
  const Shape from = a.in[0].shape;
  const Shape to = a.out[0].shape;
  const std::int64_t size = to.elements() / to.n;
  for_each(to, [=, x = a.in[0], y = a.out[0]](auto i, auto c) {
    const std::int64_t place = c * to.h * to.w + i % size / to.c;
    y[i] = x[i - i % size + place % (from.h * from.w) * from.c + place / (from.h * from.w)];
  });
}

/// Works out once where each element of a sample comes from.
template <class T> Kernel prepare_permute(const Graph& graph, const Node& node, std::uint32_t) {
  const plain::Permutation permutation(graph, node);
  const Shape shape = graph.output(node, 0).shape;
  std::vector<std::int64_t> sources(shape.elements() / shape.n);
  for_each({std::ssize(sources)}, [&](auto i, auto) { sources[i] = permutation.source(i); });
  return staged_kernel<T>(graph, node, [sources = std::move(sources)](const Arrays<T>& a) {
    const std::int64_t size = std::ssize(sources);
    for (std::int64_t first = 0; first < a.out[0].shape.elements(); first += size) {
      for_each({size}, [&, x = &a.in[0][first], y = &a.out[0][first]](auto i, auto) {
        y[i] = x[sources[i]];
      });
    }
  });
}

template <class T> void concat(const Node& node, const Arrays<T>& a) {
  const Array<T> y = a.out[0];
  const std::int64_t runs = plain::concat_runs(node, y.shape);
  std::vector<std::int64_t> lengths(a.in.size());
  std::ranges::transform(a.in, lengths.begin(),
                         [=](const Array<T>& x) { return x.shape.elements() / runs; });
  const std::int64_t joined = y.shape.elements() / runs;
#pragma omp parallel for
  for (std::int64_t run = 0; run < runs; ++run) {
    T* next = &y[run * joined];
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      next = std::copy_n(&a.in[i][run * lengths[i]], lengths[i], next);
    }
  }
}

template <class T> void slice(const Node& node, const Arrays<T>& a) {
  const Array<T> x = a.in[0];
  const Array<T> y = a.out[0];
  const auto offset = static_cast<std::int64_t>(node.number("offset"));
#pragma omp parallel for
  for (std::int64_t pixel = 0; pixel < y.shape.pixels(); ++pixel) {
    std::copy_n(&x[pixel * x.shape.c + offset], y.shape.c, &y[pixel * y.shape.c]);
  }
}

/// A node's axis maps, as tables.
template <class T> class Resampler {
public:
  explicit Resampler(const plain::AxisMaps& maps)
      : rows_(tabulate(maps.down)), columns_(tabulate(maps.across)),
        fill_(static_cast<T>(maps.fill)) {
    for (const auto& terms : tabulate(maps.channels)) {
      const auto c = static_cast<int>(blank_.size());
      blank_.push_back(terms.empty() ? fill_ : 0);
      for (const plain::AxisTerm& term : terms) {
        if (runs_.empty() || runs_.back().to + runs_.back().count != c ||
            runs_.back().from + runs_.back().count != term.index) {
          runs_.push_back({term.index, c, 0});
        }
        ++runs_.back().count;
      }
    }
  }

  void operator()(const Arrays<T>& a) const {
    const Array<T> x = a.in[0];
    const Shape shape = a.out[0].shape;
#pragma omp parallel for if (shape.elements() > 16384)
    for (std::int64_t pixel = 0; pixel < shape.pixels(); ++pixel) {
      const auto& rows = rows_[pixel / shape.w % shape.h];
      const auto& columns = columns_[pixel % shape.w];
      const std::int64_t top = pixel / (shape.h * shape.w) * x.shape.h;
      T* y = &a.out[0][pixel * shape.c];
      if (rows.empty() || columns.empty()) {
        std::fill_n(y, shape.c, fill_);
        continue;
      }
      std::ranges::copy(blank_, y);
      for (const plain::AxisTerm& row : rows) {
        for (const plain::AxisTerm& column : columns) {
          add_pixel(&x[((top + row.index) * x.shape.w + column.index) * x.shape.c],
                    static_cast<T>(row.weight * column.weight), y);
        }
      }
    }
  }

private:
  /// The terms of each element of the result.
  using Table = std::vector<std::vector<plain::AxisTerm>>;

  /// Channels that are neighbours on both sides.
  struct Run {
    int from;
    int to;
    int count;
  };

  static Table tabulate(const plain::AxisMap& map) {
    Table table(map.backward ? map.in : map.out);
    for (int i = 0; i < std::ssize(table); ++i) {
      for (int k = 0; k < map.terms(i); ++k) {
        if (const plain::AxisTerm term = map.term(i, k); term.weight != 0) {
          table[i].push_back(term);
        }
      }
    }
    return table;
  }

  void add_pixel(const T* x, T weight, T* y) const {
    for (const Run& run : runs_) {
      std::transform(x + run.from, x + run.from + run.count, y + run.to, y + run.to,
                     [=](T value, T sum) { return sum + weight * value; });
    }
  }

  Table rows_;
  Table columns_;
  std::vector<Run> runs_;
  T fill_;
  std::vector<T> blank_; // A pixel before any term is added.
};

template <class T> Kernel prepare_resampler(const Graph& graph, const Node& node, std::uint32_t) {
  return staged_kernel<T>(graph, node, Resampler<T>(plain::axis_maps(graph, node)));
}

} // namespace

template <class T> Ops indexing_ops() {
  Ops ops{{"embedding", loop_op(embedding<T>)},
          {"embedding_backward", loop_op(embedding_backward<T>)},
          {"reshape", loop_op(reshape<T>)},
          {"permute", {{"shape", "order"}, prepare_permute<T>}},
          {"concat", loop_op(concat<T>)},
          {"spatial_concat", loop_op(concat<T>, {"axis"})},
          {"slice", loop_op(slice<T>, {"offset"})}};
  for (const auto& [op, attributes] : plain::axis_map_ops()) {
    ops[op] = ops[op + "_backward"] = {attributes, prepare_resampler<T>};
  }
  return ops;
}

template Ops indexing_ops<float>();
template Ops indexing_ops<double>();

} // namespace bh::cpu
