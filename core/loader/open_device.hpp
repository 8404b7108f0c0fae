#pragma once

#include "loader/library.hpp"

#include <bench_host/device.hpp>

namespace bh::host {

/// A device with its stream. It must outlive every object that is created on it.
class OpenDevice {
public:
  using Replay = std::unique_ptr<bh_replay_s, std::function<void(bh_replay)>>;
  using Event = std::unique_ptr<bh_event_s, std::function<void(bh_event)>>;

  OpenDevice(const std::filesystem::path& file, std::int32_t index);

  const Device& get() const { return device_; }
  const Device* operator->() const { return &device_; }
  Properties describe() const { return collect_properties(table_.describe, self_.get()); }
  bh_memory_use take_memory_use() const;

  Event make_event() const;
  void record(const Event& event) const;
  /// Waits for `end`.
  double elapsed_ms(const Event& begin, const Event& end) const;
  /// The device's own time for what `enqueue` puts on the stream. Waits for it.
  double time_ms(const std::function<void()>& enqueue) const;

  bool can_feed() const { return feed_ != nullptr; }
  void load_column(const bh_feed_request& request) const {
    call(feed_->load_column, self_.get(), &request, stream_.get());
  }
  void load_augmented(const bh_batch_request& request, const bh_augmentation& augmentation) const;

  bool can_replay() const { return table_.begin_capture != nullptr; }
  Replay capture(const std::function<void()>& enqueue) const;
  void launch(const Replay& replay) const {
    device_.call(&bh_device_table::launch_replay, replay.get(), stream_.get());
  }

private:
  template <class Object> using Owned = std::unique_ptr<Object, std::function<void(Object*)>>;

  template <class Object>
  Owned<Object> make(bh_status (*create)(void*, Object**, bh_error*),
                     void (*destroy)(void*, Object*)) const;

  const bh_device_table& table_;
  const bh_feed_table* feed_;
  const bh_augment_table* augment_;
  Instance self_;
  Owned<bh_stream_s> stream_;
  Event begin_;
  Event end_;
  bh_device raw_;
  Device device_;
};

} // namespace bh::host
