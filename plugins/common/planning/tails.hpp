// For libraries whose engines only multiply: the tail as a pass of its own.
#pragma once

#include "common/planning/engine.hpp"

#include <bench_host/device.hpp>

namespace bh::planning {

class SeparateTails {
public:
  SeparateTails(const Device& device, int multiprocessors);

  /// `bare` gives the problem's product in `bare_dtype`. In the weights' pass it may be one that
  /// `can_add` to its result. The new engine must not outlive this object.
  Engine attach(Engine bare, const Problem& problem, bh_dtype bare_dtype, bool can_add) const;

private:
  cuda::Reducer reducer(const Lane& lane, void* scratch) const;
  void finish_result(const Problem& problem, const Lane& lane, const Operands& operands) const;

  int multiprocessors_;
  Buffer counters_; // The main lane's, then the other's.
};

} // namespace bh::planning
