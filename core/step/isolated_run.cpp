#include "step/isolated_run.hpp"

#include <bench_host/dense.hpp>

#include <limits>
#include <ranges>

namespace bh::host {

namespace {

constexpr std::uint8_t guard_byte = 0xA5;

} // namespace

IsolatedRun::IsolatedRun(const OpenBackend& backend, const Graph& graph, std::uint32_t flags,
                         bool guarded)
    : device_(backend.device().get()), guard_bytes_(guarded ? 1 << 16 : 0),
      state_(device_.allocate(sizeof(bh_step_state))), plan_(backend.compile(graph, flags)),
      workspace_(allocate(plan_.info().workspace_bytes)) {
  for (const Tensor& tensor : plan_.graph().tensors) {
    buffers_.push_back(tensor.role != BH_INTERNAL ? allocate(tensor.bytes()) : nullptr);
  }
}

void* IsolatedRun::allocate(std::uint64_t bytes) {
  void* start = owned_.emplace_back(device_.allocate(bytes + 2 * guard_bytes_)).get();
  if (guard_bytes_ > 0) {
    device_.fill(start, guard_byte, bytes + 2 * guard_bytes_);
  }
  return offset_by(start, guard_bytes_);
}

void IsolatedRun::inspect_guards(const std::string& name, void* buffer, std::uint64_t bytes) const {
  std::vector<std::uint8_t> guard(guard_bytes_);
  for (const bool after : {false, true}) {
    device_.copy_now(guard.data(),
                     static_cast<char*>(buffer) + (after ? bytes : 0) - (after ? 0 : guard_bytes_),
                     guard_bytes_);
    if (std::ranges::count(guard, guard_byte) != std::ssize(guard)) {
      throw Error((after ? "it wrote past the end of " : "it wrote before the start of ") + name);
    }
  }
}

void IsolatedRun::inspect_buffers(const TensorValues& before) const {
  inspect_guards("its workspace", workspace_, plan_.info().workspace_bytes);
  for (std::int32_t i = 0; i < std::ssize(buffers_); ++i) {
    const Tensor& tensor = plan_.graph().tensors[i];
    if (tensor.role == BH_INTERNAL) {
      continue;
    }
    inspect_guards(tensor.name, buffers_[i], tensor.bytes());
    if (before.contains(i) && read(i) != before.at(i)) {
      throw Error("it changed its input " + tensor.name);
    }
    Values all =
        download({dense_view({tensor.layout.extent}, tensor.dtype, buffers_[i]), &device_});
    for_each_element(tensor, [&](auto at, auto) { all[at] = 0; });
    if (std::ranges::count(all, 0.0) != std::ssize(all)) {
      throw Error("it left something other than zeros in the padding of " + tensor.name);
    }
  }
}

void IsolatedRun::run(const TensorValues& given, std::int32_t write_mode) {
  const auto indices = given | std::views::keys;
  const auto fill = [&](std::int32_t index, const TensorRef& to) {
    upload(device_, plan_.graph().tensors[index], to.view.data, given.at(index));
  };
  run({indices.begin(), indices.end()}, fill, write_mode);
}

void IsolatedRun::run(const std::set<std::int32_t>& given,
                      const std::function<void(std::int32_t, const TensorRef&)>& fill,
                      std::int32_t write_mode) {
  holds_noise_ = false;
  device_.fill(workspace_, nan_byte, plan_.info().workspace_bytes);
  device_.fill(state_.get(), 0, sizeof(bh_step_state));
  for (std::int32_t i = 0; i < std::ssize(buffers_); ++i) {
    const Tensor& tensor = plan_.graph().tensors[i];
    if (given.contains(i)) {
      device_.fill(buffers_[i], 0, tensor.bytes());
      fill(i, place(i));
    } else if (buffers_[i] != nullptr && tensor.layout.extent == tensor.shape.elements()) {
      device_.fill(buffers_[i], nan_byte, tensor.bytes());
    } else if (buffers_[i] != nullptr) {
      const double poison = is_real(tensor.dtype) ? std::numeric_limits<double>::quiet_NaN() : 255;
      upload(device_, tensor, buffers_[i], Values(tensor.shape.elements(), poison));
    }
  }
  TensorValues before;
  for (const std::int32_t index : given) {
    if (guard_bytes_ > 0 && plan_.graph().tensors[index].role == BH_INPUT) {
      before[index] = read(index);
    }
  }
  enqueue(write_mode);
  device_.synchronize();
  if (guard_bytes_ > 0) {
    inspect_buffers(before);
  }
}

void IsolatedRun::fill_with_noise() {
  constexpr std::int64_t period = 1 << 16;
  holds_noise_ = true;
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

void IsolatedRun::enqueue(std::int32_t write_mode, std::vector<std::int32_t>* ready) const {
  // The noise is always the same.
  bh_run run = whole_run(device_, buffers_, workspace_, state_, holds_noise_ ? 1 : 0);
  if (ready != nullptr) {
    run.user = ready;
    run.gradient_ready = [](void* user, std::int32_t tensor, bh_stream) {
      static_cast<std::vector<std::int32_t>*>(user)->push_back(tensor);
    };
  }
  run.write_mode = write_mode;
  plan_.run(run);
}

TensorRef IsolatedRun::place(std::int32_t tensor) const {
  return {view_of(plan_.graph().tensors[tensor], buffers_[tensor]), &device_};
}

} // namespace bh::host
