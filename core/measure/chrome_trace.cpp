#include "base/json.hpp"
#include "measure/kernel_names.hpp"
#include "measure/tables.hpp"

#include <set>

namespace bh::host {
namespace {

/// The two kinds of step appear as two processes, and the host and each stream as a thread.
enum Process : std::uint8_t { as_timed = 1, by_group = 2 };
constexpr std::uint64_t host_thread = 0;

class TraceWriter {
public:
  explicit TraceWriter(std::int64_t origin_ns) : origin_ns_(origin_ns) {}

  void add_span(Process process, std::uint64_t thread, const std::string& name,
                std::int64_t begin_ns, std::int64_t end_ns, const Json& details) {
    if (threads_.emplace(process, thread).second) {
      add_name("process_name", process, thread,
               process == as_timed ? "Steps as timed" : "Steps run group by group");
      add_name("thread_name", process, thread,
               thread == host_thread ? "host" : "stream " + std::to_string(thread - 1));
    }
    events_.push_back({{"name", name},
                       {"ph", "X"},
                       {"pid", int{process}},
                       {"tid", thread},
                       {"ts", static_cast<double>(begin_ns - origin_ns_) / 1e3},
                       {"dur", static_cast<double>(end_ns - begin_ns) / 1e3},
                       {"args", details}});
  }

  void add_activities(Process process, const std::vector<Activity>& activities,
                      const Json& details = Json::object()) {
    for (const Activity& activity : activities) {
      add_span(process, activity.stream + 1, display_name(activity), activity.begin_ns,
               activity.end_ns, details);
    }
  }

  Json finish() && { return {{"displayTimeUnit", "ms"}, {"traceEvents", std::move(events_)}}; }

private:
  void add_name(const char* what, Process process, std::uint64_t thread, const std::string& name) {
    events_.push_back({{"name", what},
                       {"ph", "M"},
                       {"pid", int{process}},
                       {"tid", thread},
                       {"args", {{"name", name}}}});
  }

  std::int64_t origin_ns_;
  std::set<std::pair<Process, std::uint64_t>> threads_;
  Json events_ = Json::array();
};

} // namespace

Json chrome_trace(const Recording& recording, const CompiledPlan& plan) {
  TraceWriter writer(recording.as_timed.empty() ? recording.parts.at(0).entry.begin_ns
                                                : recording.as_timed[0].begin_ns);
  writer.add_activities(as_timed, recording.as_timed);
  for (const RecordedPart& recorded : recording.parts) {
    const PartLog::Entry& entry = recorded.entry;
    const PartWork work = name_part(plan, entry.part);
    const Json details{
        {"layer", work.layer}, {"ops", work.ops}, {"phase", name_of(entry.part.phase)}};
    writer.add_span(by_group, host_thread, work.title(), entry.begin_ns, entry.end_ns, details);
    writer.add_activities(by_group, recorded.activities, details);
  }
  writer.add_activities(by_group, recording.unattributed);
  return std::move(writer).finish();
}

} // namespace bh::host
