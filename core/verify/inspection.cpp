#include "verify/inspection.hpp"

#include "step/isolated_run.hpp"
#include "verify/group_context.hpp"
#include "verify/pool_selection.hpp"
#include "verify/stages.hpp"

namespace bh::host {
namespace {

/// Calls back just before each group runs, and just after.
class GroupObserver : public StepObserver {
public:
  bool wants_groups() const final { return true; }

  void begin(const Part& part) final {
    if (running_) {
      after(*running_);
    }
    running_ = part.group;
    if (running_) {
      before(*running_);
    }
  }

private:
  virtual void before(std::size_t group) = 0;
  virtual void after(std::size_t group) = 0;

  std::optional<std::size_t> running_;
};

/// One batch.
class Inspector final : public GroupObserver {
public:
  Inspector(const Executor& executor, const BatchPlan& plan, const Evaluator& evaluator,
            const Batch& batch, Arrays& known, Inspection& outcome)
      : executor_(executor), plan_(plan), graph_(evaluator.graph()), evaluator_(evaluator),
        oracle_(evaluator.oracle()), batch_(batch), known_(known), outcome_(outcome),
        stages_(executor, plan), unread_(graph_.tensors.size()) {
    for (const Node& node : graph_.nodes) {
      std::ranges::for_each(node.inputs, [&](std::int32_t tensor) { ++unread_[tensor]; });
    }
  }

private:
  void before(std::size_t group) override {
    if (group > 0) {
      return;
    }
    Arrays drawn = batch_.tensors_of(plan_.network);
    for (const auto& entry : drawn) {
      shown_[entry.first] = oracle_.fetch(executor_.place(plan_, entry.first));
    }
    conclude(check_tolerances(evaluator_, shown_, [&](Arithmetic) { return drawn; }, {false}));
  }

  void after(std::size_t group) override {
    if (!outcome_.fault.passed()) {
      return;
    }
    for (const std::int32_t node : plan_.plan.info().groups[group].nodes) {
      nodes_.push_back(node);
      for (const std::int32_t tensor : graph_.nodes[node].outputs) {
        if (const TensorRef placed = executor_.place(plan_, tensor); placed.view.data != nullptr) {
          shown_[tensor] = oracle_.fetch(placed);
        }
      }
    }
    ++outcome_.findings.groups_checked;
    if (stages_.ends.contains(group)) {
      check_stage();
    }
  }

  void check_stage() {
    std::ranges::sort(nodes_);
    Arrays inputs;
    std::set<std::int32_t> outputs;
    for (const std::int32_t index : nodes_) {
      const Node& node = graph_.nodes[index];
      outputs.insert(node.outputs.begin(), node.outputs.end());
      for (const std::int32_t tensor : node.inputs) {
        --unread_[tensor];
        if (known_.contains(tensor)) {
          inputs[tensor] = known_[tensor];
        }
      }
    }
    const std::vector<PoolSelection> selections = show_pooled(outputs);
    std::erase_if(outputs, [&](auto t) { return !shown_.contains(t) && unread_[t] == 0; });
    for (const std::int32_t tensor : outputs) {
      if (graph_.tensors[tensor].role == BH_GRADIENT && known_.contains(tensor)) {
        inputs[tensor] = known_[tensor];
      }
    }
    conclude(check_tolerances(evaluator_, shown_,
                              [&](Arithmetic arithmetic) {
                                Arrays values = inputs;
                                evaluator_.evaluate(nodes_, values, outputs, arithmetic,
                                                    batch_.position);
                                std::erase_if(values, [&](const auto& entry) {
                                  return !outputs.contains(entry.first);
                                });
                                for (const PoolSelection& selection : selections) {
                                  selection.restate(values);
                                }
                                return values;
                              },
                              {.excuses_swamped = true}),
             inputs);
    nodes_.clear();
  }

  /// Shows those of `tensors` that are a max pool's hidden input, as far as the pool selects them.
  std::vector<PoolSelection> show_pooled(const std::set<std::int32_t>& tensors) {
    std::vector<PoolSelection> selections;
    for (const auto& [tensor, index] : stages_.pooled) {
      if (tensors.contains(tensor)) {
        const Node& pool = graph_.nodes[index];
        const PoolSelection& selection = selections.emplace_back(oracle_, graph_, pool, shown_);
        shown_[tensor] = selection.shown_input();
        if (Finding range = selection.check_range(); !range.passed()) {
          range.place = place_in(plan_.plan, pool.outputs[1]);
          outcome_.fault = range;
        }
      }
    }
    return selections;
  }

  /// A plan may keep a tensor of its own in another form, such as a convolution's result with the
  /// next batch norm folded in. So a mismatch there counts only if a group that reads the tensor is
  /// wrong too.
  void conclude(ToleranceReport report, const Arrays& inputs = {}) {
    constexpr double least_unlike = 0.1;
    const auto doubt = std::ranges::find_if(
        doubts_, [&](const auto& entry) { return inputs.contains(entry.first); });
    const Finding earlier = doubt != doubts_.end() ? doubt->second : Finding();
    Finding fault;
    for (auto& [tensor, finding] : report.findings) {
      const bool pooled = stages_.pooled.contains(tensor);
      finding.place = place_in(plan_.plan, tensor) + (pooled ? ", where the argmax points," : "");
      if (!finding.passed() && earlier.passed() && !pooled &&
          graph_.tensors[tensor].role == BH_INTERNAL && finding.error > least_unlike &&
          finding.measure == Finding::off_by) {
        doubts_[tensor] = finding;
        shown_.erase(tensor);
        continue;
      }
      finding_for(outcome_.findings, plan_.network, tensor).consider(finding);
      fault = !finding.passed() && (fault.passed() || tensor == report.fault) ? finding : fault;
    }
    if (!fault.passed()) {
      outcome_.fault = earlier.passed() ? fault : earlier;
      outcome_.certain = report.certain;
    }
    outcome_.conclusive &= report.inconclusive.empty();
    for (const auto& [tensor, exact] : report.exact) {
      const auto stand_in = stages_.stand_ins.find(tensor);
      const auto shown =
          shown_.find(stand_in != stages_.stand_ins.end() ? stand_in->second : tensor);
      known_[tensor] = shown != shown_.end() ? shown->second
                                             : oracle_.convert(exact, graph_.tensors[tensor].dtype);
    }
    for (const auto& entry : report.exact) {
      if (stages_.recomputed.contains(entry.first)) {
        recompute(entry.first);
      }
    }
    shown_.clear();
    forget_used(inputs);
    forget_used(report.exact);
  }

