#include "verify/probe.hpp"

#include "step/initial_values.hpp"
#include "verify/evaluator.hpp"

#include <bench_host/random.hpp>

#include <numeric>
#include <optional>

namespace bh::host {
namespace {

/// At this many deviations from a kink, rounding moves almost no value across it.
constexpr double quiet_distance = 3.5;
constexpr double strayless_distance = 20; ///< At this many, no value lies beyond it.
constexpr double far_away = 1e4;

/// The first is never `far_away`, but may be the larger.
std::optional<Kinks> kinks_of(const Node& node) {
  if (def_of(node).kinks == nullptr) {
    return std::nullopt;
  }
  Kinks kinks = def_of(node).kinks(node);
  if (std::abs(kinks.first) >= far_away) {
    std::swap(kinks.first, kinks.second);
  }
  return std::abs(kinks.first) < far_away ? std::optional(kinks) : std::nullopt;
}

double average(const Values& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

/// Of each channel.
struct Moments {
  Values means;
  Values variances;
};

/// Runs the forward graph on a few samples, and sets each layer's variables as it gets there.
class ProbeFitter {
public:
  ProbeFitter(Oracle& oracle, Network network, ProbeKind kind, bool scored, std::uint64_t key)
      : oracle_(oracle), network_(std::move(network)), graph_(network_.graph),
        evaluator_(oracle, graph_, 0), readers_(graph_.consumers()),
        branch_ends_(ends_of_branches(graph_)), kind_(kind), scored_(scored), key_(key) {}

  Probe run(const Batch& batch) && {
    std::set<std::int32_t> kept(network_.outputs.begin(), network_.outputs.end());
    std::ranges::transform(network_.variables, std::inserter(kept, kept.end()), &Variable::tensor);
    for (std::size_t i = 0; i < network_.variables.size(); ++i) {
      variables_[network_.variables[i].tensor] = i;
    }
    values_ = batch.tensors_of(network_);
    for (std::int32_t index = 0; index < std::ssize(graph_.nodes); ++index) {
      const Node& node = graph_.nodes[index];
      prepare(node);
      Arrays own;
      for (const std::int32_t tensor : node.inputs) {
        own[tensor] = values_.at(tensor);
      }
      evaluator_.evaluate({index}, own, {}, {}, batch.position);
      values_[node.outputs[0]] = own.at(node.outputs[0]);
      if (applies_filter(graph_, node) && !feeds_batch_norm(node) &&
          readers_[node.inputs[1]].size() == 1) {
        fit_product(node);
      }
      for (const std::int32_t tensor : node.inputs) {
        if (readers_[tensor].back() == index && !kept.contains(tensor)) {
          values_.erase(tensor);
        }
      }
    }
    Probe probe;
    for (const std::int32_t output : network_.outputs) {
      probe.output_spreads[output] = spread_of(values_.at(output));
    }
    for (const Variable& variable : network_.variables) {
      probe.variables.push_back(oracle_.convert(values_.at(variable.tensor), BH_F32));
    }
    return probe;
  }

private:
  std::uint64_t key_of(std::int32_t tensor) const { return random_bits(key_, tensor); }

  Values uniform(std::int32_t tensor, double centre, double bound) const {
    Values values = random_values(key_of(tensor), graph_.tensors[tensor].shape.c, bound);
    std::ranges::for_each(values, [=](double& value) { value += centre; });
    return values;
  }

  Array channels(const Values& values) { return oracle_.upload({1, std::ssize(values)}, values); }

  Moments moments_of(std::int32_t tensor) {
    constexpr double eps = 1e-30;
    const Array x = oracle_.convert(values_.at(tensor), BH_F64);
    const Shape each{1, x.shape.c};
    const Array zeros = oracle_.random(each, BH_F64, 0, 0);
    const auto results =
        oracle_.run({"", "batch_norm", {}, {}, {{"eps", {eps}}, {"momentum", {1}}}},
                    {x, zeros, zeros, zeros, zeros}, {x.shape, each, each, each, each});
    return {oracle_.download(results[3]), oracle_.download(results[4])};
  }

  double spread_of(const Array& output) const {
    Array first = output;
    first.shape.n /= 2;
    bh_view second = first.view();
    second.data = offset_by(second.data, bytes_spanned(second));
    return std::sqrt(oracle_.checker().compare(first.view(), second).error_squares / 2 /
                     static_cast<double>(first.shape.elements()));
  }

  bool feeds_batch_norm(const Node& node) const {
    const auto& readers = readers_[node.outputs[0]];
    return readers.size() == 1 && graph_.nodes[readers[0]].op.starts_with("batch_norm");
  }

  /// Whether a norm gets its channels unmixed.
  bool is_normalised_by_channel(std::int32_t tensor) const {
    return std::ranges::any_of(readers_[tensor], [&](std::int32_t index) {
      const Node& node = graph_.nodes[index];
      const bool keeps_apart = (node.op == "conv" && graph_.input(node, 1).shape.c == 1) ||
                               node.op == "concat" || node.op == "dropout" ||
                               (node.inputs.size() == 1 && has_trait(node, Trait::passes_offset));
      return node.op == "batch_norm" ||
             (node.op == "group_norm" &&
              node.number("groups") == static_cast<double>(graph_.tensors[tensor].shape.c)) ||
             (keeps_apart && is_normalised_by_channel(node.outputs[0]));
    });
  }

  /// Where an activation is flat, a norm would blow up the few values that stray from there, and
  /// with them every gradient's noise.
  double off_distance(const Node& activation) const {
    return has_trait(activation, Trait::flat_when_off) &&
                   is_normalised_by_channel(activation.outputs[0])
               ? strayless_distance
               : quiet_distance;
  }

  /// Many residual branches at full size would make the network chaotic. Small logits keep the
  /// loss's gradient from passing their noise on to all the others.
  double wanted_spread(const Node& node) const {
    if (branch_ends_.contains(node.layer)) {
      return std::min(1.0, 2 / std::sqrt(branch_ends_.size()));
    }
    return scored_ && kind_ == ProbeKind::quiet && node.outputs[0] == network_.output ? 0.25 : 1;
  }

  /// A variable's values before any fitting. A shared filter is never fitted, so its scale must do.
  Array first_values(std::size_t index, const Node& reader) {
    const Variable& variable = network_.variables[index];
    const std::int32_t tensor = variable.tensor;
    const Shape& shape = graph_.tensors[tensor].shape;
    const auto random = [&](double bound, double centre = 0) {
      return oracle_.random(shape, BH_F32, key_of(tensor), bound, centre);
    };
    switch (variable.purpose) {
    case Purpose::weight:
      return random(std::sqrt(3.0 / (is_product(reader.op) || readers_[tensor].size() > 1
                                         ? static_cast<double>(variable.fan_in)
                                         : 1)));
    case Purpose::bias:
      return channels(uniform(
          tensor, 0, feeds_batch_norm(reader) || readers_[reader.inputs[1]].size() > 1 ? 0.5 : 0));
    case Purpose::gamma:
      return random(0.25, 1);
    case Purpose::beta:
      return channels(uniform(tensor, 0, 0.5));
    case Purpose::constant:
      return oracle_.upload(shape, default_values(network_, 0)(index, 0, shape.elements()));
    default:
      return random(0.25, 0.5); // It may serve as a term, a factor or a divisor.
    }
  }

  void prepare(const Node& node) {
    const std::vector<std::int32_t>& in = node.inputs;
    for (const std::int32_t tensor : in) {
      if (variables_.contains(tensor) && !values_.contains(tensor)) {
        values_[tensor] = first_values(variables_.at(tensor), node);
      }
    }
    if (node.op.starts_with("batch_norm")) {
      prepare_batch_norm(node);
    } else if (const auto kinks = kinks_of(node);
               kinks &&
               (kind_ == ProbeKind::quiet || kinks->first != 0 || kinks->second != HUGE_VAL)) {
      // A live probe's channels straddle a lone kink at zero as they are.
      place_channels(in[0], kinks->first, kinks->second, off_distance(node));
    }
  }

  void prepare_batch_norm(const Node& node) {
    const std::vector<std::int32_t>& in = node.inputs;
    const double spread = wanted_spread(node);
    Values gamma = uniform(in[1], spread, spread / 4);
    for (std::size_t c = 0; c < gamma.size(); ++c) {
      gamma[c] *= random_bits(~key_of(in[1]), c) % 8 == 0 ? -1 : 1;
    }
    // In training they are as small as the share of the batch's statistics that is added to them.
    const double size = node.op == "batch_norm" ? std::max(node.number("momentum"), 1e-3) : 1;
    Values mean = uniform(in[3], 0, size / 4);
    Values variance = uniform(in[4], size, size / 4);
    if (node.op == "batch_norm_inference") {
      const Moments found = moments_of(in[0]);
      const double typical = average(found.variances);
      for (std::size_t c = 0; c < mean.size(); ++c) {
        variance[c] *= (found.variances[c] + typical) / 2 + std::pow(found.means[c] / 4, 2);
        mean[c] = found.means[c] + mean[c] * std::sqrt(variance[c]);
      }
    }
    values_[in[1]] = channels(gamma);
    values_[in[2]] = channels(uniform(in[2], 0, spread / 2));
    values_[in[3]] = channels(mean);
    values_[in[4]] = channels(variance);
  }

  /// Scales the filter, and takes the channels' means away with the bias. Those still count a
  /// little, since rounding is relative to them.
  void fit_product(const Node& node) {
    const std::int32_t result = node.outputs[0];
    const bool biased = node.inputs.size() > 2;
    Moments found = moments_of(result);
    for (std::size_t c = 0; c < found.means.size(); ++c) {
      found.variances[c] += std::pow(found.means[c] / (biased ? 4 : 1), 2);
    }
    const double spread = wanted_spread(node);
    const double deviation = std::sqrt(average(found.variances));
    const double gain = deviation > 0 ? std::clamp(spread / deviation, 1e-3, 1e3) : 1;
    values_[node.inputs[1]] = oracle_.convert(values_[node.inputs[1]], BH_F32, {gain});
    values_[result] = oracle_.convert(values_[result], BH_F64, {gain});
    if (biased) {
      Values bias = uniform(node.inputs[2], 0, spread / 2);
      std::ranges::transform(bias, found.means, bias.begin(),
                             [=](double own, double mean) { return own - gain * mean; });
      shift(node.inputs[2], result, bias);
    }
  }

  void shift(std::int32_t parameter, std::int32_t tensor, const Values& by) {
    const Array term = channels(by);
    oracle_.add(values_.at(parameter), term);
    oracle_.add(values_.at(tensor), term);
  }

  /// The bias or beta that adds to `tensor` and to nothing else, or -1.
  std::int32_t offset_of(std::int32_t tensor) const {
    const Node* node = evaluator_.source_of(tensor);
    if (node == nullptr) {
      return -1;
    }
    if (node->inputs.size() > 2 && graph_.input(*node, 2).kind == BH_CHANNELS) {
      return readers_[node->inputs[2]].size() == 1 ? node->inputs[2] : -1;
    }

    for (const std::int32_t input : node->inputs) {
      if (has_trait(*node, Trait::passes_offset) && readers_[input].size() == 1) {
        if (const std::int32_t found = offset_of(input); found >= 0) {
          return found;
        }
      }
    }
    return -1;
  }

  /// Moves the channels of an activation's input away from its kinks, or else some onto each.
  void place_channels(std::int32_t tensor, double first_kink, double second_kink, double off) {
    const std::int32_t offset = offset_of(tensor);
    if (offset < 0) {
      return;
    }
    const Moments found = moments_of(tensor);
    const double typical = average(found.variances);
    const auto widest = std::ranges::max_element(found.variances) - found.variances.begin();
    const double room = std::abs(second_kink - first_kink) / 2;
    const double inwards = second_kink > first_kink ? 1 : -1;
    Values by(found.means.size());
    for (std::int64_t c = 0; c < std::ssize(by); ++c) {
      const double deviation = std::sqrt(std::max(found.variances[c], typical));
      const std::uint64_t choice = c == widest ? 3 : random_bits(key_of(tensor), c) % 4;
      double wanted = choice == 0 ? first_kink : found.means[c];
      if (kind_ == ProbeKind::quiet) {
        wanted = first_kink + inwards * (choice == 0 ? -off * deviation
                                                     : std::min(quiet_distance * deviation, room));
      } else if (choice == 1 && room < far_away) {
        wanted = second_kink;
      }
      by[c] = wanted - found.means[c];
    }
    shift(offset, tensor, by);
  }

  Oracle& oracle_;
  Network network_;
  const Graph& graph_;
  Evaluator evaluator_;
  std::vector<std::vector<std::int32_t>> readers_;
  std::map<std::int32_t, std::size_t> variables_; // By tensor.
  std::set<std::string> branch_ends_;
  ProbeKind kind_;
  bool scored_; // By cross entropy.
  std::uint64_t key_;
  Arrays values_;
};

} // namespace

bool has_kinks(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](auto& node) { return kinks_of(node).has_value(); });
}

