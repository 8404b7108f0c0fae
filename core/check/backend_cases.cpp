#include "check/cases.hpp"
#include "verify/group_check.hpp"

namespace bh::host {
namespace {

/// Together they hold every op, at channel counts on both sides of a vector's width.
struct Graphs {
  Graphs(PluginUnderTest& tested, const Names& precision) {
    for (const int channels : {3, 35, 16}) {
      const Workload workload = workload_of(
          tested
              .cell(every_layer(channels) + precision +
                    Names{"batch=3", channels == 16 ? "loss=sum" : "loss=cross_entropy"})
              .settings);
      flags = workload.compile_flags | BH_UNTIMED;
      all.push_back(workload.network(3).graph);
      if (channels == 35) {
        all.push_back(workload.network(3, Mode::evaluation).graph);
      }
    }
    for (const char* loss : {"cross_entropy", "mse"}) {
      all.push_back(
          workload_of(tested.cell(sequences(loss) + precision).settings).network(3).graph);
    }
    // For the fusions of a backend that lacks one of the rarer ops.
    const Names plain = every_layer(35) + precision + Names{"model.with_samples=false"};
    all.push_back(workload_of(tested.cell(plain).settings).network(3).graph);
  }

  std::vector<Graph> all;
  std::uint32_t flags = 0;
};

/// Opens the backend when a case first needs it, so that a crash there is that case's.
class BackendChecks {
public:
  explicit BackendChecks(PluginUnderTest& tested) : tested_(tested) {}

  const OpenBackend& backend() {
    if (!backend_) {
      const Cell cell = tested_.cell();
      backend_.emplace(tested_.device(), plugin_spec(cell, cell.settings.backend), rest_spec(cell));
    }
    return *backend_;
  }

  /// Unsupported only if it takes none of the op's nodes.
  void check_op(const Graphs& graphs, const std::string& op) {
    GroupChecker checker(backend(), tested_.oracle(), true);
    for (const Graph& graph : graphs.all) {
      const CompiledPlan whole = tested_.oracle().backend().compile(graph, graphs.flags);
      const Wiring wiring(graph);
      for (std::int32_t node = 0; node < std::ssize(graph.nodes); ++node) {
        if (graph.nodes[node].op == op &&
            backend().takes(extract(graph, wiring, {node}).graph, graphs.flags)) {
          checker.check_nodes(whole, {node});
          require_that(checker.worst().passed(), checker.worst().text());
        }
      }
    }
    if (checker.checked() == 0) {
      throw Unsupported("it takes no such node");
    }
  }

  void check_groups(const Graphs& graphs) {
    GroupChecker checker(backend(), tested_.oracle(), true);
    Progress silent;
    for (const Graph& graph : graphs.all) {
      if (&graph == &graphs.all.back() || backend().takes(graph, graphs.flags)) {
        checker.check_plan(backend().compile(graph, graphs.flags), silent);
      }
    }
    require_that(checker.worst().passed(), checker.worst().text());
  }

  void check_refusals() {
    const auto tensor = [](std::int32_t role) {
      return Tensor{"t", {2, 8}, BH_F32, BH_ACTIVATION, role};
    };
    require_that(
        !backend().takes(
            {{tensor(BH_INPUT), tensor(BH_OUTPUT)}, {{"layer", "no_such_op", {0}, {1}}}}, 0),
        "it takes an op that does not exist");
    const Graphs graphs(tested_, {});
    const Graph& graph = graphs.all[0];
    const Wiring wiring(graph);
    for (std::int32_t node = 0; node < std::ssize(graph.nodes); ++node) {
      Graph alone = extract(graph, wiring, {node}).graph;
      alone.nodes[0].attributes["no_such_attribute"] = {1};
      require_that(!backend().takes(alone, BH_UNTIMED),
                   "its " + alone.nodes[0].op + " takes an attribute that does not exist");
    }
  }

  void check_signals() {
    const Graph graph = workload_of(tested_.cell().settings).network(2).graph;
    IsolatedRun run(backend(), graph, BH_UNTIMED);
    TensorValues zeros;
    std::vector<std::int32_t> gradients;
    for (std::int32_t i = 0; i < std::ssize(graph.tensors); ++i) {
      if (graph.tensors[i].role == BH_GRADIENT) {
        gradients.push_back(i);
      } else if (graph.tensors[i].role != BH_INTERNAL) {
        zeros[i].resize(graph.tensors[i].shape.elements());
      }
    }
    run.run(zeros, BH_OVERWRITE);
    std::vector<std::int32_t> ready;
    run.enqueue(BH_OVERWRITE, &ready);
    tested_.device()->synchronize();
    std::ranges::sort(ready);
    require_that(ready == gradients, "gradient_ready is not called once for each gradient");
  }

private:
  PluginUnderTest& tested_;
  std::optional<OpenBackend> backend_;
};

struct GroupByGroup final : StepObserver {
  bool wants_groups() const override { return true; }
  void begin(const Part&) override {}
};

/// Three deterministic steps give the same bits as plain launches of the whole plan.
void check_against_plain_launches(PluginUnderTest& tested, bool replayed) {
  SmallRun run = tested.run({"deterministic=true", "augment=true"});
  Trainer& trainer = run.trainer.value();
  if (replayed && !trainer.replays()) {
    throw Unsupported("its plans are not replayed");
  }
  const auto weights_after = [&](const std::function<void()>& step) {
    trainer.restart();
    for (int i = 0; i < 3; ++i) {
      step();
    }
    return run.weights();
  };
  GroupByGroup observer;
  const Values plain = weights_after([&] { trainer.enqueue_step(trainer.full_step()); });
  require_that(plain == weights_after([&] {
                 replayed ? trainer.step(trainer.full_step())
                          : trainer.enqueue_step(trainer.full_step(), &observer);
               }),
               "the weights differ from those after plain launches of the whole plan, under "
               "BH_DETERMINISTIC");
}

} // namespace

std::vector<Case> backend_cases(PluginUnderTest& tested) {
  const auto checks = std::make_shared<BackendChecks>(tested);
  std::vector<Case> cases{{"unknown ops are refused", [=] { checks->check_refusals(); }},
                          {"gradients are announced", [=] { checks->check_signals(); }},
                          {"group by group", [&] { check_against_plain_launches(tested, false); }},
                          {"replay", [&] { check_against_plain_launches(tested, true); }}};
  std::vector<std::shared_ptr<Graphs>> graphs;
  std::set<std::string> ops;
  for (const auto& [name, sets] : checked_precisions()) {
    for (const Graph& graph : graphs.emplace_back(std::make_shared<Graphs>(tested, sets))->all) {
      std::ranges::transform(graph.nodes, std::inserter(ops, ops.end()), &Node::op);
    }
  }
  for (const std::string& op : ops) {
    for (std::size_t i = 0; i < graphs.size(); ++i) {
      cases.push_back({op + '/' + checked_precisions()[i].first,
                       [=, own = graphs[i]] { checks->check_op(*own, op); }});
    }
  }
  for (std::size_t i = 0; i < graphs.size(); ++i) {
    cases.push_back({"launch groups/" + checked_precisions()[i].first,
                     [=, own = graphs[i]] { checks->check_groups(*own); }});
  }
  return cases;
}

} // namespace bh::host
