#include "loader/open_device.hpp"

namespace bh::host {

template <class Object>
OpenDevice::Owned<Object> OpenDevice::make(bh_status (*create)(void*, Object**, bh_error*),
                                           void (*destroy)(void*, Object*)) const {
  Object* object = nullptr;
  call(create, self_.get(), &object);
  return {object, std::bind_front(destroy, self_.get())};
}

OpenDevice::OpenDevice(const std::filesystem::path& file, std::int32_t index)
    : table_(load_table<bh_device_table>(file)), feed_(optional_table<bh_feed_table>(file)),
      augment_(optional_table<bh_augment_table>(file)),
      self_(instantiate(table_.open, table_.close, index)),
      stream_(make(table_.create_stream, table_.destroy_stream)), begin_(make_event()),
      end_(make_event()), raw_{sizeof raw_, index, &table_, self_.get(), stream_.get()},
      device_(&raw_) {}

bh_memory_use OpenDevice::take_memory_use() const {
  bh_memory_use use{};
  table_.take_memory_use(self_.get(), &use);
  return use;
}

void OpenDevice::load_augmented(const bh_batch_request& request,
                                const bh_augmentation& augmentation) const {
  if (augment_ == nullptr) {
    throw Unsupported("the device's plugin lacks the table " BH_AUGMENT_TABLE
                      ", so it has no reflected border, alternating flip or test view");
  }
  call(augment_->load_batch, self_.get(), &request, &augmentation, stream_.get());
}

OpenDevice::Event OpenDevice::make_event() const {
  return make(table_.create_event, table_.destroy_event);
}

void OpenDevice::record(const Event& event) const {
  device_.call(&bh_device_table::record_event, event.get(), stream_.get());
}

double OpenDevice::elapsed_ms(const Event& begin, const Event& end) const {
  double ms = 0;
  device_.call(&bh_device_table::elapsed_ms, begin.get(), end.get(), &ms);
  return ms;
}

double OpenDevice::time_ms(const std::function<void()>& enqueue) const {
  record(begin_);
  enqueue();
  record(end_);
  return elapsed_ms(begin_, end_);
}

OpenDevice::Replay OpenDevice::capture(const std::function<void()>& enqueue) const {
  device_.call(&bh_device_table::begin_capture, stream_.get());
  bh_replay replay = nullptr;
  try {
    enqueue();
  } catch (...) {
    bh_error ignored;
    if (table_.end_capture(self_.get(), stream_.get(), &replay, &ignored) == BH_OK) {
      table_.destroy_replay(self_.get(), replay);
    }
    throw;
  }
  device_.call(&bh_device_table::end_capture, stream_.get(), &replay);
  return {replay, std::bind_front(table_.destroy_replay, self_.get())};
}

} // namespace bh::host
