// Ctrl-C, SIGTERM and SIGHUP, turned into an exception at the next wait for a worker.
#pragma once

#include <exception>

namespace bh::host {

struct Interrupted : std::exception {
  const char* what() const noexcept override { return "interrupted"; }
};

/// After this call, the first such signal only sets a flag. A second ends the program at once.
void catch_interruptions();
void throw_if_interrupted();
/// Raises the signal that was caught, if any, so that a calling script stops too.
void pass_on_interruption();

} // namespace bh::host
