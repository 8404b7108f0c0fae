#include "step/executor.hpp"

#include "step/augmentation.hpp"
#include "step/input_stream.hpp"

namespace bh::host {
namespace {

/// Runs the plan in as many calls as the observer has parts.
void run_in_parts(const CompiledPlan& plan, bh_run run, StepObserver& observer) {
  const std::vector<Group>& groups = plan.info().groups;
  const auto goes_forward = [&](const Group& group) {
    return plan.graph().nodes[group.nodes.back()].phase == BH_FORWARD;
  };
  const std::size_t turn = std::ranges::find_if_not(groups, goes_forward) - groups.begin();
  for (; run.first_group < groups.size(); run.first_group += run.group_count) {
    const bool forward = run.first_group < turn;
    Part part{forward ? Phase::forward : Phase::backward};
    run.group_count = (forward ? turn : groups.size()) - run.first_group;
    if (observer.wants_groups()) {
      part.group = run.first_group;
      run.group_count = 1;
    }
    observer.begin(part);
    plan.run(run);
  }
}

Buffer resident_copy(const Device& device, const std::vector<double>& values) {
  return values.empty() ? Buffer()
                        : device.allocate_copy(values.data(), values.size() * sizeof(double));
}

} // namespace

Executor::Executor(const OpenBackend& backend, Workload workload, const Dataset& data)
    : backend_(backend), workload_(std::move(workload)),
      model_(backend, workload_.network(workload_.input.n)), train_count_(data.train.count()),
      test_count_(data.test.count()) {
  if (is_streamed(data, workload_, backend.device())) {
    stream_ = std::make_unique<InputStream>(backend.device(), workload_, data);
  } else {
    (train_ = DeviceSplit(device(), data.train, train_count_)).fill(device(), data.train);
    (test_ = DeviceSplit(device(), data.test, test_count_)).fill(device(), data.test);
  }
  mean_ = resident_copy(device(), data.mean);
  deviation_ = resident_copy(device(), data.deviation);
  state_ = device().allocate_zeroed(sizeof(bh_step_state));
}

Executor::~Executor() = default;

std::uint64_t Executor::dataset_bytes() const {
  const std::uint64_t constants = mean_ != nullptr ? 2 * sizeof(double) * workload_.input.c : 0;
  return constants + (streams() ? stream_->device_bytes() : train_.bytes + test_.bytes);
}

InputWait Executor::input_wait() const { return streams() ? stream_->waited() : InputWait(); }

std::int64_t Executor::sample_count(Mode mode) const {
  return mode == Mode::step ? share_of_samples(train_count_, workload_.comm->size()) : test_count_;
}

const BatchPlan& Executor::plan(std::int64_t batch, Mode mode, double parts) {
  const auto usual_parts = static_cast<double>(workload_.accumulate_steps);
  parts = parts > 0 && mode == Mode::step ? parts : usual_parts;
  if (const auto found = plans_.find({batch, mode, parts}); found != plans_.end()) {
    return found->second;
  }
  const bool timed = mode == Mode::step && batch == workload_.input.n && parts == usual_parts;
  Network network = workload_.network(batch, mode, parts);
  if ((!fed_tensors(network).empty() || network.losses.size() > 1) &&
      !backend_.device().can_feed()) {
    throw Unsupported("the device's plugin lacks the table " BH_FEED_TABLE
                      ", so it serves only images with one label each, and one loss");
  }
  Graph graph = network.graph;
  std::vector<void*> buffers(graph.tensors.size());
  model_.bind(network, buffers);
  for (std::size_t i = 0; reuses_gradients_ && i < buffers.size(); ++i) {
    graph.tensors[i].spare = graph.tensors[i].role == BH_GRADIENT ? buffers[i] : nullptr;
  }
  CompiledPlan compiled =
      backend_.compile(std::move(graph), workload_.compile_flags | (timed ? 0 : BH_UNTIMED));
  if (workspace_ == nullptr || compiled.info().workspace_bytes > workspace_bytes_) {
    device().synchronize();
    workspace_.reset();
    workspace_ = device().allocate(compiled.info().workspace_bytes);
    workspace_bytes_ = compiled.info().workspace_bytes;
  }
  BatchPlan made{mode, std::move(network), std::move(buffers), {}, nullptr, std::move(compiled)};
  bind(made);
  return plans_.emplace(std::tuple(batch, mode, parts), std::move(made)).first->second;
}

/// Allocates the boundary tensors that are in neither the model's state nor the step's.
void Executor::bind(BatchPlan& plan) const {
  const Network& network = plan.network;
  const auto own = [&](std::uint64_t bytes) {
    return plan.owned.emplace_back(device().allocate_zeroed(bytes)).get();
  };
  if (network.loss_scale >= 0) {
    plan.buffers[network.loss_scale] = offset_by(state_.get(), offsetof(bh_step_state, loss_scale));
  }
  if (network.losses.size() > 1) { // The device adds up an array.
    const std::uint64_t bytes = bh_dtype_bytes(network.tensor(network.loss).dtype);
    void* all = own(network.losses.size() * bytes);
    for (std::size_t i = 0; i < network.losses.size(); ++i) {
      plan.buffers[network.losses[i]] = offset_by(all, i * bytes);
    }
  }
  for (std::size_t i = 0; i < plan.buffers.size(); ++i) {
    const Tensor& tensor = plan.plan.graph().tensors[i];
    if (tensor.role != BH_INTERNAL && plan.buffers[i] == nullptr) {
      plan.buffers[i] = own(tensor.bytes());
    }
  }
  plan.labels = static_cast<std::int32_t*>(
      network.has_image_labels()
          ? plan.buffers[network.labels]
          : own(network.tensor(network.input).shape.n * sizeof(std::int32_t)));
}

/// Each view of the batch goes to an input of its own.
void Executor::load_images(const BatchPlan& plan, bh_batch_request request) const {
  std::vector<bh_augmentation> views = augmentations_of(workload_, plan.mode);
  for (std::size_t i = 0; i < views.size(); ++i) {
    const std::int32_t tensor = plan.network.inputs.at(i).tensor;
    request.dtype = plan.plan.graph().tensors[tensor].dtype;
    request.layout = plan.plan.graph().tensors[tensor].layout;
    request.out_images = plan.buffers[tensor];
    views[i].flags &= streams() ? ~unsigned{BH_AUGMENT_ALTERNATE} : ~0U;
    if (is_plain(views[i])) {
      device().call(&bh_device_table::load_batch, &request, device().stream());
    } else {
      backend_.device().load_augmented(request, views[i]);
    }
  }
}

void Executor::enqueue_input(const BatchPlan& plan) const {
  const Network& network = plan.network;
  const std::int64_t size = network.tensor(network.input).shape.n;
  const DeviceSplit& split = streams()                 ? stream_->stage(plan.mode, size)
                             : plan.mode == Mode::step ? train_
                                                       : test_;
  bh_batch_request request = workload_.batch_request(size, plan.mode);
  request.images = split.images();
  request.labels = split.labels();
  request.image_count = std::min(split.count, sample_count(plan.mode) * workload_.comm->size());
  if (streams()) {
    request.image_count = size;
    request.flags &= ~unsigned{BH_BATCH_SHUFFLE};
  }
  request.mean = static_cast<const double*>(mean_.get());
  request.deviation = static_cast<const double*>(deviation_.get());
  request.out_labels = plan.labels;
  request.state = device_state();
  if (network.takes_images()) {
    load_images(plan, request);
  }
  const Tensors fed = fed_tensors(network);
  for (std::size_t i = 0; i < fed.size(); ++i) {
    bh_feed_request feed{sizeof feed,
                         request.flags,
                         request.seed,
                         split.columns.at(i),
                         view_of(plan.plan.graph().tensors[fed[i]], plan.buffers[fed[i]]),
                         request.state};
    feed.from.dims[0] = request.image_count;
    backend_.device().load_column(feed);
  }
  if (streams()) {
    stream_->release();
  }
}

/// Moves the cursor past the batches of so many other ranks.
void Executor::skip_samples(const BatchPlan& plan, std::int64_t ranks) const {
  if (plan.mode == Mode::step && ranks > 0) {
    const bh_batch_result result{sizeof result,
                                 BH_F32,
                                 nullptr,
                                 nullptr,
                                 ranks * plan.network.tensor(plan.network.input).shape.n,
                                 0};
    device().call(&bh_device_table::finish_batch, &result, device_state(), device().stream());
  }
}

bh_run Executor::run_of(const BatchPlan& plan) const {
  const bool constant = (workload_.compile_flags & BH_CONSTANT_WEIGHTS) != 0;
  return whole_run(device(), plan.buffers, workspace_.get(), state_,
                   constant ? model_.version() : 0);
}

void Executor::enqueue(const BatchPlan& plan, std::int32_t write_mode, StepObserver* observer,
                       GradientReducer* reducer) const {
  const Communicator& comm = *workload_.comm;
  announce(observer, {Phase::input});
  skip_samples(plan, comm.rank());
  enqueue_input(plan);

  bh_run run = run_of(plan);
  run.write_mode = write_mode;
  if (reducer != nullptr) {
    reducer->listen_to(run);
  }
  if (observer != nullptr) {
    run_in_parts(plan.plan, run, *observer);
  } else {
    plan.plan.run(run);
  }

  announce(observer, {Phase::input});
  enqueue_count(plan);
  skip_samples(plan, comm.size() - 1 - comm.rank());
}

void Executor::enqueue_count(const BatchPlan& plan) const {
  const Network& network = plan.network;
  bh_batch_result result{
      sizeof result, BH_F32, nullptr, nullptr, network.tensor(network.input).shape.n, 0};
  if (network.loss >= 0) {
    result.loss_dtype = network.tensor(network.loss).dtype;
    result.loss = plan.buffers[network.loss];
    result.further_losses = std::ssize(network.losses) - 1;
  }
  if (network.correct >= 0) {
    result.correct = static_cast<const std::int32_t*>(plan.buffers[network.correct]);
  }
  device().call(&bh_device_table::finish_batch, &result, device_state(), device().stream());
}

TensorRef Executor::place(const BatchPlan& plan, std::int32_t tensor) const {
  return {plan.plan.locate(tensor, run_of(plan)), &device()};
}

TensorRef Executor::workspace() const {
  const Shape bytes{1, static_cast<std::int64_t>(std::max<std::uint64_t>(workspace_bytes_, 1))};
  return {dense_view(bytes, BH_U8, workspace_.get()), &device()};
}

bh_step_state Executor::read_state() const {
  bh_step_state state{};
  device().copy_now(&state, state_.get(), sizeof state);
  return state;
}

void Executor::edit_state(const std::function<void(bh_step_state&)>& edit) const {
  bh_step_state state = read_state();
  edit(state);
  if (streams()) {
    stream_->seek(state.cursor);
  }
  device().copy_now(state_.get(), &state, sizeof state);
}

} // namespace bh::host
