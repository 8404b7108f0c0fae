#include "base/interruption.hpp"

#include <csignal>
#include <cstdio>

namespace bh::host {
namespace {

volatile std::sig_atomic_t noted_signal = 0;

} // namespace

void catch_interruptions() {
  struct sigaction action{};
  action.sa_handler = [](int signal) { noted_signal = signal; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // nohup, and a shell that starts a job in the background, ask for some to be ignored.
    if (struct sigaction old{};
        sigaction(signal, nullptr, &old) == 0 && old.sa_handler != SIG_IGN) {
      sigaction(signal, &action, nullptr);
    }
  }
}

void throw_if_interrupted() {
  if (noted_signal != 0) {
    throw Interrupted();
  }
}

void pass_on_interruption() {
  if (noted_signal != 0) {
    std::fflush(nullptr);
    std::raise(noted_signal);
  }
}

} // namespace bh::host
