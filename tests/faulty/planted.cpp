// A shipped backend with a fault planted in whole networks, where no group compiled alone has it.
#include "loader/raw_graph.hpp"
#include "shipped.hpp"

#include <bench_host/backend.hpp>
#include <bench_host/dense.hpp>

#include <future>
#include <set>
#include <utility>

namespace bh {
namespace {

using Values = std::vector<double>;

constexpr auto declared_options = with_schedule(
    option(BH_OPTION_TEXT, "inner", "reference", "The backend that does the work"),
    choice("fault", "none",
           "none gain half zero last_sample second_half stale skip no_relu shared_masks height "
           "idle no_backward views claims_overflow checks_one unjoined old_weights argmax",
           "What goes wrong"),
    option(BH_OPTION_TEXT, "op", "conv", "The op that it strikes"),
    option(BH_OPTION_TEXT, "layer", "", "The layer; all, if empty"),
    option(BH_OPTION_REAL, "size", "0.03", "Of a gain, or the argmax of every 1,000th window", -1),
    option(BH_OPTION_TEXT, "attribute", "stride", "Whose height stands in for its width"),
    choice("plans", "whole", "whole all evaluation short", "Those that have the fault"),
    choice("fuses", "nothing", "nothing activations pools stems everything",
           "A right way to group the nodes"),
    option(BH_OPTION_BOOL, "spares_new_weights", "false", "Whether their first run is right"),
    option(BH_OPTION_BOOL, "shows", "false", "Whether its plans show their tensors"));

bool is_target(const Options& options, const Node& node) {
  return node.op == options.text("op") &&
         (options.text("layer").empty() || node.layer == options.text("layer"));
}

void rewire(Graph& graph, const std::string& fault, const Options& options) {
  std::map<std::string, std::int32_t> masks; // The last ReLU's result, by its shape.
  for (Node& node : graph.nodes) {
    if (fault == "no_relu" && node.op.starts_with("relu") &&
        (options.text("layer").empty() || node.layer == options.text("layer"))) {
      node.op = "cast";
      node.inputs.resize(1);
    } else if (fault == "shared_masks" && node.op == "relu") {
      masks[to_string(graph.output(node, 0).shape)] = node.outputs[0];
    } else if (fault == "shared_masks" && node.op == "relu_backward") {
      node.inputs[1] = masks.at(to_string(graph.output(node, 0).shape));
    } else if (fault == "height" && is_target(options, node)) {
      std::vector<double>& pair = node.attributes.at(options.text("attribute"));
      pair[1] = pair[0];
    }
  }
}

class PlantedPlan final : public Plan {
public:
  PlantedPlan(const Device& device, const bh_plugin& inner, void* backend, Graph graph,
              std::uint32_t flags, const Options& options, std::string fault)
      : device_(device), table_(table_of<bh_backend_table>(inner)),
        inspect_(table_of<bh_inspect_table>(inner)), graph_(std::move(graph)), options_(options),
        fault_(std::move(fault)), schedule_(options) {
    rewire(graph_, fault_, options);
    const bool flags_wrongly = fault_ == "claims_overflow" || fault_ == "checks_one";
    // A result can be spoilt only if it is not fused away, and is shown where it lies.
    flags &= fault_ == "none" || fault_ == "old_weights" ? ~0 : ~BH_CONSTANT_WEIGHTS;
    call(table_.compile, backend, host::RawGraph(graph_).get(),
         flags_wrongly ? flags & ~BH_CHECK_OVERFLOW : flags, &plan_);
    bh_plan_info inner_info{};
    inner_info.size = sizeof inner_info;
    table_.describe_plan(plan_, &inner_info);
    // It acts in each call, which a replayed graph would not make.
    info_ = {(inner_info.flags & ~BH_PLAN_REPLAYABLE) | (flags_wrongly ? BH_PLAN_SETS_OVERFLOW : 0),
             inner_info.workspace_bytes,
             {}};
    for (const bh_group& group : read_descriptors(inner_info.groups, inner_info.group_count)) {
      add_group({{group.nodes, group.nodes + group.node_count},
                 group.engine,
                 group.flags | (fault_ == "views" ? BH_GROUP_VIEW : 0)});
    }
    starts_.push_back(inner_groups_.size());
    device_.call(&bh_device_table::create_stream, &side_);
  }

  PlantedPlan(const PlantedPlan&) = delete;
  PlantedPlan& operator=(const PlantedPlan&) = delete;

  ~PlantedPlan() override {
    straggler_ = {};
    table_.destroy_plan(plan_);
    device_.raw().table->destroy_stream(device_.raw().self, side_);
  }

  const PlanInfo& info() const override { return info_; }

