// The cases for a backend with partial/1. They cover only what it takes.
#include "check/cases.hpp"
#include "verify/group_check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

namespace bh::host {
namespace {

/// The settings of the models in which nodes are sought, those with the quietest steps first.
std::vector<Names> sample_models(const PluginUnderTest& tested) {
  if (tested.sets_model()) {
    return {Names{"batch=3"}};
  }
  const Names small{"batch=3"};
  return {{},
          {"model={name: vit_b_16, width: 40, heads: 2, depth: 1}", "classes=10"},
          sequences("cross_entropy"),
          sequences("mse"),
          every_layer(35) + Names{"batch=9"},
          every_layer(3) + small,
          every_layer(16) + small + Names{"loss=sum"}};
}

/// A graph, and the runs of nodes that the backend takes, by their ops.
struct Sample {
  Names sets;
  Mode mode;
  Graph graph;
  std::uint32_t flags;
  std::map<std::string, std::vector<std::vector<std::int32_t>>> runs = {};
};

class KernelChecks {
public:
  explicit KernelChecks(PluginUnderTest& tested) : tested_(tested) {
    const Cell cell = tested.cell();
    backend_.emplace(tested.device(), plugin_spec(cell, cell.settings.backend), rest_spec(cell));
    auto precisions = checked_precisions();
    precisions.emplace_back("fp16", Names{"amp=O2"}); // O1 leaves norms and softmax in fp32.
    for (const auto& [precision, sets] : precisions) {
      for (const Names& model : sample_models(tested)) {
        const Workload workload = workload_of(tested.cell(model + sets).settings);
        for (const Mode mode : {Mode::step, Mode::evaluation}) {
          add(precision, {model + sets, mode, workload.network(workload.input.n, mode).graph,
                          workload.compile_flags | BH_UNTIMED});
        }
      }
    }
  }

  const std::set<std::string>& kernels() const { return kernels_; }

  void check_all_are_used() const {
    Names faults;
    for (const auto& [ops, why] : idle_) {
      if (!kernels_.contains(ops)) {
        faults.push_back(idle_text(ops, why, ops_));
      }
    }
    require_that(faults.empty(), fmt::format("{}. To look in another model, add --set model=NAME",
                                             fmt::join(faults, "; ")));
  }

  void check_kernel(const std::string& ops, const std::string& precision) {
    GroupChecker checker(*backend_, tested_.oracle(), true);
    for (const Sample& sample : samples_.at(precision)) {
      if (!sample.runs.contains(ops)) {
        continue;
      }
      const CompiledPlan whole = tested_.oracle().backend().compile(sample.graph, sample.flags);
      for (const std::vector<std::int32_t>& nodes : sample.runs.at(ops)) {
        checker.check_nodes(whole, nodes);
        require_that(checker.worst().passed(), checker.worst().text());
      }
    }
    if (checker.checked() == 0) {
      throw Unsupported("it takes no such node");
    }
  }

  /// Calls check(a model's settings) until each kernel has been in a training step.
  void in_steps(const std::string& precision,
                const std::function<void(const Names&)>& check) const {
    std::set<std::string> covered;
    for (const Sample& sample : samples_.at(precision)) {
      const std::size_t before = covered.size();
      for (const auto& entry : sample.runs) {
        if (sample.mode == Mode::step) {
          covered.insert(entry.first);
        }
      }
      if (covered.size() > before) {
        check(sample.sets);
      }
    }
    if (covered.empty()) {
      throw Unsupported("it takes no node of a training step");
    }
  }

private:
  void add(const std::string& precision, Sample sample) {
    const Claims claims = backend_->claims(sample.graph, sample.flags).value();
    for (const auto& [first, count] : claims.runs) {
      std::vector<std::int32_t> nodes(count);
      std::iota(nodes.begin(), nodes.end(), first);
      Names ops;
      std::ranges::transform(nodes, std::back_inserter(ops),
                             [&](std::int32_t node) { return sample.graph.nodes[node].op; });
      const std::string name = fmt::format("{}", fmt::join(ops, " + "));
      kernels_.insert(name);
      sample.runs[name].push_back(std::move(nodes));
    }
    for (const auto& [ops, why] : claims.idle) {
      std::string& first_reason = idle_[ops];
      first_reason = first_reason.empty() ? why : first_reason;
    }
    for (const Node& node : sample.graph.nodes) {
      add_once(ops_, node.op);
    }
    samples_[precision].push_back(std::move(sample));
  }

  PluginUnderTest& tested_;
  std::optional<OpenBackend> backend_;
  std::map<std::string, std::vector<Sample>> samples_; // By precision.
  std::set<std::string> kernels_;                      // The ops of those that take a node.
  Properties idle_;
  Names ops_;
};

} // namespace

std::vector<Case> kernel_cases(PluginUnderTest& tested) {
  const auto checks = std::make_shared<KernelChecks>(tested);
  std::vector<Case> cases{{"every kernel takes a node", [=] { checks->check_all_are_used(); }}};
  for (const std::string& ops : checks->kernels()) {
    for (const auto& column : checked_precisions()) {
      cases.push_back({fmt::format("{}/{}", ops, column.first),
                       [=, precision = column.first] { checks->check_kernel(ops, precision); }});
    }
  }
  const auto check_steps = [&tested](const Names& sets) {
    if (const std::string inconclusive = whole_steps(tested, sets); !inconclusive.empty()) {
      throw Unsupported(inconclusive);
    }
  };
  for (const auto& column : checked_precisions()) {
    cases.push_back({"whole steps/" + column.first,
                     [=, precision = column.first] { checks->in_steps(precision, check_steps); }});
  }
  return cases;
}

} // namespace bh::host
