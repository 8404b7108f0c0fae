// Two convolutions whose results are added, as one engine.
#pragma once

#include "common/planning/engine.hpp"

#include <bench_host/workspace.hpp>

namespace bh::planning {

/// Runs a problem with a shortcut in two launches, with no name yet. `first` is for that problem
/// alone, and `second` for its shortcut with an addend.
inline Engine one_after_the_other(const Problem& problem, const Engine& first,
                                  const Engine& second) {
  const std::uint64_t term_at = aligned(std::max(first.workspace_bytes, second.workspace_bytes));
  const std::uint64_t term_bytes = problem.window.y.elements() * bh_dtype_bytes(problem.dtype);
  const auto launch = [=](const Stream& stream, const Operands& operands) {
    const Shortcut& shortcut = operands.epilogue.shortcut;
    void* term =
        second.fuses_epilogue ? operands.result.data : offset_by(operands.workspace, term_at);
    Operands before = operands;
    before.result.data = term;
    Operands after{shortcut.x,
                   shortcut.filter,
                   operands.result,
                   operands.workspace,
                   {.bias = shortcut.bias, .addend = term, .affine = shortcut.affine},
                   operands.reversed};
    std::swap(before.epilogue.affine.least, after.epilogue.affine.least);
    std::swap(before.epilogue.affine.most, after.epilogue.affine.most);
    first.launch(stream, before);
    second.launch(stream, after);
  };
  return {.name = "",
          .workspace_bytes = term_at + (second.fuses_epilogue ? 0 : term_bytes),
          .tensor_cores = first.tensor_cores || second.tensor_cores,
          .launch = launch,
          .stall_ms = first.stall_ms + second.stall_ms,
          .reversible = first.reversible && second.reversible};
}

} // namespace bh::planning
