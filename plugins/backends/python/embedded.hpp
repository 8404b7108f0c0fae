#pragma once

#include <bench_host/abi.h>

#include <nlohmann/json.hpp>

#include <string>

namespace bh::python {

/// The user's Python inside this process, running bench_host.kernels.serving. Only there can a
/// kernel use the host's memory and stream. Both calls throw what Python reports.
class Embedded {
public:
  /// Starts it on first use, and never ends it: NumPy and torch cannot be loaded twice.
  static const Embedded& start(const std::string& environment);

  /// Calls action(file, **arguments).
  nlohmann::json ask(const char* action, const std::string& file, nlohmann::json arguments) const;
  /// Runs a plan that "make_plan" has numbered.
  void run(std::int32_t plan, const bh_run& run) const;

private:
  explicit Embedded(const std::string& environment);

  template <class Function> Function* symbol(const char* name) const;
  template <class... Args>
  std::string call(const char* function, const char* format, Args... args) const;

  void* library_ = nullptr;
  void* module_ = nullptr;
  // From Python's stable ABI, so that one build serves every version.
  int (*lock_)() = nullptr;
  void (*unlock_)(int) = nullptr;
  void* (*call_method_)(void*, const char*, const char*, ...) = nullptr;
  const char* (*bytes_of_)(void*) = nullptr;
  void (*release_)(void*) = nullptr;
  void (*print_error_)() = nullptr;
};

} // namespace bh::python
