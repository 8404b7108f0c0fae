// Child processes, for the host and for plugins that run another program.
#pragma once

#include <bench_host/channel.hpp>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <map>
#include <system_error>
#include <utility>
#include <vector>

namespace bh {

struct ExitStatus {
  static constexpr int not_started = 127; ///< The code for a missing program, as in a shell.

  int code = 0;
  int signal = 0; ///< The signal that ended the process, or 0.

  bool ok() const { return code == 0 && signal == 0; }
  /// Completes a sentence that starts with the program's name: "crashed (Segmentation fault)".
  std::string text() const {
    return signal == SIGKILL     ? "was killed, perhaps for lack of memory"
           : signal != 0         ? std::string("crashed (") + strsignal(signal) + ")"
           : code == not_started ? "could not be started"
                                 : "exited with code " + std::to_string(code);
  }
};

struct ProcessOptions {
  /// How the child gets its end of the channel: not at all, as a descriptor whose number is its
  /// last argument, or as its standard input and output.
  enum class Socket : char { none, argument, stdio };

  Socket socket = Socket::none;
  std::map<int, int> files = {}; ///< Descriptors to pass on: the child's number, then ours.
  bool own_group = false;        ///< Shields it from Ctrl-C. wait() then kills what it started.
  int death_signal = SIGKILL;    ///< It gets this signal when the thread that started it ends.
};

/// A running program, found through PATH. The destructor kills it.
class Process {
public:
  Process(std::vector<std::string> command, ProcessOptions options)
      : own_group_(options.own_group) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot start " + command.at(0));
    }
    channel_.emplace(ends[0]);
    const Channel child_end(ends[1]); // Closes our copy.
    if (options.socket == ProcessOptions::Socket::argument) {
      options.files[ends[1]] = ends[1];
      command.push_back(std::to_string(ends[1]));
    } else if (options.socket == ProcessOptions::Socket::stdio) {
      options.files[STDIN_FILENO] = options.files[STDOUT_FILENO] = ends[1];
    }
    std::vector<char*> argv(command.size() + 1);
    std::ranges::transform(command, argv.begin(), [](std::string& word) { return word.data(); });
    const pid_t parent = getpid();
    id_ = fork();
    if (id_ == 0) {
      execute(argv.data(), options, parent);
    } else if (id_ < 0) {
      throw std::system_error(errno, std::generic_category(), "cannot start " + command.at(0));
    }
  }

  ~Process() {
    kill(SIGKILL);
    wait();
  }

  pid_t id() const { return id_; }
  Channel& channel() { return *channel_; }

  void kill(int signal) const {
    if (!status_) {
      ::kill(id_, signal);
    }
  }

  bool has_ended() const {
    siginfo_t info{};
    return status_ || waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           info.si_pid != 0;
  }

  ExitStatus wait() {
    if (!status_) {
      // WNOWAIT keeps the id reserved until the group has been killed.
      siginfo_t info{};
      while (waitid(P_PID, id_, &info, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
      }
      if (own_group_) {
        ::kill(-id_, SIGKILL);
      }
      waitpid(id_, nullptr, 0);
      status_ = info.si_code == CLD_EXITED ? ExitStatus{.code = info.si_status}
                                           : ExitStatus{.signal = info.si_status};
    }
    return *status_;
  }

private:
  /// Runs in the child. It must not allocate: another thread may have held a lock at the fork.
  [[noreturn]] static void execute(char** argv, const ProcessOptions& options, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, options.death_signal);
    if (options.own_group) {
      setpgid(0, 0);
      std::signal(SIGTTOU, SIG_IGN); // Lets a background group print to the terminal.
    }
    for (const auto& [theirs, ours] : options.files) {
      dup2(ours, theirs);
      fcntl(theirs, F_SETFD, 0); // dup2 keeps close-on-exec if the two numbers are equal.
    }
    if (getppid() == parent) { // Otherwise the parent died before prctl took effect.
      execvp(argv[0], argv);
    }
    _exit(ExitStatus::not_started);
  }

  bool own_group_;
  pid_t id_ = -1;
  std::optional<ExitStatus> status_;
  std::optional<Channel> channel_;
};

} // namespace bh
