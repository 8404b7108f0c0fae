// Child processes. Plugins are loaded only there, so that no fault of theirs ends the host.
#pragma once

#include <bench_host/channel.hpp>

#include <sys/types.h>

#include <string>

namespace bh::host {

/// The program, started again as "bench-host --child ROLE SOCKET". Its standard output goes to
/// standard error, and it dies with the host. It has a process group of its own, so that Ctrl-C
/// reaches only the host.
class Child {
public:
  explicit Child(const std::string& role);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  Channel& channel() { return channel_; }
  bool has_ended() const;
  /// Waits for it. Empty if it ended well, else how it ended: "crashed (Segmentation fault)".
  std::string wait();

private:
  int start(const std::string& role);

  pid_t process_ = -1;
  Channel channel_;
};

} // namespace bh::host
