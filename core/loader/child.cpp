#include "loader/child.hpp"

#include "input/shipped.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

namespace bh::host {

Child::Child(const std::string& role) : channel_(start(role)) {}

int Child::start(const std::string& role) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a socket for a worker");
  }
  const std::string program = program_path();
  const std::string socket = std::to_string(ends[1]);
  const pid_t parent = getpid();
  process_ = fork();
  if (process_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN); // It may print to the terminal from that background group.
    fcntl(ends[1], F_SETFD, 0);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    if (getppid() == parent) {
      execl(program.c_str(), program.c_str(), "--child", role.c_str(), socket.c_str(), nullptr);
    }
    _exit(127);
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
  if (process_ > 0) {
    kill(-process_, SIGKILL); // Also what a plugin started, unless there is no group yet.
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }
}

bool Child::has_ended() const {
  siginfo_t ending{};
  return waitid(P_PID, process_, &ending, WEXITED | WNOHANG | WNOWAIT) != 0 || ending.si_pid != 0;
}

std::string Child::wait() {
  int status = 0;
  while (waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = -1;
  if (WIFSIGNALED(status)) {
    return WTERMSIG(status) == SIGKILL ? "was killed, perhaps for lack of memory"
                                       : fmt::format("crashed ({})", strsignal(WTERMSIG(status)));
  }
  return WEXITSTATUS(status) != 0 ? fmt::format("exited with code {}", WEXITSTATUS(status)) : "";
}

} // namespace bh::host
