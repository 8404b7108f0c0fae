// Verification makes gigabytes of arrays. Cleared by one thread, they would take longer than all
// that the other threads then do with them.
#pragma once

#include <memory>
#include <vector>

namespace bh::host {

/// For operator delete to free. Throws Error if the machine has not that much to spare.
void* allocate_cleared(std::size_t bytes);

template <class T> struct BulkAllocator {
  using value_type = T;

  BulkAllocator() = default;
  template <class Other> explicit BulkAllocator(const BulkAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_cleared(count * sizeof(T))); }
  void deallocate(T* memory, std::size_t /*count*/) { ::operator delete(memory); }
  /// It is zero already.
  void construct(T* /*place*/) {}
  bool operator==(const BulkAllocator&) const = default;
};

/// For numbers. Unlike a plain vector, one that shrinks and grows again shows its old values.
template <class T> using BulkVector = std::vector<T, BulkAllocator<T>>;

} // namespace bh::host