double flatness_of(const Workload& workload, const Dataset& data) {
  const std::span all(data.train.images);
  if (all.empty()) {
    return 0;
  }
  const auto pixels = all.first(std::min<std::size_t>(all.size(), 1 << 18));
  const double repeats = std::transform_reduce(pixels.begin() + 1, pixels.end(), pixels.begin(),
                                               0.0, std::plus(), std::equal_to());
  const double border =
      workload.batch_request(1, Mode::step).crop_padding / static_cast<double>(workload.input.w);
  return std::min(repeats / static_cast<double>(pixels.size()) + border, 1.0);
}

Probe make_probe(Oracle& oracle, const Workload& workload, const Dataset& data, Mode mode,
                 ProbeKind kind, std::uint64_t key) {
  constexpr std::int64_t least_samples = 4;
  constexpr std::int64_t affordable_macs = 200'000'000;
  Network network = workload.forward(least_samples, mode);
  const std::int64_t work = count_macs(network.graph) + 16 * workload.input.elements();
  const std::int64_t samples =
      least_samples * std::clamp<std::int64_t>(affordable_macs / work, 1, 8);
  if (samples != least_samples) {
    network = workload.forward(samples, mode);
  }
  const bool scored =
      mode == Mode::step && workload.has_backward() && workload.loss == Loss::cross_entropy;
  return ProbeFitter(oracle, std::move(network), kind, scored, key)
      .run(draw_batch(oracle, workload, data, mode, samples, key >> 32));
}

} // namespace bh::host
