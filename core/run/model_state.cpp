#include "run/model_state.hpp"

namespace bh::host {

bh_span ModelState::Slot::span() const {
  if (arena == nullptr) {
    return {};
  }
  return {offset_by(arena->span.data, offset * bh_dtype_bytes(tensor.dtype)),
          static_cast<std::uint64_t>(round_up(tensor.layout.extent, 8)), tensor.dtype};
}

ModelState::Slot ModelState::reserve(std::map<bh_dtype, Arena>& arenas, const Tensor& tensor) {
  constexpr std::int64_t aligned_elements = 128; // 256 bytes of the narrowest type.
  Arena& arena = arenas[tensor.dtype];
  const std::uint64_t offset = arena.span.count;
  arena.span = {nullptr, offset + round_up(tensor.layout.extent, aligned_elements), tensor.dtype};
  return {tensor, &arena, offset};
}

ModelState::ModelState(const OpenBackend& backend, const Network& network)
    : device_(backend.device().get()) {
  for (const Variable& variable : network.variables) {
    Tensor tensor = backend.laid_out(network.tensor(variable.tensor));
    Entry& entry = entries_.emplace_back();
    entry.value = reserve(value_arenas_, tensor);
    entry.master_starts_rounded = variable.master_starts_rounded;
    if (variable.has_master) {
      tensor.dtype = BH_F32;
      entry.master = reserve(value_arenas_, tensor);
    }
    if (variable.gradient >= 0) {
      entry.gradient =
          reserve(gradient_arenas_, backend.laid_out(network.tensor(variable.gradient)));
      if (!same_layout(entry.gradient.tensor.layout, tensor.layout)) {
        throw Error("the backend chose different layouts for " + tensor.name + " and its gradient");
      }
    }
  }
  for (auto* arenas : {&value_arenas_, &gradient_arenas_}) {
    for (auto& [dtype, arena] : *arenas) {
      arena.memory = device_.allocate_zeroed(arena.span.count * bh_dtype_bytes(dtype));
      arena.span.data = arena.memory.get();
    }
  }

  for (const Entry& entry : entries_) {
    if (entry.gradient.arena != nullptr) {
      const bool mastered = entry.master.arena != nullptr;
      parameters_.push_back({sizeof(bh_parameter), entry.value.tensor.name.c_str(),
                             (mastered ? entry.master : entry.value).span(), entry.gradient.span(),
                             mastered ? entry.value.span() : bh_span{}});
    }
  }
  for (const auto& arena : gradient_arenas_) {
    gradient_spans_.push_back(arena.second.span);
  }
  trainables_ = {sizeof trainables_, static_cast<std::uint32_t>(parameters_.size()),
                 parameters_.data(), gradient_spans_.data(), gradient_spans_.size()};
}

void ModelState::bind(const Network& network, std::vector<void*>& buffers) const {
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Variable& variable = network.variables.at(i);
    buffers[variable.tensor] = entries_[i].value.span().data;
    if (variable.gradient >= 0) {
      buffers[variable.gradient] = entries_[i].gradient.span().data;
    }
  }
}

void ModelState::load(const std::vector<Values>& values) const {
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    upload(device_, entry.value.tensor, entry.value.span().data, values.at(i));
    if (entry.master.arena != nullptr) {
      upload(device_, entry.master.tensor, entry.master.span().data,
             entry.master_starts_rounded ? copy(i) : values[i]);
    }
  }
}

void ModelState::clear_gradients() const {
  for (const bh_span& span : gradient_spans_) {
    device_.clear(span, device_.stream());
  }
}

Values ModelState::read(const Slot& slot) const {
  return download(device_, slot.tensor, slot.span().data);
}

Values ModelState::value(std::size_t variable) const {
  const Entry& entry = entries_.at(variable);
  return read(entry.master.arena != nullptr ? entry.master : entry.value);
}

Values ModelState::copy(std::size_t variable) const { return read(entries_.at(variable).value); }

Values ModelState::gradient(std::size_t variable) const {
  return read(entries_.at(variable).gradient);
}

Values ModelState::unscaled_gradient(std::size_t variable, double loss_scale) const {
  Values values = gradient(variable);
#pragma omp parallel for if (values.size() > 16384)
  for (double& value : values) {
    value /= loss_scale;
  }
  return values;
}

} // namespace bh::host
