// Ctrl-C, SIGTERM and a hang-up, turned into an exception at the next wait for a worker.
#pragma once

#include <exception>

namespace bh::host {

struct Interrupted : std::exception {
  const char* what() const noexcept override { return "interrupted"; }
};

/// From now on the first such signal is only noted. A second one ends the program at once.
void catch_interruptions();
void throw_if_interrupted();
/// Ends the program by the signal that was noted, if any, so that a calling script stops too.
void pass_on_interruption();

} // namespace bh::host
