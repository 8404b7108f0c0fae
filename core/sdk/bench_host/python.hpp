// Finding the user's Python.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

namespace bh::python {

/// `environment` is an interpreter or a virtual environment's folder. If it is empty,
/// BENCH_HOST_PYTHON names one, and failing that it is python3.
inline std::string interpreter_of(std::string environment) {
  if (const char* named = std::getenv("BENCH_HOST_PYTHON"); environment.empty()) {
    environment = named != nullptr && named[0] != '\0' ? named : "python3";
  }
  if (const char* home = std::getenv("HOME"); home != nullptr && environment.starts_with("~/")) {
    environment.replace(0, 1, home);
  }
  std::error_code absent;
  return std::filesystem::is_directory(environment, absent) ? environment + "/bin/python"
                                                            : environment;
}

} // namespace bh::python