  bh_view locate(std::int32_t tensor, const bh_run& run) const override {
    return options_.flag("shows") && !fused_away_.contains(tensor) ? find(tensor, run) : bh_view{};
  }

  void run(const bh_run& run) override {
    straggler_ = {};
    if (run.first_group == 0) {
      const bool is_new =
          std::exchange(weights_version_, run.weights_version) != run.weights_version;
      strikes_ = schedule_.strikes() && !(is_new && options_.flag("spares_new_weights"));
    }
    const std::size_t end = starts_[run.first_group + run.group_count];
    for (std::size_t i = starts_[run.first_group]; i < end; ++i) {
      const std::vector<std::int32_t>& nodes = inner_groups_[i];
      const auto target = std::ranges::find_if(
          nodes, [&](std::int32_t node) { return is_target(options_, graph_.nodes[node]); });
      const bool backward = graph_.nodes[nodes[0]].phase == BH_BACKWARD;
      if (strikes_ && (fault_ == "idle" || (fault_ == "no_backward" && backward) ||
                       (fault_ == "skip" && target != nodes.end()))) {
        continue;
      }
      if (strikes_ && fault_ == "unjoined" && target != nodes.end()) {
        return leave_running(run, i, end);
      }
      run_groups(run, i, i + 1);
      if (target != nodes.end()) {
        spoil(graph_.nodes[*target].outputs[fault_ == "argmax" ? 1 : 0], run);
      }
    }
    if (fault_ == "checks_one" && end == inner_groups_.size()) {
      check_one_gradient(run);
    }
  }

private:
  void add_group(Group group) {
    const std::string& fuses = options_.text("fuses");
    const Node& first = graph_.nodes[group.nodes[0]];
    const auto follows = [&](const char* op) {
      return graph_.nodes[info_.groups.back().nodes[0]].op == op;
    };
    const bool joins =
        !info_.groups.empty() &&
        (fuses == "everything" ||
         (fuses == "activations" && (first.op == "clip" || first.op == "silu") &&
          follows("batch_norm")) ||
         (fuses == "pools" && (first.op == "max_pool" || first.op == "relu") && follows("conv")) ||
         (fuses == "stems" && (first.op == "max_pool" || first.op == "relu") &&
          follows("batch_norm") &&
          !graph_.nodes[info_.groups.back().nodes.back()].op.ends_with("pool")));
    inner_groups_.push_back(group.nodes);
    if (!joins) {
      starts_.push_back(inner_groups_.size() - 1);
      info_.groups.push_back(std::move(group));
      return;
    }
    for (const std::int32_t node : info_.groups.back().nodes) {
      const std::vector<std::int32_t>& outputs = graph_.nodes[node].outputs;
      fused_away_.insert(outputs.begin(), fuses == "activations" || fuses == "stems"
                                              ? outputs.begin() + 1
                                              : outputs.end());
    }
    std::ranges::copy(group.nodes, std::back_inserter(info_.groups.back().nodes));
  }

  void run_groups(bh_run run, std::size_t first, std::size_t end) const {
    run.first_group = first;
    run.group_count = end - first;
    run.weights_version = fault_ == "old_weights" ? 1 : run.weights_version;
    call(table_.run, plan_, &run);
  }

  /// On the CPU that is a thread, and elsewhere a stream.
  void leave_running(bh_run run, std::size_t first, std::size_t end) {
    if (side_ == nullptr) {
      straggler_ = std::async(std::launch::async, [=, this] { run_groups(run, first, end); });
    } else {
      // So that it falls behind, as the kernels of a network of the usual size would.
      constexpr std::uint64_t bytes = 1 << 28;
      if (ballast_ == nullptr) {
        ballast_ = device_.allocate(bytes);
      }
      device_.synchronize();
      for (int i = 0; i < 50; ++i) {
        device_.call(&bh_device_table::fill, ballast_.get(), 0, bytes, side_);
      }
      run.stream = side_;
      run_groups(run, first, end);
    }
  }

  bh_view find(std::int32_t tensor, const bh_run& run) const {
    bh_view view{};
    if (graph_.tensors[tensor].role == BH_INTERNAL) {
      inspect_.locate(plan_, &run, tensor, &view);
      return view;
    }
    return view_of(graph_.tensors[tensor], run.buffers[tensor]);
  }

