#include "step/input_stream.hpp"

#include "step/augmentation.hpp"

#include <bench_host/input_pipeline.hpp>

namespace bh::host {

bool is_streamed(const Dataset& data, const Workload& workload, const OpenDevice& device) {
  if (data.samples().file_start() == nullptr) {
    return false;
  }
  // A device without memory of its own would hold a copy of the set in each cell's process.
  constexpr double shared_memory_mib = 256;
  const Properties about = device.describe();
  const double most_mib = workload.resident_mib.value_or(
      about.contains("memory_mib") ? std::stod(about.at("memory_mib")) / 4 : shared_memory_mib);
  return static_cast<double>(data.train.bytes() + data.test.bytes()) > most_mib * (1 << 20);
}

InputStream::InputStream(const OpenDevice& device, const Workload& workload, Dataset data)
    : device_(device), workload_(workload), data_(std::move(data)),
      arrays_{arrays_of(data_.train), arrays_of(data_.test)} {
  bh_stream stream = nullptr;
  device->call(&bh_device_table::create_stream, &stream);
  copy_stream_ = {stream, std::bind_front(device->raw().table->destroy_stream, device->raw().self)};
  for (Slot& slot : slots_) {
    slot.idle = device.make_event();
    slot.ready = device.make_event();
    slot.consumed = device.make_event();
  }
}

void InputStream::gather(const Draw& draw, Slot& slot) const {
  const bh_batch_request request = workload_.batch_request(draw.size, draw.mode, data_);
  const bh_augmentation augmentation = augmentations_of(workload_, draw.mode)[0];
  std::vector<Sample> rows(draw.size);
  for (std::uint64_t position = draw.position; position < draw.position + rows.size(); ++position) {
    rows[position % rows.size()] = draw_sample(request, position, augmentation);
  }
  const std::vector<SharedBytes>& arrays = arrays_.at(static_cast<std::size_t>(draw.mode));
  const std::int64_t count = (draw.mode == Mode::step ? data_.train : data_.test).count();
  slot.gathered.resize(arrays.size());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const std::size_t bytes = arrays[i].size() / count;
    slot.gathered[i].resize(bytes * rows.size());
    for (std::size_t row = 0; row < rows.size() && bytes > 0; ++row) {
      arrays[i].prefetch(rows[row].image * bytes, bytes); // So that a disk reads them all at once.
    }
    for (std::size_t row = 0; row < rows.size() && bytes > 0; ++row) {
      std::uint8_t* sample = &slot.gathered[i][row * bytes];
      arrays[i].read(rows[row].image * bytes, bytes, sample);
      if (i == 0 && rows[row].mirrored && (augmentation.flags & BH_AUGMENT_ALTERNATE) != 0) {
        for (std::uint8_t* line = sample; line < sample + bytes; line += request.dims[3]) {
          std::reverse(line, line + request.dims[3]);
        }
      }
    }
  }
}

void InputStream::settle(Slot& slot) {
  if (const std::optional<Mode> mode = std::exchange(slot.in_use, std::nullopt)) {
    device_.elapsed_ms(slot.ready, slot.consumed);
    if (mode == Mode::step) {
      waited_ += {device_.elapsed_ms(slot.idle, slot.ready), 1};
    }
  }
}

const DeviceSplit& InputStream::stage(Mode mode, std::int64_t size) {
  const bool shared = mode == Mode::step;
  const Draw draw{mode, size, cursor_ + (shared ? workload_.comm->rank() * size : 0)};
  const std::int64_t stride = shared ? workload_.comm->size() * size : size;
  cursor_ += stride;
  turn_ = 1 - turn_;
  Slot& slot = slots_[turn_];
  settle(slot);
  if (slot.samples.count < size) {
    slot.samples = DeviceSplit(device_.get(), data_.train, size);
  }

  device_.record(slot.idle);
  if (reader_.valid()) {
    reader_.get();
  }
  if (draw != expected_) {
    gather(draw, slot);
  }
  expected_ = {mode, size, draw.position + stride};
  reader_ = std::async(std::launch::async, &InputStream::gather, this, expected_,
                       std::ref(slots_[1 - turn_]));
  for (std::size_t i = 0; i < slot.gathered.size(); ++i) {
    if (const std::vector<std::uint8_t>& bytes = slot.gathered[i]; !bytes.empty()) {
      device_->call(&bh_device_table::copy, slot.samples.arrays[i].get(), bytes.data(),
                    bytes.size(), copy_stream_.get());
    }
  }
  device_->call(&bh_device_table::synchronize, copy_stream_.get());
  device_.record(slot.ready);
  slot.in_use = mode;
  return slot.samples;
}

InputWait InputStream::waited() {
  std::ranges::for_each(slots_, std::bind_front(&InputStream::settle, this));
  return waited_;
}

} // namespace bh::host
