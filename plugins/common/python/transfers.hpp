// Moves tensors to and from Python through shared memory. A request lists the pieces that the
// window holds, each some rows (along N) of one tensor.
#pragma once

#include "common/python/python.hpp"

#include <bench_host/graph.hpp>

#include <optional>
#include <set>

namespace bh::python {

/// A file in memory, which Python inherits and maps too.
class SharedWindow {
public:
  SharedWindow();
  SharedWindow(const SharedWindow&) = delete;
  SharedWindow& operator=(const SharedWindow&) = delete;
  ~SharedWindow();

  int file() const { return file_; }
  /// Once.
  void map(std::size_t count);
  std::span<float> values() const { return values_; }

private:
  int file_;
  std::span<float> values_;
};

/// Most of a network's tensors are so small that a request costs more than their copy. Those are
/// written with the next request, and read all at once.
class Transfers {
public:
  Transfers(Python& python, SharedWindow& window) : python_(python), window_(window) {}

  void open(const Graph& graph, const std::vector<std::int32_t>& variables);
  void write(std::int32_t tensor, const float* values);
  void read(std::int32_t tensor, bool gradient, float* values);
  /// Must come before any other request that uses or changes tensors.
  void synchronize();

private:
  struct Piece {
    std::int32_t tensor;
    std::int64_t first_row;
    std::int64_t rows;
    std::int64_t offset; ///< In the window.
  };
  using Destinations = std::map<std::int32_t, float*>;
  using Copies = std::map<std::int32_t, std::vector<float>>;

  std::int64_t row_size(std::int32_t tensor) const;
  /// Adds as many rows from `first_row` on as there is room for, which may be none.
  Piece append(std::int32_t tensor, std::int64_t first_row);
  /// Gives the request for the window's pieces, and empties the window's list.
  Json send(Json request);
  void flush_writes();
  /// Returns the tensors that have no such values.
  std::set<std::int32_t> fetch(const Destinations& destinations, bool gradient);
  const Copies& small_copies(bool gradient);

  Python& python_;
  SharedWindow& window_;
  std::vector<Shape> shapes_;
  std::set<std::int32_t> variables_;
  std::set<std::int32_t> small_; // Of the variables.
  std::vector<Piece> pieces_;
  std::int64_t used_ = 0;
  std::array<std::optional<Copies>, 2> copies_; // Of the small variables, and of their gradients.
};

} // namespace bh::python
