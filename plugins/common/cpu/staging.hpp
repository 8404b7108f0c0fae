// Presents a node's tensors to a loop as dense channels-last arrays of one type, copying those
// that are stored otherwise.
#pragma once

#include <bench_host/op_backend.hpp>

namespace bh::cpu {

template <class T> struct Array {
  Shape shape;
  T* data = nullptr;

  T& operator[](std::int64_t i) const { return data[i]; }
};

template <class T> struct Arrays {
  std::vector<Array<T>> in;
  std::vector<Array<T>> out;
  void* scratch = nullptr;
  const bh_step_state* state = nullptr;
};

template <class T> using Loop = std::function<void(const Arrays<T>&)>;

/// T is float, double or BFloat.
template <class T>
Kernel staged_kernel(const Graph& graph, const Node& node, Loop<T> loop,
                     std::uint64_t scratch_bytes = 0);

} // namespace bh::cpu
