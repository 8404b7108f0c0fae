#include "verify/isolated_run.hpp"

#include <limits>

namespace bh::host {

IsolatedRun::IsolatedRun(const OpenBackend& backend, const Graph& graph, std::uint32_t flags)
    : device_(backend.device().get()), plan_(backend.compile(graph, flags)),
      workspace_(device_.allocate(plan_.info().workspace_bytes)),
      state_(device_.allocate(sizeof(bh_step_state))) {
  for (const Tensor& tensor : plan_.graph().tensors) {
    owned_.push_back(tensor.role != BH_INTERNAL ? device_.allocate(tensor.bytes()) : nullptr);
    buffers_.push_back(owned_.back().get());
  }
}

void IsolatedRun::run(const TensorValues& given, std::int32_t write_mode) {
  constexpr std::uint8_t nan_byte = 0xFF; // In every floating-point type.
  device_.fill(workspace_.get(), nan_byte, plan_.info().workspace_bytes);
  device_.fill(state_.get(), 0, sizeof(bh_step_state));
  for (std::int32_t i = 0; i < std::ssize(buffers_); ++i) {
    const Tensor& tensor = plan_.graph().tensors[i];
    if (const auto found = given.find(i); found != given.end()) {
      upload(device_, tensor, buffers_[i], found->second);
    } else if (buffers_[i] != nullptr && tensor.layout.extent == tensor.shape.elements()) {
      device_.fill(buffers_[i], nan_byte, tensor.bytes());
    } else if (buffers_[i] != nullptr) {
      const double poison = is_real(tensor.dtype) ? std::numeric_limits<double>::quiet_NaN() : 255;
      upload(device_, tensor, buffers_[i], Values(tensor.shape.elements(), poison));
    }
  }
  enqueue(write_mode);
  device_.synchronize();
}

void IsolatedRun::fill_with_noise() {
  constexpr std::int64_t period = 1 << 16;
  device_.fill(state_.get(), 0, sizeof(bh_step_state));
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    const Tensor& tensor = plan_.graph().tensors[i];
    if (tensor.role != BH_INPUT) {
      continue;
    }
    const Shape shape{std::min<std::int64_t>(period, tensor.layout.extent)};
    const Tensor start{"", shape, tensor.dtype, BH_PLAIN, BH_INPUT, channels_last(shape)};
    upload(device_, start, buffers_[i], random_values(i, shape.n, 1));
    for (std::uint64_t done = start.bytes(); done < tensor.bytes(); done *= 2) {
      device_.call(&bh_device_table::copy, offset_by(buffers_[i], done), buffers_[i],
                   std::min(done, tensor.bytes() - done), device_.stream());
    }
  }
}

void IsolatedRun::enqueue(std::int32_t write_mode) const {
  bh_run run{};
  run.write_mode = write_mode;
  run.buffers = buffers_.data();
  run.workspace = workspace_.get();
  run.state = static_cast<bh_step_state*>(state_.get());
  run.stream = device_.stream();
  plan_.run(run);
}

Values IsolatedRun::read(std::int32_t tensor) const {
  return download(device_, plan_.graph().tensors[tensor], buffers_[tensor]);
}

} // namespace bh::host
