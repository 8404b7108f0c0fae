// An open device and its memory, with exceptions for errors.
#pragma once

#include <bench_host/descriptors.hpp>
#include <bench_host/error.hpp>

#include <functional>
#include <memory>

namespace bh {

/// Owns device memory.
using Buffer = std::unique_ptr<void, std::function<void(void*)>>;

inline void* offset_by(void* memory, std::uint64_t bytes) {
  return static_cast<char*>(memory) + bytes;
}

class Device {
public:
  explicit Device(const bh_device* device) : raw_(read_descriptor(device)) {}

  const bh_device& raw() const { return raw_; }
  bh_stream stream() const { return raw_.stream; }

  /// Calls a function of the device's table: `device.call(&bh_device_table::fill, ...)`.
  template <class Member, class... Args> void call(Member function, Args... args) const {
    bh::call(raw_.table->*function, raw_.self, args...);
  }

  Buffer allocate(std::uint64_t bytes) const {
    void* memory = nullptr;
    call(&bh_device_table::allocate, std::max<std::uint64_t>(bytes, 1), &memory);
    return {memory, [raw = raw_](void* owned) { raw.table->release(raw.self, owned); }};
  }

  Buffer allocate_zeroed(std::uint64_t bytes) const {
    Buffer buffer = allocate(bytes);
    fill(buffer.get(), 0, bytes);
    synchronize();
    return buffer;
  }

  Buffer allocate_copy(const void* from, std::uint64_t bytes) const {
    Buffer buffer = allocate(bytes);
    copy_now(buffer.get(), from, bytes);
    return buffer;
  }

  void fill(void* to, std::uint8_t byte, std::uint64_t bytes) const {
    call(&bh_device_table::fill, to, byte, bytes, stream());
  }

  void clear(const bh_span& span, bh_stream on) const {
    call(&bh_device_table::fill, span.data, 0, span.count * bh_dtype_bytes(span.dtype), on);
  }

  /// Copies after all earlier work on the device's stream, and waits.
  void copy_now(void* to, const void* from, std::uint64_t bytes) const {
    call(&bh_device_table::copy, to, from, bytes, stream());
    synchronize();
  }

  void synchronize() const { call(&bh_device_table::synchronize, stream()); }

private:
  bh_device raw_;
};

} // namespace bh
