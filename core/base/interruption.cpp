#include "base/interruption.hpp"

#include <csignal>
#include <cstdio>
#include <initializer_list>

namespace bh::host {
namespace {

volatile std::sig_atomic_t caught_signal = 0;

} // namespace

void catch_interruptions() {
  struct sigaction action{};
  action.sa_handler = [](int signal) { caught_signal = signal; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // A signal that is ignored stays so, as under nohup or in a background job.
    if (struct sigaction old{};
        sigaction(signal, nullptr, &old) == 0 && old.sa_handler != SIG_IGN) {
      sigaction(signal, &action, nullptr);
    }
  }
}

void throw_if_interrupted() {
  if (caught_signal != 0) {
    throw Interrupted();
  }
}

void pass_on_interruption() {
  if (caught_signal != 0) {
    std::fflush(nullptr);
    std::raise(caught_signal);
  }
}

} // namespace bh::host