  /// From its producer's inputs as the plan rounded them.
  void recompute(std::int32_t tensor) {
    const std::int32_t producer = evaluator_.producer_of(tensor);
    Arrays values;
    for (const std::int32_t input : graph_.nodes[producer].inputs) {
      values[input] = known_.at(input);
    }
    evaluator_.evaluate({producer}, values, {tensor}, {}, batch_.position);
    known_[tensor] = oracle_.convert(values.at(tensor), graph_.tensors[tensor].dtype);
  }

  void forget_used(const Arrays& arrays) {
    for (const auto& entry : arrays) {
      if (unread_[entry.first] == 0 && graph_.tensors[entry.first].role == BH_INTERNAL) {
        known_.erase(entry.first);
        doubts_.erase(entry.first);
      }
    }
  }

  const Executor& executor_;
  const BatchPlan& plan_;
  const Graph& graph_;
  const Evaluator& evaluator_;
  Oracle& oracle_;
  const Batch& batch_;
  Arrays& known_; // What later groups read.
  Inspection& outcome_;
  Stages stages_;
  std::vector<int> unread_; // By tensor: the reads that are still to come.
  std::map<std::int32_t, Finding> doubts_;
  std::vector<std::int32_t> nodes_; // Of the stage so far, like the next.
  Arrays shown_;
};

class ViewWatcher final : public GroupObserver {
public:
  ViewWatcher(Oracle& oracle, const Executor& executor, const CompiledPlan& plan)
      : oracle_(oracle), executor_(executor), plan_(plan) {}

private:
  bool is_view(std::size_t group) const {
    return (plan_.info().groups[group].flags & BH_GROUP_VIEW) != 0;
  }

  void before(std::size_t group) override {
    checksum_ = is_view(group) ? oracle_.sum_of_squares(executor_.workspace()) : 0;
  }

  void after(std::size_t group) override {
    if (!is_view(group)) {
      return;
    }
    const Graph& graph = plan_.graph();
    const bool wrote = oracle_.sum_of_squares(executor_.workspace()) != checksum_;
    for (const std::int32_t index : plan_.info().groups[group].nodes) {
      const Node& node = graph.nodes[index];
      if (wrote || std::ranges::any_of(node.outputs, [&](std::int32_t tensor) {
            return graph.tensors[tensor].role != BH_INTERNAL;
          })) {
        throw VerificationError(
            "a group is flagged as a view, which launches nothing, but has a result to "
            "write. " +
            node_text(graph, node));
      }
    }
  }

  Oracle& oracle_;
  const Executor& executor_;
  const CompiledPlan& plan_;
  double checksum_ = 0;
};

} // namespace

std::size_t count_stages(const Executor& executor, const BatchPlan& plan) {
  return Stages(executor, plan).ends.size();
}

void poison_workspace(const Executor& executor) {
  const bh_view workspace = executor.workspace().view;
  executor.device().fill(workspace.data, nan_byte, bytes_spanned(workspace));
}

Inspection inspect(Executor& executor, const Trial& trial, std::int32_t write_mode) {
  const StepGraphs& graphs = trial.graphs;
  Inspection outcome;
  Arrays known = trial.start();
  for (std::size_t place = 0; place < trial.batches.size() && outcome.fault.passed(); ++place) {
    const std::int64_t size = graphs.batches()[place];
    const BatchPlan& plan = executor.plan(size, graphs.mode(), parts_of(graphs.batches(), size));
    Inspector inspector(executor, plan, graphs.evaluator(place), trial.batches[place], known,
                        outcome);
    poison_workspace(executor);
    executor.enqueue(plan, place == 0 ? write_mode : BH_ADD, &inspector);
  }
  if (outcome.fault.passed()) {
    std::erase_if(known, [&](auto& entry) { return !graphs.results().contains(entry.first); });
    trial.add_sums(executor.read_state(), known);
    outcome.results = std::move(known);
  }
  return outcome;
}

void check_views(Oracle& oracle, const Executor& executor, const BatchPlan& plan) {
  if (std::ranges::any_of(plan.plan.info().groups,
                          [](const Group& group) { return (group.flags & BH_GROUP_VIEW) != 0; })) {
    ViewWatcher watcher(oracle, executor, plan.plan);
    poison_workspace(executor);
    executor.enqueue(plan, BH_OVERWRITE, &watcher);
  }
}

Finding& finding_for(Findings& findings, const Network& network, std::int32_t tensor) {
  const std::int32_t role = network.tensor(tensor).role;
  const bool is_loss = std::ranges::count(network.losses, tensor) != 0;
  return is_loss || tensor == network.correct                      ? findings.loss
         : role == BH_GRADIENT || tensor == network.input_gradient ? findings.gradient
         : role == BH_STATE                                        ? findings.statistics
         : role == BH_OUTPUT                                       ? findings.output
                                                                   : findings.group;
}

} // namespace bh::host
