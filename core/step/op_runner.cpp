#include "step/op_runner.hpp"

#include "base/stopwatch.hpp"
#include "graph/op_graph.hpp"

#include <unistd.h>

#include <numeric>

namespace bh::host {
namespace {

/// The difference of two intervals can come out below 0 where one was disturbed.
constexpr double least_launch_ms = 1e-6;

/// Twice the last-level cache. A GPU does not tell its size; the largest so far has 126 MB.
std::uint64_t bytes_to_flush(const OpenDevice& device) {
  constexpr std::int64_t least = 256 << 20;
  const bool on_cpu = device.describe().contains("threads");
  return std::max<std::int64_t>(least, on_cpu ? 2 * sysconf(_SC_LEVEL3_CACHE_SIZE) : 0);
}

bh_step_state* state_in(const Buffer& buffer) { return static_cast<bh_step_state*>(buffer.get()); }

bh_conversion rewriting(const bh_view& view) {
  bh_conversion rule{};
  rule.from = rule.to = view;
  rule.from.data = nullptr;
  return rule;
}

/// The first real input of each direction. Scaling it in place is exact, and takes no room in the
/// cache. Its sign changes too where the op allows that, since a norm ignores the scale.
std::map<std::int32_t, double> changing_inputs(const Graph& graph) {
  std::map<std::int32_t, double> signs;
  std::set<std::int32_t> seen;
  std::set<std::int32_t> phases;
  for (const Node& node : graph.nodes) {
    for (const std::int32_t input : node.inputs) {
      const Tensor& tensor = graph.tensors[input];
      if (seen.insert(input).second && tensor.role == BH_INPUT && is_real(tensor.dtype) &&
          phases.insert(node.phase).second) {
        signs[input] =
            has_trait(node, Trait::needs_positive) && input == node.inputs.back() ? 1 : -1;
      }
    }
  }
  return signs;
}

} // namespace

OpRunner::OpRunner(const OpenBackend& backend, Graph graph, std::uint32_t flags,
                   const std::filesystem::path& checker, bool flushes)
    : device_(backend.device()), checker_(device_, checker), graph_(std::move(graph)),
      changing_(changing_inputs(graph_)), buffers_(graph_.tensors.size()),
      state_(device_->allocate_zeroed(sizeof(bh_step_state))),
      counter_(device_->allocate_zeroed(sizeof(bh_step_state))),
      flush_bytes_(flushes ? bytes_to_flush(device_) : 0),
      flush_buffer_(device_->allocate_zeroed(flush_bytes_)), slots_{Slot{2}, Slot{0.5}} {
  for (Tensor& tensor : graph_.tensors) {
    tensor = backend.laid_out(tensor);
  }
  Names names;
  for (const Node& node : graph_.nodes) {
    add_once(names, pass_name(node));
  }
  std::uint64_t workspace_bytes = 0;
  bool replayable = device_.can_replay();
  for (const std::string& name : names) {
    add_pass(backend, name, flags);
    log_results(passes_.back(), checker);
    workspace_bytes = std::max(workspace_bytes, passes_.back().plan.info().workspace_bytes);
    replayable &= (passes_.back().plan.info().flags & BH_PLAN_REPLAYABLE) != 0;
    for (Slot& slot : slots_) {
      slot.events.push_back({device_.make_event(), device_.make_event(), device_.make_event()});
    }
  }
  workspace_ = device_->allocate(workspace_bytes);
  if (replayable) {
    run_steps(std::ssize(slots_)); // So that nothing is set up lazily inside a capture.
    for (Slot& slot : slots_) {
      slot.replay = device_.capture([&] { enqueue_step(slot); });
    }
  }
}

void OpRunner::add_pass(const OpenBackend& backend, const std::string& name, std::uint32_t flags) {
  std::set<std::int32_t> nodes;
  for (std::int32_t i = 0; i < std::ssize(graph_.nodes); ++i) {
    if (pass_name(graph_.nodes[i]) == name) {
      nodes.insert(i);
    }
  }
  std::set<std::int32_t> results;
  for (std::int32_t i = 0; i < std::ssize(graph_.tensors); ++i) {
    if (graph_.tensors[i].role != BH_INTERNAL) {
      results.insert(i);
    }
  }
  Subgraph part = extract(graph_, Wiring(graph_), nodes, results);
  std::vector<void*> buffers(part.origins.size());
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (const Tensor& tensor = part.graph.tensors[i]; tensor.role != BH_INTERNAL) {
      Buffer& buffer = buffers_[part.origins[i]];
      if (buffer == nullptr) {
        buffer = device_->allocate_zeroed(tensor.bytes());
      }
      buffers[i] = buffer.get();
    }
  }
  passes_.push_back({name, std::move(part.origins), std::move(buffers),
                     backend.compile(std::move(part.graph), flags)});
}

void OpRunner::log_results(OpPass& pass, const std::filesystem::path& checker) const {
  std::map<std::int32_t, bh_view> results;
  for (std::int32_t i = 0; i < std::ssize(pass.origins); ++i) {
    const Tensor& tensor = pass.plan.graph().tensors[i];
    if (tensor.role != BH_INTERNAL && tensor.role != BH_INPUT && is_real(tensor.dtype)) {
      results[i] = place(pass.origins[i]).view;
    }
  }
  pass.evidence = std::make_unique<Evidence>(device_, checker, results, state_in(counter_));
}

