#include "verify/checkpoint.hpp"

#include "verify/evaluator.hpp"

#include <bench_host/random.hpp>

namespace bh::host {

Checkpoint::Checkpoint(Trainer& trainer)
    : trainer_(trainer), spans_(trainer.executor().model().value_arenas()),
      weight_spans_(spans_.size()) {
  const bh_trainables& trainables = trainer.executor().model().trainables();
  if (trainer.gradients_accumulate()) {
    std::copy_n(trainables.gradient_arenas, trainables.gradient_arena_count,
                std::back_inserter(spans_));
  }
  for (const bh_span& span : spans_) {
    copies_.push_back(
        trainer.executor().device().allocate(span.count * bh_dtype_bytes(span.dtype)));
  }
  save();
}

void Checkpoint::copy(const bh_span& span, void* from, void* to, double noise,
                      std::uint64_t key) const {
  const Shape flat{1, static_cast<std::int64_t>(span.count)};
  const auto dtype = static_cast<bh_dtype>(span.dtype);
  trainer_.evidence()->checker().convert(
      {0, dense_view(flat, dtype, from), dense_view(flat, dtype, to), 0, 1, noise, 0, 0, key});
}

void Checkpoint::save() {
  state_ = trainer_.read_state();
  for (std::size_t i = 0; i < spans_.size(); ++i) {
    copy(spans_[i], spans_[i].data, copies_[i].get(), 0, 0);
  }
}

Evidence::Row Checkpoint::run(std::uint64_t step, int draw) {
  const Evidence& evidence = *trainer_.evidence();
  const Workload& workload = trainer_.workload();
  const double perturbation = is_half(workload.amp.dtype) ? resolution(workload.amp.dtype).first
                              : (workload.compile_flags & BH_ALLOW_TF32) != 0 ? 0x1p-10
                                                                              : 0x1p-14;
  for (std::size_t i = 0; i < spans_.size(); ++i) {
    copy(spans_[i], copies_[i].get(), spans_[i].data,
         draw > 0 && i < weight_spans_ ? perturbation : 0, random_bits(draw, i));
  }
  trainer_.executor().model().note_change();
  trainer_.edit_state([&](bh_step_state& state) {
    state = state_;
    state.cursor = step * evidence.samples_per_step();
  });
  trainer_.step(trainer_.full_step());
  return evidence.read(step);
}

} // namespace bh::host
