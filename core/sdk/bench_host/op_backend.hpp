// Makes a backend out of one function per op. It supplies the plan, its memory and its groups.
#pragma once

#include <bench_host/backend.hpp>
#include <bench_host/workspace.hpp>

namespace bh {

struct Operand {
  const Tensor* tensor = nullptr;
  void* data = nullptr;
  bool add = false; ///< An output that must be added to, not overwritten.
};

struct OpCall {
  const Node* node = nullptr;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  void* scratch = nullptr;
  bh_stream stream = nullptr;
  const bh_step_state* state = nullptr; ///< Device memory.
};

struct Kernel {
  std::function<void(const OpCall&)> run;
  std::string engine;
  std::uint64_t scratch_bytes = 0;
  bool emulated = false;
};

struct Op {
  std::vector<std::string> attributes; ///< Those that it knows.
  /// Called once for each node, with the compile flags. It may call node.refuse.
  std::function<Kernel(const Graph&, const Node&, std::uint32_t)> prepare;
};

using Ops = std::map<std::string, Op>;

/// Runs one node after another. Internal tensors are dense, with channels innermost.
class OpPlan final : public Plan {
public:
  OpPlan(Graph graph, const Ops& ops, std::uint32_t flags, std::uint32_t plan_flags)
      : graph_(std::move(graph)), producers_(graph_.producers()) {
    info_.flags = plan_flags;
    std::vector<Lifetime> buffers(graph_.tensors.size());
    for (std::size_t i = 0; i < graph_.tensors.size(); ++i) {
      if (Tensor& tensor = graph_.tensors[i]; tensor.role == BH_INTERNAL) {
        tensor.layout = channels_last(tensor.shape);
        buffers[i].bytes = tensor.bytes();
      }
    }
    for (std::size_t i = 0; i < graph_.nodes.size(); ++i) {
      const Node& node = graph_.nodes[i];
      const auto op = ops.find(node.op);
      if (op == ops.end()) {
        node.refuse("this op is not supported");
      }
      node.refuse_attributes_beyond(op->second.attributes);
      const Kernel& kernel = kernels_.emplace_back(op->second.prepare(graph_, node, flags));
      info_.groups.push_back({{static_cast<std::int32_t>(i)}, kernel.engine});
      info_.flags |= kernel.emulated ? BH_PLAN_EMULATED : 0;
      for (const auto* tensors : {&node.inputs, &node.outputs}) {
        for (const std::int32_t tensor : *tensors) {
          buffers[tensor].use_at(i);
        }
      }
      buffers.push_back({kernel.scratch_bytes, i, i});
    }
    placement_ = place_buffers(buffers);
    info_.workspace_bytes = placement_.bytes;
  }

  const PlanInfo& info() const override { return info_; }

  void run(const bh_run& run) override {
    for (std::size_t i = run.first_group; i < run.first_group + run.group_count; ++i) {
      const Node& node = graph_.nodes[i];
      void* scratch = offset_by(run.workspace, placement_.offsets[graph_.tensors.size() + i]);
      kernels_[i].run(
          {&node, bind(node.inputs, run), bind(node.outputs, run), scratch, run.stream, run.state});
      signal_gradients(graph_, node, run, run.stream);
    }
  }

  bh_view locate(std::int32_t tensor, const bh_run& run) const override {
    return producers_.at(tensor) < 0 ? bh_view{}
                                     : view_of(graph_.tensors[tensor], bind({tensor}, run)[0].data);
  }

private:
  std::vector<Operand> bind(const std::vector<std::int32_t>& tensors, const bh_run& run) const {
    std::vector<Operand> operands;
    for (const std::int32_t index : tensors) {
      const Tensor& tensor = graph_.tensors[index];
      void* data = tensor.role == BH_INTERNAL ? offset_by(run.workspace, placement_.offsets[index])
                                              : run.buffers[index];
      operands.push_back({&tensor, data, tensor.role == BH_GRADIENT && run.write_mode == BH_ADD});
    }
    return operands;
  }

  Graph graph_;
  std::vector<std::int32_t> producers_;
  std::vector<Kernel> kernels_;
  Placement placement_; // Tensors, then each node's scratch.
  PlanInfo info_;
};

class OpBackend : public Backend {
public:
  /// `plan_flags` may be BH_PLAN_REPLAYABLE, if every kernel only enqueues.
  explicit OpBackend(Ops ops, std::uint32_t plan_flags = 0)
      : ops_(std::move(ops)), plan_flags_(plan_flags) {}

  std::unique_ptr<Plan> compile(Graph graph, std::uint32_t flags) override {
    return std::make_unique<OpPlan>(std::move(graph), ops_, flags, plan_flags_);
  }

private:
  Ops ops_;
  std::uint32_t plan_flags_;
};

} // namespace bh