TensorRef OpRunner::place(std::int32_t tensor) const {
  return {view_of(graph_.tensors[tensor], buffers_[tensor].get()), &device_.get()};
}

void OpRunner::note_new_inputs() {
  const auto is_weight = [&](const auto& input) {
    return graph_.tensors[input.first].kind != BH_ACTIVATION;
  };
  if ((passes_[0].plan.compile_flags() & BH_CONSTANT_WEIGHTS) != 0 &&
      std::ranges::none_of(changing_, is_weight)) {
    ++weights_version_;
    run_steps(1);
  }
}

void OpRunner::write_prior_values(std::int32_t tensor, const bh_view& to) const {
  bh_conversion rule = rewriting(to);
  if (graph_.tensors[tensor].role == BH_STATE) {
    rule.offset = 1;
    rule.absolute_noise = 0.5;
    rule.key = static_cast<std::uint64_t>(tensor);
  } else {
    rule.offset = is_real(graph_.tensors[tensor].dtype) ? NAN : 255;
  }
  checker_.convert(rule);
}

/// Writing evicts what the caches hold. Reading then leaves their lines clean, or the op would pay
/// for writing them back.
void OpRunner::flush_caches() const {
  const bh_span all{flush_buffer_.get(), flush_bytes_ / 256 * 256 / sizeof(float), BH_F32};
  device_->clear(all, device_->stream());
  device_->call(&bh_device_table::find_overflow, &all, state_in(counter_), device_->stream());
}

/// The least that the device can launch. Unlike finish_batch, it does not let the next kernel start
/// early, which would favour those that can.
void OpRunner::enqueue_marker() const {
  constexpr bh_scaler_rule fixed_scale{sizeof(bh_scaler_rule), 0, 0, 0};
  device_->call(&bh_device_table::finish_step, &fixed_scale, state_in(counter_), device_->stream());
}

// Two events around a kernel add some microseconds to its time. So the first interval holds a
// marker alone, the second a marker and the pass, and the pass's time is their difference.
void OpRunner::enqueue_step(const Slot& slot, const OpenProfiler* profiler) const {
  const bh_batch_result one_step{sizeof one_step, BH_F32, nullptr, nullptr, 1, 0};
  device_->call(&bh_device_table::finish_batch, &one_step, state_in(counter_), device_->stream());
  for (std::size_t i = 0; i < passes_.size(); ++i) {
    const OpPass& pass = passes_[i];
    for (std::size_t k = 0; k < pass.origins.size(); ++k) {
      if (pass.buffers[k] != nullptr && pass.plan.graph().tensors[k].role != BH_INPUT) {
        write_prior_values(pass.origins[k], place(pass.origins[k]).view);
      }
    }
    if (flush_bytes_ > 0) {
      flush_caches();
    }
    enqueue_marker(); // So that the two that count find the caches alike.
    device_.record(slot.events[i][0]);
    enqueue_marker();
    device_.record(slot.events[i][1]);
    enqueue_marker();
    if (profiler != nullptr) {
      profiler->begin_range(i + 1, pass.name);
    }
    pass.plan.run(
        whole_run(device_.get(), pass.buffers, workspace_.get(), state_, weights_version_));
    if (profiler != nullptr) {
      profiler->end_range();
    }
    device_.record(slot.events[i][2]);
    pass.evidence->enqueue();
  }
  for (const auto& [input, sign] : changing_) {
    bh_conversion rule = rewriting(place(input).view);
    rule.keep = sign * slot.gain;
    checker_.convert(rule);
  }
}

std::vector<double> OpRunner::run_steps(std::int64_t count) {
  std::vector<double> totals(passes_.size());
  const auto add_times = [&](const Slot& slot) {
    for (std::size_t i = 0; i < totals.size(); ++i) {
      const auto& [start, middle, end] = slot.events[i];
      const double with_pass = device_.elapsed_ms(middle, end);
      totals[i] += std::max(with_pass - device_.elapsed_ms(start, middle), least_launch_ms);
    }
  };
  for (std::int64_t i = 0; i < count; ++i) {
    if (const Slot& slot = slots_[steps_++ % 2]; slot.replay != nullptr) {
      device_.launch(slot.replay);
    } else {
      enqueue_step(slot);
    }
    if (i > 0) {
      add_times(slots_[steps_ % 2]);
    }
  }
  if (count > 0) {
    add_times(slots_[(steps_ - 1) % 2]);
  }
  device_->synchronize();
  return totals;
}

Burst OpRunner::run_burst(std::int64_t lead_in, const std::vector<std::int64_t>& counts) {
  run_steps(lead_in);
  Burst burst{{}, std::vector<bh_step_state>(counts.size() + 1)};
  const Stopwatch watch;
  for (const std::int64_t count : counts) {
    const std::vector<double> totals = run_steps(count);
    burst.ms.push_back(std::reduce(totals.begin(), totals.end()));
    for (std::size_t i = 0; i < passes_.size(); ++i) {
      passes_[i].samples_ms.push_back(totals[i] / static_cast<double>(count));
    }
  }
  burst.untimed_ms = std::max(watch.ms() - std::reduce(burst.ms.begin(), burst.ms.end()), 0.0) /
                     static_cast<double>(std::reduce(counts.begin(), counts.end()));
  return burst;
}

void OpRunner::trace_step(const OpenProfiler& profiler) {
  enqueue_step(slots_[steps_++ % 2], &profiler);
}

} // namespace bh::host
