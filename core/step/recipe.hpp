// How a step updates each parameter: by which optimizer, at what rate, and clipped to what norm.
#pragma once

#include "loader/library.hpp"
#include "step/workload.hpp"

namespace bh::host {

struct Recipe {
  struct Group {
    PluginSpec optimizer;               ///< With the name that the plugin gives itself.
    std::vector<std::size_t> variables; ///< Trainable ones, by their index in Network::variables.
    bh_schedule schedule;               ///< Its gain is the group's rate over `learning_rate`.
  };

  std::vector<Group> groups = {}; ///< None unless the task is train, and none that is empty.
  double learning_rate = 0;       ///< What the step state holds: the largest of the groups' rates.
  double max_norm = 0;            ///< 0 without clipping.
  /// The optimizer reads the step state itself, so the device needs no recipe/1.
  bool plain = true;

  /// In the step that begins with `state`.
  double rate_of(const Group& group, const bh_step_state& state) const;
  /// What clipping multiplies gradients of that norm by.
  double clip_factor(double norm) const;
};

/// Whether it has no groups, no clipping, and no schedule that changes within an epoch.
bool has_plain_recipe(const Settings& settings);

/// Only a recipe that is not plain calls `steps_per_epoch`.
Recipe make_recipe(const Cell& cell, const Network& network,
                   const std::function<std::int64_t()>& steps_per_epoch);

/// For bh_framework_job::recipe. Empty if the cell needs none of it.
Properties framework_recipe(const Recipe& recipe, const Workload& workload, const Network& network);

} // namespace bh::host
