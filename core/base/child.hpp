// The host's workers. Plugins are loaded only there, so that a plugin's crash cannot end the host.
#pragma once

#include "base/value.hpp"

#include <bench_host/process.hpp>

namespace bh::host {

/// bench-host as a child process, in its own process group so that Ctrl-C reaches only the host.
class Child : Process {
public:
  /// Runs "bench-host --child ROLE SOCKET". Its standard output goes to standard error.
  /// It starts with the libraries in `preload`, which has the form of LD_PRELOAD.
  explicit Child(const std::string& role, const std::string& preload = "");
  /// Runs "LAUNCHER... bench-host --child rank COLLECTIVE". The channel is the launcher's standard
  /// input and output, which mpirun and srun forward to and from the ranks.
  Child(Names launcher, const std::string& collective, const std::string& preload = "");
  ~Child();

  using Process::channel, Process::has_ended, Process::id;

  /// The next line. Empty if the channel closes, or if the timeout passes, which kills the child.
  std::optional<std::string> receive(int seconds);
  /// Waits for it to end. Empty on success, and otherwise as ExitStatus::text.
  std::string wait();

private:
  bool is_launcher_ = false;
  int timed_out_after_ = 0; // Seconds.
};

} // namespace bh::host
