#include "run/executor.hpp"

namespace bh::host {
namespace {

constexpr std::int32_t crop_padding = 4;

} // namespace

template <class T> Buffer Executor::make_resident(const std::vector<T>& values) {
  dataset_bytes_ += values.size() * sizeof(T);
  return device().allocate_copy(values.data(), values.size() * sizeof(T));
}

Executor::ResidentSplit Executor::make_resident(const Split& split) {
  return {make_resident(split.images), make_resident(split.labels), split.count()};
}

Executor::Executor(const OpenBackend& backend, Workload workload, const Dataset& data)
    : backend_(backend), workload_(std::move(workload)),
      model_(backend, workload_.network(workload_.input.n, true)),
      train_(make_resident(data.train)), test_(make_resident(data.test)),
      mean_(make_resident(data.mean)), deviation_(make_resident(data.deviation)),
      state_(device().allocate_zeroed(sizeof(bh_step_state))) {}

const BatchPlan& Executor::plan(std::int64_t batch, bool training) {
  if (const auto found = plans_.find({batch, training}); found != plans_.end()) {
    return found->second;
  }
  const bool timed = training && batch == workload_.input.n;
  Network network = workload_.network(batch, training);
  CompiledPlan compiled =
      backend_.compile(network.graph, workload_.compile_flags | (timed ? 0 : BH_UNTIMED));
  if (workspace_ == nullptr || compiled.info().workspace_bytes > workspace_bytes_) {
    device().synchronize();
    workspace_.reset();
    workspace_ = device().allocate(compiled.info().workspace_bytes);
    workspace_bytes_ = compiled.info().workspace_bytes;
  }

  std::vector<void*> buffers(network.graph.tensors.size(), nullptr);
  std::vector<Buffer> owned;
  model_.bind(network, buffers);
  for (const std::int32_t tensor : {network.input, network.labels, network.loss, network.correct}) {
    owned.push_back(device().allocate_zeroed(compiled.graph().tensors[tensor].bytes()));
    buffers[tensor] = owned.back().get();
  }
  if (training) {
    buffers[network.loss_scale] = offset_by(state_.get(), offsetof(bh_step_state, loss_scale));
  }
  BatchPlan made{std::move(network), std::move(compiled), std::move(buffers), std::move(owned)};
  return plans_.emplace(std::pair(batch, training), std::move(made)).first->second;
}

void Executor::enqueue(const BatchPlan& plan, std::int32_t write_mode) const {
  const Network& network = plan.network;
  const bool training = network.loss_scale >= 0;
  const bool augment = training && workload_.augment;
  const ResidentSplit& split = training ? train_ : test_;
  const Tensor& input = plan.plan.graph().tensors[network.input];
  const bh_batch_request request{
      .size = sizeof request,
      .flags = static_cast<std::uint32_t>((training ? BH_BATCH_SHUFFLE : 0) |
                                          (augment ? BH_BATCH_FLIP : 0)),
      .images = static_cast<const std::uint8_t*>(split.images.get()),
      .labels = static_cast<const std::int32_t*>(split.labels.get()),
      .image_count = split.count,
      .mean = static_cast<const double*>(mean_.get()),
      .deviation = static_cast<const double*>(deviation_.get()),
      .seed = workload_.seed,
      .crop_padding = augment ? crop_padding : 0,
      .dtype = input.dtype,
      .dims = {input.shape.n, input.shape.c, input.shape.h, input.shape.w},
      .layout = input.layout,
      .out_images = plan.buffers[network.input],
      .out_labels = static_cast<std::int32_t*>(plan.buffers[network.labels]),
      .state = device_state()};
  device().call(&bh_device_table::load_batch, &request, device().stream());

  bh_run run{};
  run.write_mode = write_mode;
  run.buffers = plan.buffers.data();
  run.workspace = workspace_.get();
  run.state = device_state();
  run.stream = device().stream();
  plan.plan.run(run);

  const bh_batch_result result{
      sizeof result, network.tensor(network.loss).dtype, plan.buffers[network.loss],
      static_cast<const std::int32_t*>(plan.buffers[network.correct]), input.shape.n};
  device().call(&bh_device_table::finish_batch, &result, device_state(), device().stream());
}

bh_step_state Executor::read_state() const {
  bh_step_state state{};
  device().copy_now(&state, state_.get(), sizeof state);
  return state;
}

void Executor::edit_state(const std::function<void(bh_step_state&)>& edit) const {
  bh_step_state state = read_state();
  edit(state);
  device().copy_now(state_.get(), &state, sizeof state);
}

} // namespace bh::host
