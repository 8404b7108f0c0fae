#pragma once

#include "check/conformance.hpp"
#include "step/framework.hpp"
#include "verify/oracle.hpp"

namespace bh::host {

/// A cell that is ready for its first step, on a few of its samples.
struct SmallRun {
  SmallRun(Cell resolved, const OpenDevice& device, const Communicator& comm);

  StepRunner& runner() {
    return framework ? static_cast<StepRunner&>(*framework) : trainer.value();
  }
  /// All variables, end to end.
  Values weights();

  Cell cell;
  Dataset data;
  std::optional<OpenBackend> backend;
  std::optional<Executor> executor;
  std::optional<Trainer> trainer;
  std::optional<Framework> framework;
};

/// A small network's cell with the plugin in it, changed as by --set. It loads no plugin.
Cell cell_to_check(const CheckRequest& request, Catalog& catalog, const Names& sets = {});

/// The plugin under test, with shipped plugins in the other roles.
class PluginUnderTest {
public:
  explicit PluginUnderTest(CheckRequest request);

  const PluginEntry& entry() const { return entry_; }
  bool sets_model() const { return request_.sets_model(); }
  Cell cell(const Names& sets = {}) { return cell_to_check(request_, catalog_, sets); }
  SmallRun run(const Names& sets = {}) {
    return {cell(sets), device(), comm_ ? *comm_ : Communicator::alone()};
  }
  /// The one that it runs on, or is.
  const OpenDevice& device();
  Oracle& oracle();

private:
  CheckRequest request_;
  Catalog catalog_;
  const PluginEntry& entry_;
  std::optional<Communicator> comm_; // Of one rank, if the plugin is a collective.
  std::optional<OpenDevice> device_;
  std::optional<OpenDevice> cpu_;
  std::optional<Oracle> oracle_;
};

/// The settings that replace that network by the conformance model.
Names every_layer(int channels);
/// Likewise, by the one of tokens, with several inputs and outputs.
Names sequences(const std::string& loss);

} // namespace bh::host
