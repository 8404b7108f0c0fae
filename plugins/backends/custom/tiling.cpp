#include "backends/custom/engines.hpp"

namespace bh::custom {
namespace {

/// Rough figures for an H100. They only order the candidates.
constexpr double stored_elements_per_cycle = 12;
constexpr double partial_bytes_per_cycle = 1500;
constexpr double launch_cycles = 4000;

Tiling split(const Task& task, Tiling tiling, int splits, double cycles_per_step) {
  const int steps = tiling.steps;
  tiling.steps = divide_up(steps, splits);
  tiling.splits = divide_up(steps, tiling.steps);
  const std::int64_t blocks = std::int64_t{tiling.tiles()} * tiling.splits * task.geometry.phases();
  tiling.cycles = divide_up(blocks, task.multiprocessors) *
                  (tiling.steps * cycles_per_step / task.geometry.phases() +
                   tiling.rows * tiling.columns / stored_elements_per_cycle);
  if (tiling.splits > 1) {
    tiling.cycles += launch_cycles + static_cast<double>(partial_bytes(task, tiling.splits)) /
                                         partial_bytes_per_cycle;
  }
  return tiling;
}

} // namespace

std::string Tiling::name() const {
  return std::to_string(rows) + "x" + std::to_string(columns) +
         (splits > 1 ? " split " + std::to_string(splits) : "");
}

std::uint64_t Tiling::workspace_bytes(const Task& task) const {
  return splits > 1 ? partial_bytes(task, splits) : 0;
}

std::vector<Tiling> split_k_choices(const Task& task, const Tiling& whole, double cycles_per_step) {
  std::vector<Tiling> all{split(task, whole, 1, cycles_per_step)};
  const int most = task.pass == Pass::weights ? std::min(whole.steps, 4 * task.multiprocessors) : 1;
  for (int splits = 2; splits <= most && partial_bytes(task, splits) <= task.workspace_cap;
       ++splits) {
    all.push_back(split(task, whole, splits, cycles_per_step));
  }
  std::ranges::sort(all, {}, &Tiling::cycles);
  std::vector<Tiling> chosen{all[0]};
  for (const bool more : {true, false}) {
    const auto found = std::ranges::find_if(all, [&](const Tiling& other) {
      return more ? 2 * other.splits >= 3 * all[0].splits : 3 * other.splits <= 2 * all[0].splits;
    });
    if (found != all.end()) {
      chosen.push_back(*found);
    }
  }
  return chosen;
}

} // namespace bh::custom
