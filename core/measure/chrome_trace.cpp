#include "measure/kernel_names.hpp"
#include "measure/tables.hpp"

#include <map>
#include <set>

namespace bh::host {
namespace {

/// The two kinds of step appear as two processes, and the host and each stream as a thread.
enum Process : std::uint8_t { as_timed = 1, by_group = 2 };
constexpr std::uint64_t host_thread = 0;

struct TraceArguments {
  std::string name = {}, layer = {}, ops = {}, phase = {};
  double launched_early_us = 0; ///< How long before its span the kernel began.
  BH_FIELDS(omit_empty(name), omit_empty(layer), omit_empty(ops), omit_empty(phase),
            omit_empty(launched_early_us))
};

struct TraceEvent {
  std::string name;
  std::string ph; ///< "X" for a span, "M" for metadata.
  Process pid;
  std::uint64_t tid;
  std::optional<double> ts, dur; ///< Microseconds.
  TraceArguments args;
  BH_FIELDS(name, ph, pid, tid, ts, dur, args)
};

using Track = std::pair<Process, std::uint64_t>;

class TraceWriter {
public:
  explicit TraceWriter(std::int64_t origin_ns) : origin_ns_(origin_ns) {}

  void add_span(Process process, std::uint64_t thread, const std::string& name,
                std::int64_t begin_ns, std::int64_t end_ns, const TraceArguments& details) {
    if (threads_.emplace(process, thread).second) {
      const char* title = process == as_timed ? "Steps as timed" : "Steps run group by group";
      const std::string track =
          thread == host_thread ? "host" : "stream " + std::to_string(thread - 1);
      traceEvents.push_back({"process_name", "M", process, thread, {}, {}, {title}});
      traceEvents.push_back({"thread_name", "M", process, thread, {}, {}, {track}});
    }
    traceEvents.push_back({name, "X", process, thread,
                           static_cast<double>(begin_ns - origin_ns_) / 1e3,
                           static_cast<double>(end_ns - begin_ns) / 1e3, details});
  }

  void add_activities(Process process, const std::vector<Activity>& activities,
                      const TraceArguments& details = {}) {
    for (const Activity& activity : activities) {
      streams_[{process, activity.stream + 1}].emplace(activity.begin_ns,
                                                       std::pair(&activity, details));
    }
  }

  /// A kernel may begin while the one before it in its stream still runs (dependent launch), but
  /// Perfetto drops a span that overlaps another in part. Such a span begins where the other ends,
  /// or rather a nanosecond later, since readers round the microseconds.
  void write_streams() {
    for (auto& [track, activities] : streams_) {
      std::int64_t free_ns = INT64_MIN;
      for (auto& [begin_ns, entry] : activities) {
        auto& [activity, details] = entry;
        const std::int64_t shown_ns = std::max(begin_ns, free_ns);
        const std::int64_t end_ns = std::max(activity->end_ns, shown_ns);
        details.launched_early_us = static_cast<double>(shown_ns - begin_ns) / 1e3;
        add_span(track.first, track.second, display_name(*activity), shown_ns, end_ns, details);
        free_ns = end_ns + 1;
      }
    }
  }

  BH_FIELDS(displayTimeUnit, traceEvents)

private:
  std::string displayTimeUnit = "ms"; // These two have the format's names.
  std::vector<TraceEvent> traceEvents;
  std::int64_t origin_ns_;
  std::set<Track> threads_;
  std::map<Track, std::multimap<std::int64_t, std::pair<const Activity*, TraceArguments>>> streams_;
};

} // namespace

std::string chrome_trace(const Recording& recording, const CompiledPlan& plan) {
  TraceWriter writer(recording.as_timed.empty() ? recording.parts.at(0).entry.begin_ns
                                                : recording.as_timed[0].begin_ns);
  writer.add_activities(as_timed, recording.as_timed);
  for (const RecordedPart& recorded : recording.parts) {
    const PartLog::Entry& entry = recorded.entry;
    const PartWork work = name_part(plan, entry.part);
    const TraceArguments details{"", work.layer, work.ops, name_of(entry.part.phase)};
    writer.add_span(by_group, host_thread, work.title(), entry.begin_ns, entry.end_ns, details);
    writer.add_activities(by_group, recorded.activities, details);
  }
  writer.add_activities(by_group, recording.unattributed);
  writer.write_streams();
  return write_json(writer);
}

} // namespace bh::host
