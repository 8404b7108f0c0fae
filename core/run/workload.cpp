#include "run/workload.hpp"

namespace bh::host {

Network Workload::network(std::int64_t batch, bool training) const {
  Network forward =
      apply_amp(add_loss(model.build({batch, input.c, input.h, input.w}, classes, training)), amp);
  return training ? add_backward(std::move(forward), 1.0 / static_cast<double>(accumulate_steps))
                  : forward;
}

Workload workload_of(const Settings& settings) {
  Shape input = settings.input.value();
  input.n = settings.batch;
  const bh_dtype dtype = settings.precision == "fp16"   ? BH_F16
                         : settings.precision == "bf16" ? BH_BF16
                                                        : BH_F32;
  const std::uint32_t flags = (settings.precision == "tf32" ? BH_ALLOW_TF32 : 0) |
                              (settings.deterministic ? BH_DETERMINISTIC : 0) |
                              (settings.loss_scale == 0 ? BH_CHECK_OVERFLOW : 0);
  return {.model = load_model(settings.model),
          .input = input,
          .classes = settings.classes.value(),
          .amp = {settings.amp_level(), dtype},
          .compile_flags = flags,
          .accumulate_steps = settings.accumulate_steps,
          .seed = static_cast<std::uint64_t>(settings.seed),
          .augment = settings.augment.value()};
}

Dataset load_dataset(const Cell& cell) {
  return cell.data_folder.empty()
             ? make_synthetic(cell.settings.input.value(), cell.settings.classes.value())
             : read_cifar10(cell.data_folder);
}

} // namespace bh::host
