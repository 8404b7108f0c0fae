#include "verify/group_check.hpp"

#include "verify/group_context.hpp"
#include "verify/oracle.hpp"

#include <bench_host/random.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

/// One element may be this many times further off than the tensor as a whole.
constexpr double element_allowance = 8;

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

/// Zero-mean, so that no border or mask hides behind a large common term. The exceptions are
/// inputs that must be in a range, batch norm's, whose mean is part of the test, and that of a
/// sum, which could otherwise come out near zero. Gamma outweighs beta, so that a ReLU after them
/// is neither all on nor all off.
Values random_input(const Graph& graph, const Node& reader, std::size_t position) {
  const Tensor& tensor = graph.input(reader, position);
  const Shape& shape = tensor.shape;
  const std::uint64_t key = random_key(reader.inputs[position], "input");
  const double bound = tensor.kind == BH_FILTER
                           ? std::sqrt(3.0 / static_cast<double>(shape.c * shape.h * shape.w))
                           : 1;
  Values values = random_values(key, shape.elements(), bound);
  const bool normalises = reader.op == "batch_norm" || reader.op == "batch_norm_inference";
  const auto classes = static_cast<double>(graph.input(reader, 0).shape.c);
  const Values offsets = random_values(~key, shape.c, normalises && position == 0 ? 1 : 0);
  const bool positive = (normalises && position == 4) || reader.op == "sum";
  const bool gamma = normalises && position == 1;
  const double gain = normalises && position == 2 ? 0.5 : 1;
  const bool label = tensor.dtype == BH_I32;
  const bool scale = tensor.kind == BH_PLAIN && !label;
  with_type(tensor.dtype, [&](auto zero) {
#pragma omp parallel for if (shape.elements() > 16384)
    for (std::int64_t i = 0; i < shape.elements(); ++i) {
      const double value = label      ? std::floor((values[i] + 1) / 2 * classes)
                           : scale    ? 128
                           : positive ? 1 + values[i] / 2
                           : gamma    ? values[i] + std::copysign(0.5, values[i])
                                      : gain * values[i] + offsets[i % shape.c];
      values[i] = convert<double>(convert<decltype(zero)>(value));
    }
  });
  return values;
}

TensorValues random_inputs(const Graph& graph) {
  TensorValues inputs;
  for (const Node& node : graph.nodes) {
    for (std::size_t position = 0; position < node.inputs.size(); ++position) {
      const std::int32_t role = graph.input(node, position).role;
      if ((role == BH_INPUT || role == BH_STATE) && !inputs.contains(node.inputs[position])) {
        inputs[node.inputs[position]] = random_input(graph, node, position);
      }
    }
  }
  return inputs;
}

double tolerance_of(const Graph& graph, std::uint32_t flags) {
  const bool tf32 = (flags & BH_ALLOW_TF32) != 0 &&
                    std::ranges::any_of(graph.tensors, [](auto& t) { return t.kind == BH_FILTER; });
  double tolerance = 0;
  for (const Tensor& tensor : graph.tensors) {
    if (is_real(tensor.dtype)) {
      tolerance = std::max(tolerance, tolerances_for(tensor.dtype, tf32).group);
    }
  }
  // A weight's gradient sums over every pixel. Added one by one in fp32, as some engines do, n
  // terms are off by about sqrt(n) roundings.
  if (const Node& first = graph.nodes[0]; first.op.ends_with("_backward_weights")) {
    tolerance = std::max(tolerance, 2 * std::sqrt(graph.input(first, 0).shape.pixels()) * 0x1p-24);
  }
  return tolerance;
}

/// A weight gradient of a few elements can be near zero by chance, and its error does not shrink
/// with it. It is judged on at least half the size that such a sum of random products has.
double least_size(const Graph& graph, const Node& node) {
  const bool few =
      node.op.ends_with("_backward_weights") && graph.output(node, 0).shape.elements() < 8;
  return few ? std::sqrt(graph.input(node, 0).shape.pixels()) / 6 : 0;
}

