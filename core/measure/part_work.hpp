// The names, FLOPs and bytes of a part of a step.
#pragma once

#include "step/trainer.hpp"

namespace bh::host {

struct PartWork {
  std::string layer; ///< Or the phase's name, for a part that is no launch group.
  std::string ops;
  std::string shapes = {};
  std::string engine = {};
  bool tensor_cores = false;
  std::int64_t flops = 0;
  std::uint64_t bytes = 0; ///< Each tensor that enters or leaves it, once.

  std::string title() const { return layer == ops ? layer : layer + " " + ops; }
};

/// The layer and the ops alone.
PartWork name_part(const CompiledPlan& plan, const Part& part);
PartWork describe_part(const CompiledPlan& plan, const Part& part);

} // namespace bh::host
