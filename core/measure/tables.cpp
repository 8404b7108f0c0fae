#include "measure/tables.hpp"

#include "measure/kernel_names.hpp"

#include <list>
#include <numeric>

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

/// Longest first and ties in their order, each with its share of the sum of `time`.
template <class Row> std::vector<Row> ranked(std::vector<Row> rows, auto time) {
  const double total = sum_of(rows, time);
  for (Row& row : rows) {
    row.share = total > 0 ? row.*time / total : 0;
  }
  std::list<Row> sorted(rows.begin(), rows.end());
  sorted.sort([&](const Row& a, const Row& b) { return a.*time > b.*time; });
  return {sorted.begin(), sorted.end()};
}

void add_cost(OpRow& row, const RecordedPart& part, const PartWork& work) {
  row.ops = work.ops;
  row.calls += 1;
  row.host_ms += part.scale * static_cast<double>(part.entry.end_ns - part.entry.begin_ns) / 1e6;
  row.device_ms += part.scale * part.device_ms;
  row.flops += static_cast<double>(work.flops);
  row.bytes += static_cast<double>(work.bytes);
}

/// Turns sums over all recorded steps into a ranked table.
template <class Key, class Row>
std::vector<Row> per_step(const std::map<Key, Row>& sums, int steps) {
  std::vector<Row> rows;
  for (const auto& [key, sum] : sums) {
    Row& row = rows.emplace_back(sum);
    for (double* figure : {&row.calls, &row.host_ms, &row.device_ms, &row.flops, &row.bytes}) {
      *figure /= steps;
    }
  }
  return ranked(std::move(rows), &Row::device_ms);
}

void add_part_tables(Profile& profile, const Recording& recording, const CompiledPlan& plan) {
  std::map<PartTimes::key_type, PartWork> works;
  std::map<PartTimes::key_type, LayerRow> layers;
  std::map<std::string, OpRow> ops;
  for (const RecordedPart& recorded : recording.parts) {
    const Part& part = recorded.entry.part;
    PartWork& work = works[{part.phase, part.group}];
    LayerRow& row = layers[{part.phase, part.group}];
    if (row.calls == 0) {
      work = describe_part(plan, part);
      row.layer = work.layer;
      row.phase = name_of(part.phase);
      row.shapes = work.shapes;
      row.engine = work.engine;
      row.tensor_cores = work.tensor_cores;
    }
    add_cost(row, recorded, work);
    add_cost(ops[work.ops], recorded, work);
    for (const Activity& activity : recorded.activities) {
      row.kernels.insert(display_name(activity));
    }
  }
  profile.ops = per_step(ops, recording.steps);
  profile.layers = per_step(layers, recording.steps);
}

double attributed_share(const Recording& recording) {
  const double attributed = sum_of(recording.parts, &RecordedPart::device_ms);
  const double stray = sum_of(recording.unattributed, &Activity::ms);
  return attributed > 0 ? attributed / (attributed + stray) : 0;
}

} // namespace

std::vector<KernelRow> kernel_table(const std::vector<Activity>& alone,
                                    const std::vector<Activity>& as_timed, int steps) {
  // By the full name too, since two kernels may shorten alike.
  std::map<std::pair<std::string, std::string>, std::vector<double>> by_name;
  for (const Activity& activity : alone) {
    by_name[{display_name(activity), activity.name}].push_back(activity.ms());
  }
  std::vector<KernelRow> rows{{"[idle]", idle_ms(as_timed) / steps}};
  for (const auto& [name, times] : by_name) {
    const double total = std::accumulate(times.begin(), times.end(), 0.0);
    const auto calls = static_cast<double>(times.size());
    rows.push_back({name.first, total / steps, calls / steps, total / calls,
                    std::ranges::min(times), std::ranges::max(times)});
  }
  return ranked(std::move(rows), &KernelRow::time_ms);
}

Profile profile_tables(const Recording& recording, const CompiledPlan& plan,
                       const Ceilings& ceilings) {
  Profile profile;
  profile.steps = recording.steps;
  if (recording.traced) {
    std::vector<Activity> alone = recording.unattributed;
    for (const RecordedPart& part : recording.parts) {
      alone.insert(alone.end(), part.activities.begin(), part.activities.end());
    }
    profile.kernels = kernel_table(alone, recording.as_timed, recording.steps);
    profile.attributed_share = attributed_share(recording);
    profile.lost_records = recording.lost;
  } else {
    profile.no_kernels_because = recording.why_not;
  }
  add_part_tables(profile, recording, plan);
  profile.ceilings = ceilings;
  for (const LayerRow& row : profile.layers) {
    profile.ceilings.raise_to(row.flops, row.device_ms);
  }
  return profile;
}

} // namespace bh::host