Graph in_type(Graph graph, bh_dtype dtype) {
  for (Tensor& tensor : graph.tensors) {
    tensor.dtype = is_real(tensor.dtype) ? dtype : tensor.dtype;
  }
  return graph;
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
class Trial {
public:
  Trial(const CompiledPlan& plan, const Nodes& nodes, bool guarded)
      : nodes_(nodes), all_(context_of(plan, nodes)), flags_(plan.compile_flags()),
        guarded_(guarded) {
    const Nodes views = views_of(plan, nodes);
    Nodes own = nodes;
    own.insert(views.begin(), views.end());
    all_.insert(own.begin(), own.end());
    own_ = plan.part(own);
    keep_inside(own_, plan.graph(), views);
    std::set<std::int32_t> boundary;
    for (std::size_t i = 0; i < own_.origins.size(); ++i) {
      if (own_.graph.tensors[i].role != BH_INTERNAL) {
        boundary.insert(own_.origins[i]);
      }
    }
    whole_ = plan.part(all_, boundary);
    keep_inside(whole_, plan.graph(), views);
  }

  std::string signature() const { return signature_of(whole_.graph, flags_); }
  std::int64_t macs() const { return count_macs(own_.graph); }

  Finding run(const OpenBackend& backend, const OpenBackend& oracle, bh_dtype oracle_dtype,
              const std::string* engine) {
    IsolatedRun tested(backend, whole_.graph, flags_, guarded_);
    if (engine != nullptr) {
      require_same_group(tested.plan(), *engine);
      via_ = " by " + *engine;
    }
    TensorValues inputs = random_inputs(whole_.graph);
    tested.run(inputs, BH_OVERWRITE);

    IsolatedRun exact(oracle, in_type(own_.graph, oracle_dtype), oracle_flags);
    TensorValues shared; // It borrows the inputs, which are too large to copy.
    const auto exchange = [&](std::int32_t own, std::int32_t whole) {
      if (inputs.contains(whole)) {
        std::swap(shared[own], inputs[whole]);
      } else if (!shared.contains(own)) {
        shared[own] = tested.read(whole);
      }
    };
    for_each_tensor({BH_INPUT, BH_STATE}, exchange);
    exact.run(shared, BH_OVERWRITE);
    for_each_tensor({BH_INPUT, BH_STATE}, exchange);
    for_each_tensor({BH_OUTPUT, BH_STATE, BH_GRADIENT}, [&](std::int32_t own, std::int32_t whole) {
      compare(own, tested.read(whole), exact.read(own), "");
    });

    // Adding to the first result should double it.
    bool adds = false;
    for_each_tensor({BH_GRADIENT}, [&](std::int32_t, std::int32_t whole) {
      inputs[whole] = tested.read(whole);
      adds = true;
    });
    if (adds && worst_.passed()) {
      tested.run(inputs, BH_ADD);
      for_each_tensor({BH_GRADIENT}, [&](std::int32_t own, std::int32_t whole) {
        Values expected = exact.read(own);
        std::ranges::transform(expected, inputs[whole], expected.begin(), std::plus());
        compare(own, tested.read(whole), expected, ", added to an earlier gradient,");
      });
    }
    return worst_;
  }

private:
  /// Calls visit(index among the nodes' own tensors, index among those with the context).
  void for_each_tensor(const std::set<std::int32_t>& roles, const auto& visit) const {
    for (std::int32_t i = 0; i < std::ssize(own_.origins); ++i) {
      if (roles.contains(own_.graph.tensors[i].role)) {
        visit(i, std::ranges::find(whole_.origins, own_.origins[i]) - whole_.origins.begin());
      }
    }
  }

  void require_same_group(const CompiledPlan& alone, const std::string& engine) const {
    Nodes wanted;
    for (const std::int32_t node : nodes_) {
      wanted.insert(static_cast<std::int32_t>(std::distance(all_.begin(), all_.find(node))));
    }
    if (std::ranges::none_of(alone.info().groups, [&](const Group& group) {
          return group.engine == engine && Nodes(group.nodes.begin(), group.nodes.end()) == wanted;
        })) {
      throw Error(
          fmt::format("cannot check {}: compiled alone, it gets \"{}\", not one group of \"{}\"",
                      own_.graph.nodes.back().layer, alone.info().groups.back().engine, engine));
    }
  }

  void compare(std::int32_t index, const Values& actual, const Values& expected,
               const std::string& how) {
    const Tensor& tensor = own_.graph.tensors[index];
    const Node& node = own_.graph.nodes[own_.graph.producers()[index]];
    std::vector<std::string> ops;
    std::ranges::transform(own_.graph.nodes, std::back_inserter(ops), &Node::op);
    ops.erase(std::unique(ops.begin(), ops.end()), ops.end());
    const std::string place = fmt::format("{} from {} ({}{}){}", tensor.name, node.layer,
                                          fmt::join(ops, " + "), via_, how);
    const double tolerance = is_real(tensor.dtype) ? tolerance_of(own_.graph, flags_) : 1e-12;
    const double least = least_size(own_.graph, node);
    worst_.consider({relative_error(actual, expected, least), tolerance, place});
    if (worst_.passed() && least == 0) {
      const Finding element{worst_element_error(actual, expected), element_allowance * tolerance,
                            "an element of " + place};
      worst_ = element.passed() ? worst_ : element;
    }
  }

  Nodes nodes_;
  Nodes all_;
  std::uint32_t flags_;
  bool guarded_;
  Subgraph own_;
  Subgraph whole_;
  std::string via_;
  Finding worst_;
};

} // namespace

void GroupChecker::check_plan(const CompiledPlan& plan, Progress& progress) {
  const std::vector<Group>& groups = plan.info().groups;
  for (std::size_t i = 0; i < groups.size() && worst_.passed(); ++i) {
    progress.update("checking kernels", static_cast<double>(i), static_cast<double>(groups.size()));
    if ((groups[i].flags & BH_GROUP_VIEW) == 0) {
      check_nodes(plan, groups[i].nodes, &groups[i].engine);
    }
  }
}

void GroupChecker::check_nodes(const CompiledPlan& plan, const std::vector<std::int32_t>& nodes,
                               const std::string* engine) {
  Trial trial(plan, {nodes.begin(), nodes.end()}, guarded_);
  if (seen_.insert(trial.signature() + (engine != nullptr ? *engine : "")).second) {
    const bool heavy = faster_ != nullptr && trial.macs() > least_macs_;
    delegated_ += heavy ? 1 : 0;
    worst_.consider(
        trial.run(backend_, heavy ? *faster_ : oracle_, heavy ? BH_F32 : BH_F64, engine));
  }
}

} // namespace bh::host
