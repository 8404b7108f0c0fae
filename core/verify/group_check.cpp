#include "verify/group_check.hpp"

#include "ops/op_def.hpp"

#include "verify/group_context.hpp"
#include "verify/tolerance.hpp"

#include <bench_host/random.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>
#include <utility>

namespace bh::host {
namespace {

std::string signature_of(const Graph& graph, std::uint32_t flags) {
  std::string text = std::to_string(flags);
  for (const Node& node : graph.nodes) {
    text += fmt::format(" {}{}{}{}", node.op, node.inputs, node.outputs, node.attributes);
  }
  for (const Tensor& tensor : graph.tensors) {
    text += fmt::format(" {}:{}:{}", to_string(tensor.shape), tensor.dtype, tensor.role);
  }
  return text;
}

/// What the node's tokens, mask or labels must lie below.
std::int64_t index_limit(const Graph& graph, const Node& node) {
  if (def_of(node).name == "embedding") {
    return (node.phase == BH_FORWARD ? graph.input(node, 1) : graph.output(node, 0)).shape.n;
  }
  return def_of(node).name == "attention" ? 3 : graph.input(node, 0).shape.c;
}

/// Zero-mean, so that no border or mask hides behind a large common term. The exceptions are
/// inputs that must be in a range, batch norm's, whose mean is part of the test, and that of a
/// sum, which could otherwise come out near zero. Gamma outweighs beta, so that a ReLU after them
/// is neither all on nor all off.
Array random_input(Oracle& oracle, const Graph& graph, const Node& reader, std::size_t position,
                   std::uint64_t seed) {
  const Tensor& tensor = graph.input(reader, position);
  const Shape& shape = tensor.shape;
  const std::uint64_t key = random_bits(random_key(seed, "input"), reader.inputs[position]);
  const bool normalises = reader.op.starts_with("batch_norm") && reader.phase == BH_FORWARD;
  if (tensor.dtype == BH_I32 || (normalises && position == 1)) {
    const auto classes = static_cast<double>(index_limit(graph, reader));
    Values values = random_values(key, shape.elements(), 1);
    for (double& value : values) {
      value =
          normalises ? value + std::copysign(0.5, value) : std::floor((value + 1) / 2 * classes);
    }
    return oracle.convert(oracle.upload(shape, values), tensor.dtype);
  }
  if (tensor.kind == BH_PLAIN) {
    return oracle.random(shape, tensor.dtype, key, 0, 128); // The loss scale.
  }
  if ((normalises && position == 4) || reader.op == "sum" ||
      (has_trait(reader, Trait::needs_positive) && position + 1 == reader.inputs.size())) {
    return oracle.random(shape, tensor.dtype, key, 0.5, 1);
  }
  const auto fan_in = static_cast<double>(shape.c * shape.h * shape.w);
  const double bound = tensor.kind == BH_FILTER      ? std::sqrt(3 / fan_in)
                       : normalises && position == 2 ? 0.5
                                                     : 1;
  Array values = oracle.random(shape, tensor.dtype, key, bound);
  if (normalises && position == 0) {
    oracle.add(values, oracle.random({1, shape.c}, BH_F64, ~key, 1));
  }
  return values;
}

/// A view that had to leave the graph would become a copy.
void keep_inside(Subgraph& part, const Graph& whole, const Nodes& views) {
  for (const std::int32_t view : views) {
    const auto found = std::ranges::find(part.origins, whole.nodes[view].outputs[0]);
    part.graph.tensors[found - part.origins.begin()].role = BH_INTERNAL;
  }
}

/// The backend runs the nodes together with their context. The oracle runs the nodes alone, from
/// the context's results as the backend gave them, so that both see the same ReLU masks.
class GroupInContext {
public:
  GroupInContext(const CompiledPlan& plan, const Nodes& nodes) : flags_(plan.compile_flags()) {
    const Nodes views = views_of(plan, nodes);
    Nodes own = nodes;
    own.insert(views.begin(), views.end());
    Nodes all = context_of(plan, nodes);
    all.insert(own.begin(), own.end());
    own_ = plan.part(own);
    keep_inside(own_, plan.graph(), views);
    std::set<std::int32_t> boundary;
    for (std::size_t i = 0; i < own_.origins.size(); ++i) {
      if (own_.graph.tensors[i].role != BH_INTERNAL) {
        boundary.insert(own_.origins[i]);
      }
    }
    whole_ = plan.part(all, boundary);
    keep_inside(whole_, plan.graph(), views);
  }

  std::string signature() const { return signature_of(whole_.graph, flags_); }

