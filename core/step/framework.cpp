#include "step/framework.hpp"

#include "base/stopwatch.hpp"
#include "loader/raw_graph.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

Properties job_settings(const Settings& settings) {
  Properties all{{"task", settings.task},
                 {"amp", settings.amp},
                 {"precision", settings.precision},
                 {"loss", settings.loss},
                 {"loss_scale", fmt::format("{}", settings.loss_scale.value())},
                 {"input_grad", settings.input_grad ? "true" : "false"},
                 {"accumulate_steps", std::to_string(settings.accumulate_steps)},
                 {"epochs", std::to_string(settings.epochs)},
                 {"grad_reset", settings.grad_reset.name.text},
                 {"optimizer", settings.optimizer.name.text}};
  for (const auto& [name, text] : settings.optimizer.option_texts()) {
    all["optimizer." + name] = text;
  }
  return all;
}

std::vector<bh_view> columns_of(const Split& split) {
  return to_vector(split.columns,
                   [&](const DataColumn& column) { return column.view(split.count()); });
}

void require_understood(const bh_framework_job& job, const std::filesystem::path& file) {
  constexpr std::size_t needed = offsetof(bh_framework_job, column_count) + sizeof job.column_count;
  const auto* table = optional_table<bh_framework_feed_table>(file);
  if ((job.column_count > 0 || job.output_count > 1) &&
      (table == nullptr || table->job_size < needed)) {
    throw Unsupported("the framework lacks the table " BH_FRAMEWORK_FEED_TABLE
                      ", so it takes only images with one label each, and one output");
  }
  if (job.recipe != nullptr &&
      (table == nullptr || table->job_size <= offsetof(bh_framework_job, recipe))) {
    throw Unsupported(
        "the framework's " BH_FRAMEWORK_FEED_TABLE " does not cover recipes: frozen "
        "or grouped parameters, schedules by step, clipping, or a smoothed or summed loss");
  }
}

} // namespace

Framework::Framework(const OpenDevice& device, const Cell& cell, Workload workload,
                     const Dataset& data)
    : StepRunner(cell), workload_(std::move(workload)),
      network_(workload_.network(workload_.input.n)),
      table_(load_table<bh_framework_table>(cell.plugins.at("backend"))),
      self_(instantiate(table_.create, table_.destroy, cell.device.c_str(), device->raw().index,
                        RawOptions(cell.settings.backend.option_texts()).get())) {
  train_count_ = data.train.count();
  test_count_ = data.test.count();
  const Network forward = workload_.forward(workload_.input.n);
  open_optimizers(cell, forward, device.get(), nullptr);
  const Properties recipe_settings = framework_recipe(recipe(), workload_, forward);
  const RawOptions raw_recipe(recipe_settings);
  const RawGraph graph(forward.graph);
  const Properties settings = job_settings(cell.settings);
  const RawOptions raw_settings(settings);
  const bh_batch_request train = workload_.batch_request(workload_.input.n, Mode::step, data);
  const bh_batch_request test = workload_.batch_request(workload_.input.n, Mode::evaluation, data);
  const Tensors inputs = to_vector(forward.inputs, &Input::tensor);
  const std::vector<bh_view> train_columns = columns_of(data.train);
  const std::vector<bh_view> test_columns = columns_of(data.test);
  const bh_framework_job job{sizeof job,
                             workload_.compile_flags & (BH_ALLOW_TF32 | BH_DETERMINISTIC),
                             graph.get(),
                             forward.output,
                             raw_settings.get(),
                             &train,
                             &test,
                             inputs.data(),
                             inputs.size(),
                             forward.outputs.data(),
                             forward.outputs.size(),
                             train_columns.data(),
                             test_columns.data(),
                             train_columns.size(),
                             recipe_settings.empty() ? nullptr : raw_recipe.get()};
  require_understood(job, cell.plugins.at("backend"));
  input_ = {cell.plugins.at("backend"), self_.get(), device, workload_, data};
  const Stopwatch watch;
  call(table_.load, self_.get(), &job, &plan_flags_);
  loading_seconds_ = watch.seconds();
}

bh_memory_use Framework::memory_use() const {
  bh_memory_use use{};
  table_.memory_use(self_.get(), &use);
  return use;
}

TensorRef Framework::staging_for(std::int32_t tensor) const {
  const Shape& shape = network_.tensor(tensor).shape;
  if (std::ssize(staged_) < shape.elements()) {
    staged_ = BulkVector<float>(shape.elements());
  }
  return {dense_view(shape, BH_F32, staged_.data())};
}

void Framework::write(std::size_t variable, const std::function<void(const TensorRef&)>& fill) {
  const std::int32_t tensor = network_.variables[variable].tensor;
  fill(staging_for(tensor));
  call(table_.write, self_.get(), tensor, staged_.data());
}

void Framework::load(const ValueSource& values) {
  for (std::size_t i = 0; i < network_.variables.size(); ++i) {
    const Variable& variable = network_.variables[i];
    const Tensor& tensor = network_.tensor(variable.tensor);
    write(i, [&](const TensorRef&) {
      std::ranges::transform(
          values(i, 0, tensor.shape.elements()), staged_.begin(), [&](double value) {
            return static_cast<float>(variable.master_starts_rounded ? round_to(tensor.dtype, value)
                                                                     : value);
          });
    });
  }
}

TensorRef Framework::read(std::int32_t tensor, std::int32_t what) const {
  TensorRef placed = staging_for(tensor);
  call(table_.read, self_.get(), tensor, what, staged_.data());
  placed.gain = what == BH_READ_GRADIENT ? gradient_scale_ : 1;
  return placed;
}

TensorRef Framework::place(std::size_t variable, Storage storage) const {
  return storage == Storage::copy
             ? TensorRef()
             : read(network_.variables[variable].tensor,
                    storage == Storage::gradient ? BH_READ_GRADIENT : BH_READ_VALUE);
}

TensorRef Framework::place_result(std::int32_t tensor) const {
  return tensor == network_.input_gradient ? read(network_.input, BH_READ_GRADIENT)
                                           : read(tensor, BH_READ_VALUE);
}

Burst Framework::run(const Batches& batches, std::int64_t lead_in,
                     const std::vector<std::int64_t>& counts, bool evaluates) {
  Burst burst{std::vector<double>(counts.size()), std::vector(counts.size() + 1, state_)};
  bh_burst raw{sizeof raw,
               evaluates ? 1U : 0U,
               batches.data(),
               batches.size(),
               lead_in,
               counts.data(),
               counts.size(),
               burst.ms.data(),
               burst.states.data(),
               0,
               0};
  gradient_scale_ = state_.loss_scale;
  call(table_.run, self_.get(), &raw);
  burst.enqueue_ms = raw.enqueue_ms;
  wall_ms_ = raw.wall_ms;
  state_ = burst.states.back();
  return burst;
}

Burst Framework::run_burst(std::int64_t lead_in, const std::vector<std::int64_t>& counts) {
  Burst burst = run(full_step(), lead_in, counts);
  require_progress(state_);
  return burst;
}

double Framework::run_steps(std::span<const Batches> steps) {
  double ms = 0;
  while (!steps.empty()) {
    const auto alike =
        std::ranges::find_if(steps, [&](const Batches& step) { return step != steps[0]; }) -
        steps.begin();
    ms += run(steps[0], 0, {alike}).ms[0];
    steps = steps.subspan(alike);
  }
  return ms;
}

double Framework::time_latency() {
  run(full_step(), 0, {1});
  return wall_ms_;
}

} // namespace bh::host
