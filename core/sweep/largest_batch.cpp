#include "sweep/largest_batch.hpp"

#include "results/cell_record.hpp"
#include "results/warnings.hpp"

#include <bench_host/host_memory.hpp>

#include <fmt/format.h>

#include <bit>

namespace bh::host {
namespace {

/// The distance from `batch` to the next one with six significant bits.
std::int64_t batch_step(std::int64_t batch) {
  const auto power = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(batch)));
  return std::max<std::int64_t>(power / 32, 1);
}

std::int64_t rounded_batch(double batch) {
  const auto whole = static_cast<std::int64_t>(batch);
  return whole - whole % batch_step(whole);
}

Job with_batch(Job job, std::int64_t batch) {
  job.cell.settings.batch = batch;
  job.cell.settings.batch_is_max = false;
  return job;
}

/// Probes one job. It keeps the failure of the smallest batch that had one.
class BatchProber {
public:
  BatchProber(const Job& job, Progress& progress) : job_(job), progress_(progress) {
    Settings& settings = job_.cell.settings;
    settings.measure = {.max_time = 0.001, .steps = 1, .warmup = 0};
    settings.epochs = 0;
    // A GPU's oracle moves to the CPU where it has no room, but the CPU's needs the same memory.
    settings.verify &= job.cell.device == "cpu";
  }

  std::optional<double> operator()(std::int64_t batch) {
    if (failure.status == CellStatus::wrong) {
      return std::nullopt;
    }
    progress_.update(fmt::format("trying a batch of {}", batch), 0, 0);
    Progress silent;
    const Reply reply = start_in_child(with_batch(job_, batch), silent)->ask(Prepare{});
    if (const auto* end = std::get_if<Finished>(&reply)) {
      return fail(batch, {end->killed ? CellStatus::out_of_memory : end->result.status,
                          end->result.reason});
    }
    const auto& memory = std::get<Prepared>(reply);
    if (memory.device_total > 0) {
      return memory.device_peak / memory.device_total;
    }
    if (memory.host_peak > host_bytes_ && batch > 2) {
      return fail(batch, {CellStatus::out_of_memory,
                          fmt::format("it takes {:.0f} MiB, more than half of the free memory",
                                      memory.host_peak / (1 << 20))});
    }
    return memory.host_peak / host_bytes_;
  }

  Failure failure{CellStatus::ok, ""};
  std::int64_t failed_batch = 0;

private:
  std::nullopt_t fail(std::int64_t batch, Failure cause) {
    failure = std::move(cause);
    failed_batch = batch;
    return std::nullopt;
  }

  Job job_;
  Progress& progress_;
  /// Linux does not refuse memory, but swaps or kills, and the machine has other users.
  double host_bytes_ = available_host_bytes() / 2;
};

CellResult run_with_retreat(const Job& job, std::int64_t fitting, Progress& progress,
                            const std::function<CellResult(const Job&)>& run) {
  CellResult result = run(with_batch(job, fitting));
  const std::string first_reason = result.reason;
  std::int64_t batch = fitting;
  for (double cut = 1.0 / 16; result.status == CellStatus::out_of_memory && batch > 2;
       cut = std::min(2 * cut, 0.5)) {
    batch = std::max<std::int64_t>(rounded_batch(static_cast<double>(batch) * (1 - cut)), 2);
    progress.note(fmt::format("out of memory: it will run again with a batch of {}", batch));
    result = run(with_batch(job, batch));
  }
  if (batch < fitting && result.ok()) {
    warn(result, "batch_limit",
         fmt::format("its steps fit at a batch of {}, but the whole cell did not: {}", fitting,
                     first_reason));
  }
  return result;
}

} // namespace

std::int64_t largest_batch(const BatchProbe& probe, std::int64_t least, std::int64_t most) {
  constexpr double most_growth = 8;
  std::int64_t fits = 0;
  std::int64_t fails = most + 1;
  double share = 0;         // Of `fits`.
  double slope = 0;         // The share that each further sample takes.
  double margin = 1.0 / 32; // Keeps probes off the bounds. It grows while the forecast is wrong.
  for (std::int64_t batch = least; batch < fails;) {
    if (const std::optional<double> used = probe(batch)) {
      // Without a rise to go by, all the memory is taken to grow with the batch, which is safe.
      slope = *used > share ? (*used - share) / static_cast<double>(batch - fits)
                            : *used / static_cast<double>(batch);
      share = *used;
      fits = batch;
    } else {
      fails = batch;
    }
    if (fits == 0) {
      break;
    }
    const auto low = static_cast<double>(fits);
    const auto high = static_cast<double>(fails);
    const double middle = std::sqrt(low * high);
    const double forecast = slope > 0 ? low + (1 - share) / slope : HUGE_VAL;
    const double wanted = std::min(forecast, most_growth * low);
    const double guess = std::clamp(wanted, std::min(low * (1 + margin), middle),
                                    fails > most ? high : std::max(high / (1 + margin), middle));
    margin *= guess != wanted ? 2 : 1;
    batch = std::max(rounded_batch(std::min({guess, most_growth * low, high - 1})),
                     fits + batch_step(fits));
  }
  return fits;
}

CellResult run_at_largest_batch(const Job& job, Progress& progress,
                                const std::function<CellResult(const Job&)>& run) {
  BatchProber prober(job, progress);
  std::int64_t batch = largest_batch(std::ref(prober), 2, most_batch);
  const Failure limit = prober.failure;
  const std::int64_t limit_batch = prober.failed_batch;
  if (batch == 0 && limit.status == CellStatus::out_of_memory && prober(1)) {
    batch = 1;
  }
  CellResult result;
  if (batch == 0 || limit.status == CellStatus::wrong) {
    result = ended(describe_cell(with_batch(job, limit_batch).cell),
                   {limit.status, fmt::format("at a batch of {}: {}", limit_batch, limit.reason)});
  } else {
    progress.note(fmt::format("the largest batch that fits is {}", batch));
    result = run_with_retreat(job, batch, progress, run);
    if (limit_batch > 0 && limit.status != CellStatus::out_of_memory) {
      warn(
          result, "batch_limit",
          fmt::format("memory is not what limits its batch. At {}: {}", limit_batch, limit.reason));
    }
  }
  // Such cells stay one group, and the same cells on --resume, whatever batch each has found.
  result.settings.set(entry_of(stored_form(job.cell.settings), "batch"));
  return result;
}

} // namespace bh::host
