#include "measure/tables.hpp"

#include "base/json.hpp"
#include "measure/kernel_names.hpp"

#include <numeric>
#include <set>

namespace bh::host {
namespace {

/// Between the first activity and the last. They come in the order in which they began.
double idle_ms(const std::vector<Activity>& activities) {
  std::int64_t idle_ns = 0;
  std::int64_t busy_until = activities.empty() ? 0 : activities[0].begin_ns;
  for (const Activity& activity : activities) {
    idle_ns += std::max<std::int64_t>(activity.begin_ns - busy_until, 0);
    busy_until = std::max(busy_until, activity.end_ns);
  }
  return static_cast<double>(idle_ns) / 1e6;
}

/// Longest first, each with its share of the sum of `key`.
Json ranked(std::vector<Json> rows, const char* key) {
  std::map<std::pair<double, std::size_t>, Json*> order;
  double total = 0;
  for (Json& row : rows) {
    total += row[key].get<double>();
    order[{-row[key].get<double>(), order.size()}] = &row;
  }
  Json table = Json::array();
  for (const auto& [rank, row] : order) {
    (*row)["share"] = total > 0 ? -rank.first / total : 0;
    table.push_back(std::move(*row));
  }
  return table;
}

/// Over all recorded steps.
struct Cost {
  double calls = 0;
  double host_ms = 0;
  double device_ms = 0;
  double flops = 0;
  double bytes = 0;

  void add(const RecordedPart& part, const PartWork& work) {
    calls += 1;
    host_ms += part.scale * static_cast<double>(part.entry.end_ns - part.entry.begin_ns) / 1e6;
    device_ms += part.scale * part.device_ms;
    flops += static_cast<double>(work.flops);
    bytes += static_cast<double>(work.bytes);
  }

  Json per_step(int steps) const {
    return {{"calls", calls / steps},
            {"host_ms", host_ms / steps},
            {"device_ms", device_ms / steps},
            {"flops", flops / steps},
            {"bytes", bytes / steps}};
  }
};

struct LayerRow {
  PartWork work;
  Cost cost = {};
  std::set<std::string> kernels = {};
};

void add_part_tables(Json& profile, const Recording& recording, const CompiledPlan& plan) {
  std::map<std::pair<Phase, std::optional<std::size_t>>, LayerRow> layers;
  std::map<std::string, Cost> ops;
  for (const RecordedPart& recorded : recording.parts) {
    const Part& part = recorded.entry.part;
    LayerRow& row = layers[{part.phase, part.group}];
    if (row.cost.calls == 0) {
      row.work = describe_part(plan, part);
    }
    row.cost.add(recorded, row.work);
    ops[row.work.ops].add(recorded, row.work);
    for (const Activity& activity : recorded.activities) {
      row.kernels.insert(display_name(activity));
    }
  }
  std::vector<Json> op_rows;
  for (const auto& [name, cost] : ops) {
    op_rows.emplace_back(Json{{"ops", name}}).update(cost.per_step(recording.steps));
  }
  std::vector<Json> layer_rows;
  for (const auto& [key, row] : layers) {
    layer_rows
        .emplace_back(Json{{"layer", row.work.layer},
                           {"ops", row.work.ops},
                           {"phase", name_of(key.first)},
                           {"shapes", row.work.shapes},
                           {"engine", row.work.engine},
                           {"tensor_cores", row.work.tensor_cores},
                           {"kernels", row.kernels}})
        .update(row.cost.per_step(recording.steps));
  }
  profile["ops"] = ranked(std::move(op_rows), "device_ms");
  profile["layers"] = ranked(std::move(layer_rows), "device_ms");
}

double attributed_share(const Recording& recording) {
  double attributed = 0;
  double stray = 0;
  for (const RecordedPart& part : recording.parts) {
    attributed += part.device_ms;
  }
  for (const Activity& activity : recording.unattributed) {
    stray += activity.ms();
  }
  return attributed > 0 ? attributed / (attributed + stray) : 0;
}

} // namespace

Json to_json(const Ceilings& ceilings) {
  return {{"flops_per_second", ceilings.flops_per_second},
          {"bytes_per_second", ceilings.bytes_per_second}};
}

Ceilings ceilings_from(const Json& json) {
  return {json["flops_per_second"], json["bytes_per_second"]};
}

Json kernel_table(const std::vector<Activity>& alone, const std::vector<Activity>& as_timed,
                  int steps) {
  // By the full name too, since two kernels may shorten alike.
  std::map<std::pair<std::string, std::string>, std::vector<double>> by_name;
  for (const Activity& activity : alone) {
    by_name[{display_name(activity), activity.name}].push_back(activity.ms());
  }
  std::vector<Json> rows;
  rows.push_back({{"name", "[idle]"}, {"time_ms", idle_ms(as_timed) / steps}});
  for (const auto& [name, times] : by_name) {
    const double total = std::accumulate(times.begin(), times.end(), 0.0);
    const auto calls = static_cast<double>(times.size());
    rows.push_back({{"name", name.first},
                    {"time_ms", total / steps},
                    {"calls", calls / steps},
                    {"avg_ms", total / calls},
                    {"min_ms", std::ranges::min(times)},
                    {"max_ms", std::ranges::max(times)}});
  }
  return ranked(std::move(rows), "time_ms");
}

Json profile_tables(const Recording& recording, const CompiledPlan& plan,
                    const Ceilings& ceilings) {
  Json profile{{"steps", recording.steps}};
  if (recording.traced) {
    std::vector<Activity> alone = recording.unattributed;
    for (const RecordedPart& part : recording.parts) {
      alone.insert(alone.end(), part.activities.begin(), part.activities.end());
    }
    profile["kernels"] = kernel_table(alone, recording.as_timed, recording.steps);
    profile["attributed_share"] = attributed_share(recording);
    profile["lost_records"] = recording.lost;
  } else if (!recording.why_not.empty()) {
    profile["no_kernels_because"] = recording.why_not;
  }
  add_part_tables(profile, recording, plan);
  Ceilings reached = ceilings;
  for (const Json& row : profile["layers"]) {
    reached.raise_to(row["flops"], row["device_ms"]);
  }
  profile["ceilings"] = to_json(reached);
  return profile;
}

} // namespace bh::host
