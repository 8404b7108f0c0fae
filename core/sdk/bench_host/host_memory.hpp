// How much of the host's memory is left. Linux grants nearly any request, and swaps or kills later.
#pragma once

#include <bench_host/error.hpp>

#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>

namespace bh {
namespace detail {

/// The number after the word `key` in a file of the kernel's, or else its first word. NaN if there
/// is none.
inline double kernel_figure(const std::filesystem::path& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) {
  }
  double figure = 0;
  return file >> figure ? figure : NAN;
}

/// Under the limits of this process's control group and its parents. Cached files can be dropped.
inline double available_in_cgroup() {
  std::string line;
  for (std::ifstream groups("/proc/self/cgroup");
       std::getline(groups, line) && !line.starts_with("0::/");) {
  }
  double available = HUGE_VAL;
  std::filesystem::path group = line.starts_with("0::/") ? line.substr(4) : "";
  for (bool root = false; !root; group = group.parent_path()) {
    root = group.empty();
    const std::filesystem::path folder = "/sys/fs/cgroup" / group;
    if (const double limit = kernel_figure(folder / "memory.max"); !std::isnan(limit)) {
      available = std::fmin(available, limit - kernel_figure(folder / "memory.current") +
                                           kernel_figure(folder / "memory.stat", "active_file") +
                                           kernel_figure(folder / "memory.stat", "inactive_file"));
    }
  }
  return available;
}

} // namespace detail

/// What this process, or the child with that id, can still take. `ulimit -m` counts too: Linux
/// ignores it, but Slurm states a job's limit there.
inline double available_host_bytes(const std::string& process = "self") {
  double available = std::fmin(1024 * detail::kernel_figure("/proc/meminfo", "MemAvailable:"),
                               detail::available_in_cgroup());
  if (rlimit limit{}; getrlimit(RLIMIT_RSS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    const double used = 1024 * detail::kernel_figure("/proc/" + process + "/status", "VmRSS:");
    available = std::fmin(available, static_cast<double>(limit.rlim_cur) - used);
  }
  return std::max(available, 0.0);
}

/// Call it before a large allocation. Throws BH_OUT_OF_MEMORY if that could not be filled.
inline void require_host_memory(std::uint64_t bytes) {
  constexpr std::uint64_t least_checked = 64 << 20;
  if (bytes < least_checked) {
    return;
  }
  // The allocator may have kept memory that was freed.
  const double available = available_host_bytes() + static_cast<double>(mallinfo2().fordblks);
  if (static_cast<double>(bytes) > available) {
    throw Error("it needs " + std::to_string(bytes >> 20) + " MiB more of host memory, and " +
                    std::to_string(static_cast<std::uint64_t>(available) >> 20) + " are available",
                BH_OUT_OF_MEMORY);
  }
}

} // namespace bh