  Finding check(const OpenBackend& backend, Oracle& oracle, bool guarded) const {
    IsolatedRun tested(backend, whole_.graph, flags_, guarded);
    const Evaluator evaluator(oracle, own_.graph, flags_);
    std::uint64_t seed = 0;
    return until_decided([&] {
             Arrays inputs = random_inputs(oracle, whole_.graph, seed++);
             Outcome first = run(tested, evaluator, inputs, BH_OVERWRITE);
             const std::size_t count = inputs.size();
             const Arrays exact = std::exchange(first.exact, {});
             // Not the backend's own, whose rounding would double where the true one is zero.
             for_each_tensor({BH_GRADIENT}, [&](std::int32_t own, std::int32_t whole) {
               inputs[whole] = oracle.convert(exact.at(own), own_.graph.tensors[own].dtype);
             });
             if (!first.passed || inputs.size() == count) {
               return first;
             }
             Outcome second = run(tested, evaluator, inputs, BH_ADD);
             return second.passed ? first : second;
           })
        .worst;
  }

private:
  struct Outcome {
    bool passed;
    bool certain;
    Finding worst;
    Arrays exact;
  };

  /// Calls visit(index among the nodes' own tensors, index among those with the context).
  void for_each_tensor(const std::set<std::int32_t>& roles,
                       const std::function<void(std::int32_t, std::int32_t)>& visit) const {
    for (std::int32_t i = 0; i < std::ssize(own_.origins); ++i) {
      if (roles.contains(own_.graph.tensors[i].role)) {
        visit(i, in_whole(i));
      }
    }
  }

  std::int32_t in_whole(std::int32_t own) const {
    return static_cast<std::int32_t>(std::ranges::find(whole_.origins, own_.origins[own]) -
                                     whole_.origins.begin());
  }

  Outcome run(IsolatedRun& tested, const Evaluator& evaluator, const Arrays& inputs,
              std::int32_t write_mode) const {
    Oracle& oracle = evaluator.oracle();
    const auto given = inputs | std::views::keys;
    tested.run(
        {given.begin(), given.end()},
        [&](std::int32_t tensor, const TensorRef& to) { oracle.store(inputs.at(tensor), to); },
        write_mode);
    Arrays shared;
    for_each_tensor({BH_INPUT, BH_STATE, BH_GRADIENT}, [&](std::int32_t own, std::int32_t whole) {
      if (inputs.contains(whole) || own_.graph.tensors[own].role == BH_INPUT) {
        shared[own] = inputs.contains(whole) ? inputs.at(whole) : oracle.fetch(tested.place(whole));
      }
    });
    Arrays results;
    std::set<std::int32_t> kept;
    for_each_tensor({BH_OUTPUT, BH_STATE, BH_GRADIENT}, [&](std::int32_t own, std::int32_t whole) {
      results[own] = oracle.fetch(tested.place(whole));
      kept.insert(own);
    });
    ToleranceReport found = check_tolerances(evaluator, results, [&](Arithmetic arithmetic) {
      return evaluator.evaluate(shared, kept, arithmetic);
    });
    Finding worst;
    for (auto& [tensor, finding] : found.findings) {
      finding.place = place_in(tested.plan(), in_whole(tensor)) +
                      (write_mode == BH_ADD ? ", added to an earlier gradient," : "");
      worst.consider(finding);
    }
    return {found.fault < 0, found.certain, found.fault < 0 ? worst : found.findings[found.fault],
            std::move(found.exact)};
  }

  std::uint32_t flags_;
  Subgraph own_;
  Subgraph whole_;
};

} // namespace

Arrays random_inputs(Oracle& oracle, const Graph& graph, std::uint64_t seed) {
  Arrays inputs;
  for (const Node& node : graph.nodes) {
    for (std::size_t position = 0; position < node.inputs.size(); ++position) {
      const std::int32_t role = graph.input(node, position).role;
      if ((role == BH_INPUT || role == BH_STATE) && !inputs.contains(node.inputs[position])) {
        inputs[node.inputs[position]] = random_input(oracle, graph, node, position, seed);
      }
    }
  }
  return inputs;
}

void GroupChecker::check_plan(const CompiledPlan& plan, Progress& progress) {
  const std::vector<Group>& groups = plan.info().groups;
  for (std::size_t i = 0; i < groups.size() && worst_.passed(); ++i) {
    progress.update("checking kernels", static_cast<double>(i), static_cast<double>(groups.size()));
    check_nodes(plan, groups[i].nodes);
  }
}

void GroupChecker::check_nodes(const CompiledPlan& plan, const std::vector<std::int32_t>& nodes) {
  const GroupInContext excerpt(plan, {nodes.begin(), nodes.end()});
  if (seen_.insert(excerpt.signature()).second) {
    worst_.consider(excerpt.check(backend_, oracle_, guarded_));
  }
}

} // namespace bh::host
