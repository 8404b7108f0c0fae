// One cell's settings. docs/scenarios.md describes each.
#pragma once

#include "base/json_fields.hpp"
#include "scenario/data_settings.hpp"
#include "scenario/schedule.hpp"
#include "scenario/selection.hpp"

#include <bench_host/graph.hpp>

#include <optional>

namespace bh::host {

/// A plugin or a model: a name, or {name, label, path, options...}.
struct Choice {
  Value name;
  std::string label = {};
  std::filesystem::path path = {}; ///< Empty unless a file was named.
  std::vector<Value> options = {};
  std::string importer = {}; ///< The plugin that reads a model's file, unless that is YAML.
  std::string exports = {};  ///< For a PyTorch module: the folder that this run exports it to.

  bool is_given() const { return name.is_scalar() || !path.empty(); }
  const Value* option(const std::string& key) const;
  std::map<std::string, std::string> option_texts() const;
};

struct ParamGroup {
  Selection parameters;
  Choice optimizer;           ///< Resolving gives it the cell's, unless it has its own,
  std::vector<Value> options; ///< and moves these into it.
  std::optional<Schedule> schedule;
};

struct Measure {
  double max_time = 5;
  double interval = 0.2;  ///< Percent: the sampling error at which rounds may stop.
  std::int64_t steps = 0; ///< If not 0, times exactly this many.
  std::int64_t warmup = 2;
  BH_FIELDS(max_time, interval, warmup, omit_empty(steps))
};

inline constexpr std::int64_t most_batch = 1 << 20;

struct Settings {
  std::string task = "train";
  Choice model;
  Choice op; ///< If given, the cell times it alone. A model then only gives it its shape.
  std::string cache = "warm";
  Choice weights; ///< A safetensors file that the model starts from.
  bool save_weights = false;
  Choice backend;
  std::string amp;       ///< Empty until complete_precision.
  std::string precision; ///< Likewise.
  std::int64_t batch = 0;
  bool batch_is_max = false; ///< `batch` is then 2, until the sweep has found the largest.
  Choice optimizer;
  Choice grad_reset;
  DataChoice data;
  /// One sample's sizes. By default the data set's, or else the model's.
  std::optional<std::vector<std::int64_t>> input;
  std::optional<std::int64_t> classes; ///< Stays empty where it means nothing.
  std::optional<Augment> augment;
  std::int64_t test_views = 1;
  std::string loss = "cross_entropy";
  bool names_loss = false; ///< If not, resolving chooses one that fits the model.
  bool input_grad = false;
  Schedule schedule;
  std::vector<ParamGroup> param_groups;
  Selection freeze;
  double label_smoothing = 0;
  std::string loss_reduction = "mean";
  double clip_grad_norm = 0; ///< 0 for none.
  bool time_final_test = false;
  std::optional<double> loss_scale; ///< 0 is dynamic. Empty until complete_precision.
  std::int64_t accumulate_steps = 1;
  std::int64_t ranks = 1;
  Choice collective; ///< Resolving gives several ranks their device's.
  double bucket_mib = 25;
  std::int64_t epochs = 0;
  std::int64_t eval_batch = 100;
  std::int64_t seed = 0;
  std::int64_t seeds = 1;
  std::optional<double> target_accuracy;
  bool deterministic = false;
  bool verify = true;
  std::string oracle = "auto";
  bool explain = true;
  bool profile = false;
  bool conv_layers = false;
  std::optional<double> timeout; ///< In seconds.
  Measure measure;

  int amp_level() const { return amp.at(1) - '0'; }
  bool has_collective() const { return ranks > 1 || collective.is_given(); }
  bool has_backward() const { return task == "train" || task == "forward_backward"; }
};

const Names& setting_names();

/// The choice that the setting `key` holds, or null if it holds something else.
Choice Settings::* choice_member(const std::string& key);

Choice read_choice(const Value& value);
/// What read_choice takes back.
Value choice_value(const Choice& choice);

/// Checks `value` and stores it as the setting that its key names.
void read_setting(Settings& settings, const Value& value);
Settings read_settings(const Value& map);

/// Derives what is missing of amp, precision and loss_scale. Returns how the first two contradict
/// each other, or nothing.
std::string complete_precision(Settings& settings);

/// Drops a dynamic loss scale where there is no update to skip. Returns how another setting
/// contradicts the task or the loss, or nothing.
std::string complete_task(Settings& settings);

/// As results store them: a scenario's map, which read_settings takes back.
Value stored_form(const Settings& settings);
/// For a worker.
void write_custom(const JsonWriter& out, const Settings& settings);
void read_custom(const JsonReader& in, Settings& settings);

/// An empty Value if `map` has no such entry, or is no map.
const Value& entry_of(const Value& map, const std::string& key);

/// A stored setting or option as short text without commas: "O1", "3x32x32".
std::string brief(const Value& setting);

} // namespace bh::host
