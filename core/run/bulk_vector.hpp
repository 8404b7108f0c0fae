// Verification makes gigabytes of arrays. Cleared by one thread, they would take longer than all
// that the other threads then do with them.
#pragma once

#include <memory>
#include <vector>

namespace bh::host {

void clear_in_parallel(void* memory, std::size_t bytes);

template <class T> struct BulkAllocator {
  using value_type = T;

  BulkAllocator() = default;
  template <class Other> explicit BulkAllocator(const BulkAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) {
    T* memory = std::allocator<T>().allocate(count);
    clear_in_parallel(memory, count * sizeof(T));
    return memory;
  }

  void deallocate(T* memory, std::size_t count) { std::allocator<T>().deallocate(memory, count); }
  /// It is zero already.
  void construct(T* /*place*/) {}
  bool operator==(const BulkAllocator&) const = default;
};

/// For numbers. Unlike a plain vector, one that shrinks and grows again shows its old values.
template <class T> using BulkVector = std::vector<T, BulkAllocator<T>>;

} // namespace bh::host
