// Feeding a data set that is too large for the device, one batch at a time.
#pragma once

#include "loader/open_device.hpp"
#include "step/device_split.hpp"
#include "step/input_wait.hpp"
#include "step/workload.hpp"

#include <future>

namespace bh::host {

/// Only a mapped set is ever streamed.
bool is_streamed(const Dataset& data, const Workload& workload, const OpenDevice& device);

/// A thread reads the next batch's samples, and a stream of its own copies them, while the device
/// works on the last. The sample at position p of a batch of n lies in row p % n, where a request
/// for n images without shuffling finds it. Its crop follows from p, and so is the resident one's.
class InputStream {
public:
  /// It borrows the device and the workload.
  InputStream(const OpenDevice& device, const Workload& workload, Dataset data);

  /// The host follows the device's cursor, and must be told when that is set.
  void seek(std::uint64_t cursor) { cursor_ = cursor; }
  /// Brings the batch at the cursor to the device, and moves on. Images that flip alternately come
  /// mirrored already. It waits, so it cannot be captured.
  const DeviceSplit& stage(Mode mode, std::int64_t size);
  /// Call it once the work that reads the staged batch has been enqueued.
  void release() { device_.record(slots_[turn_].consumed); }

  /// It waits for the device.
  InputWait waited();
  std::uint64_t device_bytes() const { return slots_[0].samples.bytes + slots_[1].samples.bytes; }

private:
  struct Draw {
    Mode mode = Mode::step;
    std::int64_t size = 0;
    std::uint64_t position = 0;

    bool operator==(const Draw&) const = default;
  };

  struct Slot {
    std::vector<std::vector<std::uint8_t>> gathered;
    DeviceSplit samples;
    OpenDevice::Event idle; // The device has done all that came before this batch.
    OpenDevice::Event ready;
    OpenDevice::Event consumed;
    std::optional<Mode> in_use;
  };

  void gather(const Draw& draw, Slot& slot) const;
  /// Waits until the device is done with the slot.
  void settle(Slot& slot);

  const OpenDevice& device_;
  const Workload& workload_;
  Dataset data_;
  std::array<std::vector<SharedBytes>, 2> arrays_; // By mode.
  std::unique_ptr<bh_stream_s, std::function<void(bh_stream)>> copy_stream_;
  std::array<Slot, 2> slots_;
  std::size_t turn_ = 0;
  std::uint64_t cursor_ = 0;
  InputWait waited_;
  Draw expected_;
  std::future<void> reader_; // Gathers `expected_`. It must end before the rest is destroyed.
};

} // namespace bh::host
