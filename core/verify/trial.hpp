// One step on a probe: what goes in, and what should come out.
#pragma once

#include "step/step_runner.hpp"
#include "verify/probe.hpp"
#include "verify/tolerance.hpp"

namespace bh::host {

/// The graphs of one kind of step. They differ in their batch alone, and number their tensors
/// alike.
class StepGraphs {
public:
  StepGraphs(Oracle& oracle, const Workload& workload, const Dataset& data, Mode mode,
             Batches batches);

  Mode mode() const { return mode_; }
  const Batches& batches() const { return batches_; }
  /// Both of the batch at that place in the step.
  const Network& network(std::size_t place) const { return of(place).network; }
  const Evaluator& evaluator(std::size_t place) const { return of(place).evaluator; }
  /// Those of the last batch, whose output and input gradient are the step's.
  const Network& network() const { return network(batches_.size() - 1); }
  const Evaluator& evaluator() const { return evaluator(batches_.size() - 1); }
  /// The tensors that a step leaves to be seen, on any backend or framework.
  const std::set<std::int32_t>& results() const { return results_; }

private:
  struct Entry {
    Entry(Oracle& oracle, Network built, std::uint32_t flags, double flatness)
        : network(std::move(built)), evaluator(oracle, network.graph, flags, flatness) {}

    Network network;
    Evaluator evaluator;
  };

  const Entry& of(std::size_t place) const { return entries_.at(batches_[place]); }

  Mode mode_;
  Batches batches_;
  std::map<std::int64_t, Entry> entries_;
  std::set<std::int32_t> results_;
};

struct Trial {
  const StepGraphs& graphs;
  const Communicator& comm;
  Probe probe;
  std::uint64_t cursor; ///< Before the step.
  std::vector<Batch> batches;
  double loss_scale = 1;
  Arrays earlier_gradients = {}; ///< Where they accumulate.

  Oracle& oracle() const { return graphs.evaluator().oracle(); }
  /// The variables in the types that the graph reads, the loss scale and any earlier gradients.
  Arrays start() const;
  /// The step's results on the oracle. The loss, under the first one's tensor, is the mean over
  /// its samples of the sum over the outputs.
  Arrays compute(Arithmetic arithmetic) const;
  /// Replaces the parameters' gradients in `results` by their mean over the ranks.
  void average_over_ranks(Arrays& results) const;

  /// Gives the runner the probe's variables, the cursor and the loss scale, and clears its sums.
  void load(StepRunner& runner) const;
  /// Adds the results that a step's state holds.
  void add_sums(const bh_step_state& state, Arrays& results) const;
};

/// In the words of a message, such as "the gradient of fc.bias".
std::string name_of_result(const Network& network, std::int32_t tensor);

Trial make_trial(const StepGraphs& graphs, const Workload& workload, const Dataset& data,
                 ProbeKind kind, std::uint64_t key);

} // namespace bh::host
