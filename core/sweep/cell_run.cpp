#include "sweep/cell_run.hpp"

#include "measure/cpu_wait.hpp"
#include "results/cell_record.hpp"
#include "results/warnings.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

namespace bh::host {

CellRun::CellRun(const Job& job, const Communicator& comm, Progress& progress, CellResult& result)
    : job_(job), settings_(job.cell.settings), comm_(comm), progress_(progress), result_(result),
      device_(job.cell.plugins.at("device"), job.device_index) {
  Properties about = device_.describe();
  if (!job.tools.monitor.empty()) {
    try {
      about.merge(monitor_.emplace(device_, job.tools.monitor).describe());
    } catch (const Error& error) {
      result_.no_telemetry_because = error.what();
    }
  }
  result_.device = about;
}

void CellRun::open_backend() {
  result_.libraries =
      backend_.emplace(device_, plugin_spec(job_.cell, settings_.backend), rest_spec(job_.cell))
          .describe();
}

Prepared CellRun::start_sampling(Stepper& timed, const bh_memory_use& memory) {
  Measure limits = settings_.measure;
  limits.max_time /= result_.is_emulated() ? 5 : 1; // It gets no verdict, so a rough time will do.
  sampler_.emplace(timed, limits, progress_);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const auto total = result_.device.find("memory_mib");
  return {static_cast<double>(memory.allocated), static_cast<double>(memory.peak),
          total != result_.device.end() ? std::stod(total->second) * (1 << 20) : 0,
          static_cast<double>(usage.ru_maxrss * 1024 * comm_.local_size())};
}

RoundDone CellRun::run_round(std::int64_t own_processes) {
  const CpuWait wait;
  sampler_.value().run_round();
  result_.cpu_wait.push_back(wait.share());
  if (monitor_) {
    other_processes_ = std::max(other_processes_,
                                readings_.emplace_back(monitor_->read()).processes - own_processes);
  }
  return {sampler_->timing().samples.rounds().back(), sampler_->sampling_state()};
}

void CellRun::finish(const std::optional<Ceilings>& known_ceilings) {
  ceilings_ = known_ceilings;
  conclude();
}

void CellRun::record_conditions() {
  if (monitor_) {
    record_readings(result_, readings_);
  }
  if (other_processes_ > 0) {
    warn(result_, "shared_device",
         fmt::format("the device was shared with {} other process{}", other_processes_,
                     other_processes_ > 1 ? "es" : ""));
  }
}

/// Measured with the vendor's library, so that all backends on a device share the same ones.
const Ceilings& CellRun::ceilings(const Workload& workload) {
  const auto measure = [&](const OpenBackend& backend) {
    return measure_ceilings(backend, workload.amp.dtype,
                            job_.cell.device != "cpu" ? workload.compile_flags : 0);
  };
  if (!ceilings_) {
    ceilings_ = job_.tools.library.empty() ? measure(*backend_)
                                           : measure({device_, job_.tools.library_spec()});
  }
  result_.ceilings = ceilings_;
  return *ceilings_;
}

} // namespace bh::host
