// Where a plan keeps its own tensors and its scratch memory: over an input after its last use,
// in gradients that are not written yet, or else in the workspace.
#pragma once

#include <bench_host/graph.hpp>

namespace bh::planning {

/// An element-wise result, and an input whose memory it may take if that is of the same size.
struct Reuse {
  std::int32_t result;
  std::int32_t input;
};

/// What one launch needs.
struct MemoryRequest {
  std::vector<std::int32_t> tensors; ///< -1 is ignored, here and in the next.
  std::vector<Reuse> reuses;
  std::uint64_t scratch_bytes = 0;
  std::size_t last_overlap = 0; ///< The last launch that it may overlap, or itself.
};

class MemoryPlan {
public:
  MemoryPlan(const Graph& graph, const std::vector<MemoryRequest>& launches);

  std::uint64_t workspace_bytes() const { return workspace_bytes_; }
  bool borrows() const { return borrows_; }
  /// Whether the result has taken that input's memory.
  bool shares(const Reuse& reuse) const { return owners_[reuse.result] == owners_[reuse.input]; }
  void* tensor(std::int32_t index, void* workspace) const { return at(index, workspace); }
  void* scratch(std::size_t launch, void* workspace) const {
    return at(tensor_count_ + launch, workspace);
  }

private:
  struct Location {
    void* borrowed = nullptr;
    std::uint64_t offset = 0; ///< In the workspace, if it is not borrowed.
  };

  void* at(std::size_t index, void* workspace) const;

  std::size_t tensor_count_;
  std::vector<std::int32_t> owners_; // For each location, the one whose buffer it uses.
  std::vector<Location> locations_;  // The tensors, then each launch's scratch memory.
  std::uint64_t workspace_bytes_ = 0;
  bool borrows_ = false;
};

} // namespace bh::planning
