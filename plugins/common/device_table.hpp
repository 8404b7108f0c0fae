// Table entries made from member functions, and the device table that is made of those.
#pragma once

#include <bench_host/error.hpp>

namespace bh {

/// Gives a member function, static or not, the form that a table wants.
template <auto Member> struct Entry;

template <class Self, class... Args, void (Self::*Member)(Args...)> struct Entry<Member> {
  static bh_status checked(void* self, Args... args, bh_error* error) {
    return guard(error, [&] { (static_cast<Self*>(self)->*Member)(args...); });
  }

  static void unchecked(void* self, Args... args) {
    bh_error ignored;
    checked(self, args..., &ignored);
  }
};

template <class... Args, void (*Function)(Args...)> struct Entry<Function> {
  static bh_status checked(void* /*self*/, Args... args, bh_error* error) {
    return guard(error, [&] { Function(args...); });
  }
};

/// Fills in everything but graph capture.
template <class Self> constexpr bh_device_table device_table() {
  bh_device_table table{};
  table.count = [](int32_t* devices, bh_error* error) {
    return guard(error, [&] { *devices = Self::count(); });
  };
  table.open = [](int32_t index, void** self, bh_error* error) {
    return guard(error, [&] { *self = new Self(index); });
  };
  table.close = [](void* self) { delete static_cast<Self*>(self); };
  table.describe = Entry<&Self::describe>::unchecked;
  table.allocate = Entry<&Self::allocate>::checked;
  table.release = Entry<&Self::release>::unchecked;
  table.take_memory_use = Entry<&Self::take_memory_use>::unchecked;
  table.copy = Entry<&Self::copy>::checked;
  table.fill = Entry<&Self::fill>::checked;
  table.create_stream = Entry<&Self::create_stream>::checked;
  table.destroy_stream = Entry<&Self::destroy_stream>::unchecked;
  table.synchronize = Entry<&Self::synchronize>::checked;
  table.create_event = Entry<&Self::create_event>::checked;
  table.destroy_event = Entry<&Self::destroy_event>::unchecked;
  table.record_event = Entry<&Self::record_event>::checked;
  table.elapsed_ms = Entry<&Self::elapsed_ms>::checked;
  table.load_batch = Entry<&Self::load_batch>::checked;
  table.finish_batch = Entry<&Self::finish_batch>::checked;
  table.find_overflow = Entry<&Self::find_overflow>::checked;
  table.clear_on_overflow = Entry<&Self::clear_on_overflow>::checked;
  table.finish_step = Entry<&Self::finish_step>::checked;
  return table;
}

} // namespace bh
