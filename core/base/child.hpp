// Child processes. Plugins are loaded only there, so that no fault of theirs ends the host.
#pragma once

#include "base/value.hpp"

#include <bench_host/channel.hpp>

#include <sys/types.h>

namespace bh::host {

/// A process that dies with the thread that started it. It has a process group of its own, so that
/// Ctrl-C reaches only the host.
class Child {
public:
  /// The program again, as "bench-host --child ROLE SOCKET". Its standard output goes to standard
  /// error.
  explicit Child(const std::string& role);
  /// "LAUNCHER... bench-host --child rank COLLECTIVE". The channel is the launcher's standard input
  /// and output, which mpirun and srun carry to and from the ranks, on whatever machine.
  Child(const Names& launcher, const std::string& collective);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  Channel& channel() { return channel_; }
  pid_t id() const { return process_; }
  /// Empty at the end, or after so long a silence. It is then killed.
  std::optional<std::string> receive(int seconds);
  bool has_ended() const;
  /// Waits for it. Empty if it ended well, else how it ended: "crashed (Segmentation fault)".
  std::string wait();

private:
  int start(Names words);

  bool launches_ = false;
  pid_t process_ = -1;
  int hung_for_ = 0; // Seconds.
  Channel channel_;
};

} // namespace bh::host
