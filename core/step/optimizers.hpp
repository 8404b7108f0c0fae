#pragma once

#include "step/model_state.hpp"
#include "step/recipe.hpp"

namespace bh::host {

/// An optimizer plugin's instance for each of a recipe's groups.
class Optimizers {
public:
  /// `device_file` is the device's plugin. Without a `model`, they serve only to state their rules.
  Optimizers(Recipe recipe, const Device& device, const std::filesystem::path& device_file,
             const ModelState* model);
  Optimizers(const Optimizers&) = delete;
  Optimizers& operator=(const Optimizers&) = delete;

  const Recipe& recipe() const { return recipe_; }

  void restart() const;
  /// Clips, and updates each group at its own rate. The gradients stay as they are.
  void enqueue(const bh_step_state* state) const;

  /// The plugin's own statement of a group's update.
  void apply_rule(std::size_t group, const bh_rule_step& step) const;
  std::uint64_t state_per_weight(std::size_t group) const;

private:
  struct Open {
    const bh_optimizer_table* table = nullptr;
    std::vector<bh_parameter> parameters;
    bh_trainables trainables{};
    Instance self{nullptr, nullptr};
  };

  void enqueue_states(const bh_step_state* state) const;

  Recipe recipe_;
  const Device& device_;
  std::vector<Open> open_;
  // For a recipe that is not plain:
  const bh_recipe_table* table_ = nullptr;
  std::vector<bh_span> clipped_; // The gradients' arenas, or none.
  Buffer schedules_;
  Buffer squares_;
  Buffer states_;
};

} // namespace bh::host
