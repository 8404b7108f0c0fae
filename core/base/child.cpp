#include "base/child.hpp"

#include "base/shipped.hpp"

#include <fmt/format.h>

#include <thread>

namespace bh::host {
namespace {

Names child_command(Names launcher, const std::string& preload, const Names& words) {
  if (!preload.empty()) {
    const char* earlier = std::getenv("LD_PRELOAD");
    launcher.insert(
        launcher.end(),
        {"env", fmt::format("LD_PRELOAD={}:{}", earlier != nullptr ? earlier : "", preload)});
  }
  launcher.insert(launcher.end(), {program_path(), "--child"});
  launcher.insert(launcher.end(), words.begin(), words.end());
  return launcher;
}

} // namespace

Child::Child(const std::string& role, const std::string& preload)
    : Process(child_command({}, preload, {role}), {.socket = ProcessOptions::Socket::argument,
                                                   .files = {{STDOUT_FILENO, STDERR_FILENO}},
                                                   .own_group = true}) {}

Child::Child(Names launcher, const std::string& collective, const std::string& preload)
    : Process(
          child_command(std::move(launcher), preload, {"rank", collective}),
          {.socket = ProcessOptions::Socket::stdio, .own_group = true, .death_signal = SIGTERM}),
      is_launcher_(true) {}

Child::~Child() {
  if (is_launcher_) { // Only the launcher can end the ranks on other machines, so give it time.
    kill(SIGTERM);
    for (int waited_ms = 0; waited_ms < 10'000 && !has_ended(); waited_ms += 10) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}

std::optional<std::string> Child::receive(int seconds) {
  if (!channel().has_news(1000 * seconds)) {
    timed_out_after_ = seconds;
    kill(SIGKILL);
    return std::nullopt;
  }
  return channel().receive();
}

std::string Child::wait() {
  ExitStatus status = Process::wait();
  if (is_launcher_ && status.code > 128 && status.code < 160) { // 128 + a rank's signal.
    status = {.signal = status.code - 128};
  }
  if (timed_out_after_ > 0) {
    return fmt::format("gave no answer for {} s", timed_out_after_);
  }
  return status.ok() ? "" : status.text();
}

} // namespace bh::host
