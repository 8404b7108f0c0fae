#include "base/child.hpp"

#include "base/shipped.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

namespace bh::host {
namespace {

constexpr int cannot_start = 127;

} // namespace

Child::Child(const std::string& role) : channel_(start({program_path(), "--child", role})) {}

Child::Child(const Names& launcher, const std::string& collective)
    : launches_(true), channel_([&] {
        Names words = launcher;
        words.insert(words.end(), {program_path(), "--child", "rank", collective});
        return start(words);
      }()) {}

int Child::start(Names words) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a socket for a worker");
  }
  if (!launches_) {
    words.push_back(std::to_string(ends[1]));
  }
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  const pid_t parent = getpid();
  process_ = fork();
  if (process_ == 0) {
    prctl(PR_SET_PDEATHSIG, launches_ ? SIGTERM : SIGKILL);
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN); // It may print to the terminal from that background group.
    if (launches_) {
      dup2(ends[1], STDIN_FILENO);
      dup2(ends[1], STDOUT_FILENO);
    } else {
      fcntl(ends[1], F_SETFD, 0);
      dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    if (getppid() == parent) {
      execvp(arguments[0], arguments.data());
    }
    _exit(cannot_start);
  }
  const int error = errno;
  close(ends[1]);
  if (process_ < 0) {
    close(ends[0]);
    throw std::system_error(error, std::generic_category(), "cannot start a worker");
  }
  return ends[0];
}

Child::~Child() {
  if (process_ <= 0) {
    return;
  }
  if (launches_) {
    // Only the launcher can end the ranks on other machines.
    kill(process_, SIGTERM);
    for (int waited_ms = 0; waited_ms < 10'000 && !has_ended(); waited_ms += 10) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
  kill(process_, SIGKILL);
  wait();
}

std::optional<std::string> Child::receive(int seconds) {
  if (!channel_.has_news(1000 * seconds)) {
    hung_for_ = seconds;
    kill(process_, SIGKILL);
    return std::nullopt;
  }
  return channel_.receive();
}

bool Child::has_ended() const {
  siginfo_t ending{};
  return waitid(P_PID, process_, &ending, WEXITED | WNOHANG | WNOWAIT) != 0 || ending.si_pid != 0;
}

std::string Child::wait() {
  siginfo_t ending{};
  while (waitid(P_PID, process_, &ending, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
  }
  kill(-process_, SIGKILL); // What a plugin started.
  waitpid(std::exchange(process_, -1), nullptr, 0);

  // A launcher passes on a rank's signal as a shell does.
  const int code = ending.si_code == CLD_EXITED ? ending.si_status : 0;
  const int signal = ending.si_code != CLD_EXITED            ? ending.si_status
                     : launches_ && code > 128 && code < 160 ? code - 128
                                                             : 0;
  return hung_for_ > 0          ? fmt::format("gave no answer for {} s", hung_for_)
         : signal == SIGKILL    ? "was killed, perhaps for lack of memory"
         : signal != 0          ? fmt::format("crashed ({})", strsignal(signal))
         : code == cannot_start ? "could not be started"
         : code != 0            ? fmt::format("exited with code {}", code)
                                : "";
}

} // namespace bh::host
