#include "step/model_state.hpp"

namespace bh::host {
namespace {

/// How many rows to load at a time: all, unless each is contiguous in memory.
std::int64_t rows_per_piece(const Tensor& tensor) {
  constexpr std::int64_t piece_elements = 1 << 21;
  const Shape& shape = tensor.shape;
  const std::int64_t* strides = tensor.layout.strides;
  const std::int64_t row_end =
      (shape.c - 1) * strides[1] + (shape.h - 1) * strides[2] + (shape.w - 1) * strides[3];
  return strides[0] > row_end ? std::max<std::int64_t>(piece_elements / strides[0], 1) : shape.n;
}

} // namespace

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

  for (std::size_t i = 0; i < entries_.size(); ++i) {
    if (entries_[i].gradient.arena != nullptr) {
      parameters_.push_back(parameter(i));
    }
  }
  gradient_spans_ =
      to_vector(gradient_arenas_, [](const auto& arena) { return arena.second.span; });
  trainables_ = {sizeof trainables_, static_cast<std::uint32_t>(parameters_.size()),
                 parameters_.data(), gradient_spans_.data(), gradient_spans_.size()};
}

bh_parameter ModelState::parameter(std::size_t variable) const {
  const Entry& entry = entries_.at(variable);
  const bool mastered = entry.master.arena != nullptr;
  bh_parameter made{sizeof made,
                    (mastered ? entry.master : entry.value).span(),
                    entry.gradient.span(),
                    mastered ? entry.value.span() : bh_span{},
                    {},
                    {}};
  const bh_view view = view_of(entry.value.tensor, nullptr);
  std::ranges::copy(view.dims, made.dims);
  std::ranges::copy(view.strides, made.strides);
  return made;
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

void ModelState::write_rows(const Slot& slot, std::int64_t first, std::int64_t count,
                            const Values& values) const {
  Tensor piece = slot.tensor;
  const std::int64_t start = first * piece.layout.strides[0];
  piece.layout.extent =
      first + count < piece.shape.n ? count * piece.layout.strides[0] : piece.layout.extent - start;
  piece.shape.n = count;
  upload(device_, piece, offset_by(slot.span().data, start * bh_dtype_bytes(piece.dtype)), values);
}

void ModelState::load(const ValueSource& source) const {
  note_change();
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    const Tensor& tensor = entry.value.tensor;
    const std::int64_t row_elements = tensor.shape.elements() / tensor.shape.n;
    const std::int64_t step = rows_per_piece(tensor);
    for (std::int64_t first = 0; first < tensor.shape.n; first += step) {
      const std::int64_t count = std::min(step, tensor.shape.n - first);
      Values values = source(i, first * row_elements, count * row_elements);
      write_rows(entry.value, first, count, values);
      if (entry.master_starts_rounded) {
        std::ranges::transform(values, values.begin(), std::bind_front(round_to, tensor.dtype));
      }
      if (entry.master.arena != nullptr) {
        write_rows(entry.master, first, count, values);
      }
    }
  }
}

void ModelState::clear_gradients() const {
  for (const bh_span& span : gradient_spans_) {
    device_.clear(span, device_.stream());
  }
}

TensorRef ModelState::place(std::size_t variable, Storage storage) const {
  const Entry& entry = entries_.at(variable);
  const Slot& slot = storage == Storage::gradient                                 ? entry.gradient
                     : storage == Storage::value && entry.master.arena != nullptr ? entry.master
                                                                                  : entry.value;
  return {view_of(slot.tensor, slot.span().data), &device_};
}

std::vector<bh_span> ModelState::value_arenas() const {
  return to_vector(value_arenas_, [](const auto& arena) { return arena.second.span; });
}

} // namespace bh::host
