#include "step/workload.hpp"

#include "scenario/model_weights.hpp"
#include "step/augmentation.hpp"

#include <bench_host/random.hpp>

#include <numeric>

namespace bh::host {

double parts_of(const Batches& batches, std::int64_t batch) {
  return static_cast<double>(std::reduce(batches.begin(), batches.end())) /
         static_cast<double>(batch);
}

bh_batch_request Workload::batch_request(std::int64_t batch, Mode mode) const {
  const Augment used = mode == Mode::step ? augment : Augment();
  bh_batch_request request{};
  request.size = sizeof request;
  request.flags = (mode == Mode::step ? BH_BATCH_SHUFFLE : 0) |
                  (used.flip == Augment::Flip::random ? BH_BATCH_FLIP : 0);
  request.seed = seed;
  request.crop_padding = used.padding;
  std::ranges::copy(std::array{batch, input.c, input.h, input.w}, request.dims);
  return request;
}

bh_batch_request Workload::batch_request(std::int64_t batch, Mode mode, const Dataset& data) const {
  const Split& split = mode == Mode::step ? data.train : data.test;
  const std::int64_t ranks = mode == Mode::step ? comm->size() : 1;
  bh_batch_request request = batch_request(batch, mode);
  request.images = split.images.empty() ? nullptr : split.images.data();
  request.labels = split.labels.data();
  request.image_count = std::min(split.count(), share_of_samples(split.count(), ranks) * ranks);
  request.mean = data.mean.data();
  request.deviation = data.deviation.data();
  return request;
}

Network Workload::forward(std::int64_t batch, Mode mode) const {
  Network made = model.build({batch, input.c, input.h, input.w}, classes,
                             mode == Mode::step && task != Task::inference);
  if (has_backward() && loss == Loss::cross_entropy) {
    made = keep_first_output(std::move(made));
  }
  freeze_parameters(made, freeze);
  if (takes_values) {
    made.inputs[0].type = Input::Type::values;
  }
  for (Node& node : made.graph.nodes) {
    if (has_trait(node, Trait::draws_mask)) {
      node.attributes["seed"] = {static_cast<double>(random_key(seed, node.layer.c_str()) >> 11)};
    }
  }
  return made;
}

Network Workload::network(std::int64_t batch, Mode mode, double parts) const {
  Network made = add_test_views(forward(batch, mode), augmentations_of(*this, mode));
  if (has_backward()) {
    made = add_loss(std::move(made), loss, mode == Mode::step ? label_smoothing : 0);
  } else {
    for (const std::int32_t output : made.outputs) {
      made.graph.tensors[output].role = BH_OUTPUT;
    }
  }
  made = apply_amp(std::move(made), amp, task == Task::train);
  if (mode == Mode::evaluation || !has_backward()) {
    return made;
  }
  parts = parts > 0 ? parts : static_cast<double>(accumulate_steps);
  const double weight =
      sums_loss ? static_cast<double>(batch * made.labels_per_sample() * comm->size()) : 1 / parts;
  return add_backward(std::move(made), weight, input_grad);
}

Workload workload_of(const Settings& settings, const Communicator& comm) {
  Model model = load_model_and_weights(settings);
  Shape input = sample_shape(model.input_type(), settings.input.value(), {});
  input.n = settings.batch;
  const bh_dtype dtype = settings.precision == "fp16"   ? BH_F16
                         : settings.precision == "bf16" ? BH_BF16
                                                        : BH_F32;
  // With a collective it is the averaged gradients that decide, alike on every rank.
  const bool plan_checks = settings.loss_scale == 0 && !settings.has_collective();
  const std::uint32_t flags = (settings.precision == "tf32" ? BH_ALLOW_TF32 : 0) |
                              (settings.deterministic ? BH_DETERMINISTIC : 0) |
                              (plan_checks ? BH_CHECK_OVERFLOW : 0) |
                              (settings.task == "inference" ? BH_CONSTANT_WEIGHTS : 0);
  static const std::map<std::string, Task> tasks{{"train", Task::train},
                                                 {"forward_backward", Task::forward_backward},
                                                 {"forward", Task::forward},
                                                 {"inference", Task::inference}};
  return {.model = std::move(model),
          .input = input,
          .classes = settings.classes.value_or(0),
          .amp = {settings.amp_level(), dtype},
          .task = tasks.at(settings.task),
          .loss = loss_named(settings.loss),
          .input_grad = settings.input_grad,
          .compile_flags = flags,
          .accumulate_steps = settings.accumulate_steps,
          .seed = static_cast<std::uint64_t>(settings.seed),
          .augment = settings.augment.value(),
          .test_views = settings.epochs > 0 ? settings.test_views : 1,
          .takes_values = settings.data.options.type == "values",
          .resident_mib = settings.data.options.resident_mib,
          .comm = &comm,
          .freeze = settings.freeze,
          .label_smoothing = settings.label_smoothing,
          .sums_loss = settings.loss_reduction == "sum"};
}

} // namespace bh::host