  void change(Values& values, std::int32_t tensor) {
    const std::int64_t samples = graph_.tensors[tensor].shape.n;
    if (fault_ == "stale") {
      Values& last = last_results_[tensor];
      values = last = strikes_ && !last.empty() ? last : values;
    }
    for (std::int64_t i = 0; strikes_ && i < std::ssize(values); ++i) {
      const bool lost =
          fault_ == "zero" || (fault_ == "second_half" && 2 * i >= std::ssize(values)) ||
          (fault_ == "last_sample" && i / (std::ssize(values) / samples) + 1 == samples);
      values[i] = lost                                  ? 0
                  : fault_ == "gain"                    ? values[i] * (1 + options_.number("size"))
                  : fault_ == "half"                    ? round_to(BH_F16, values[i])
                  : fault_ == "argmax" && i % 1000 == 0 ? options_.number("size")
                                                        : values[i];
    }
  }

  void spoil(std::int32_t index, const bh_run& run) {
    static const std::set<std::string> faults{"gain",        "half",  "zero",  "last_sample",
                                              "second_half", "stale", "argmax"};
    if (!faults.contains(fault_)) {
      return;
    }
    const bh_view view = find(index, run);
    if (view.data == nullptr) {
      throw Unsupported("the inner backend does not store " + graph_.tensors[index].name);
    }
    const Tensor& tensor = graph_.tensors[index];
    std::vector<std::byte> stored(tensor.bytes());
    Values values(tensor.shape.elements());
    device_.copy_now(stored.data(), view.data, stored.size());
    read_dense(tensor, stored.data(), values.data());
    change(values, index);
    write_dense(tensor, stored.data(), values.data(), false);
    device_.copy_now(view.data, stored.data(), stored.size());
  }

  /// That of the last layer.
  void check_one_gradient(const bh_run& run) const {
    const auto found = std::ranges::find(graph_.tensors, BH_GRADIENT, &Tensor::role);
    if (found != graph_.tensors.end()) {
      const bh_span span{run.buffers[found - graph_.tensors.begin()],
                         static_cast<std::uint64_t>(round_up(found->layout.extent, 8)),
                         found->dtype};
      device_.call(&bh_device_table::find_overflow, &span, run.state, run.stream);
    }
  }

  Device device_;
  const bh_backend_table& table_;
  const bh_inspect_table& inspect_;
  Graph graph_;
  Options options_;
  std::string fault_;
  Schedule schedule_;
  bool strikes_ = false; // In this pass.
  std::uint64_t weights_version_ = 0;
  void* plan_ = nullptr;
  PlanInfo info_;
  std::vector<std::vector<std::int32_t>> inner_groups_;
  std::vector<std::size_t> starts_; // The first inner group of each of its own, and then the end.
  std::set<std::int32_t> fused_away_;
  std::map<std::int32_t, Values> last_results_;
  bh_stream side_ = nullptr;
  Buffer ballast_;
  std::future<void> straggler_;
};

class Planted final : public Backend {
public:
  Planted(const Device& device, const Options& options)
      : device_(device), options_(options), inner_(shipped_plugin(options.text("inner"))),
        table_(table_of<bh_backend_table>(inner_)) {
    std::vector<const char*> names;
    std::vector<const char*> values;
    for (const bh_option_spec& spec : std::span(inner_.options, inner_.option_count)) {
      names.push_back(spec.name);
      values.push_back(spec.fallback);
    }
    const bh_options defaults{sizeof defaults, static_cast<std::uint32_t>(names.size()),
                              names.data(), values.data()};
    call(table_.create, &device_.raw(), &defaults, &self_);
  }

  Planted(const Planted&) = delete;
  Planted& operator=(const Planted&) = delete;
  ~Planted() override { table_.destroy(self_); }

  bh_layout choose_layout(const Tensor& tensor) const override {
    bh_layout layout = channels_last(tensor.shape);
    const bh_tensor raw = host::raw_tensor(tensor);
    call(table_.choose_layout, self_, &raw, &layout);
    return layout;
  }

  std::unique_ptr<Plan> compile(Graph graph, std::uint32_t flags) override {
    const std::string& plans = options_.text("plans");
    const bool whole = graph.tensors[0].name == "input" && graph.nodes.size() > 3;
    const bool timed = (flags & BH_UNTIMED) == 0;
    const bool trains = graph.nodes.back().phase == BH_BACKWARD;
    const bool faulty =
        plans == "all" || (whole && (plans == "whole" || (!timed && trains == (plans == "short"))));
    return std::make_unique<PlantedPlan>(device_, inner_, self_, std::move(graph), flags, options_,
                                         faulty ? options_.text("fault") : "none");
  }

private:
  Device device_;
  Options options_;
  const bh_plugin& inner_;
  const bh_backend_table& table_;
  void* self_ = nullptr;
};

} // namespace
} // namespace bh

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::backend_table<bh::Planted>>(
      {.name = "planted_" BH_DEVICE, .device = BH_DEVICE, .options = bh::declared_options});
}
