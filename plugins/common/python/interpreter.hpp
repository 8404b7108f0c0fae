// Finding the user's Python, and the Python files that are installed beside a plugin.
#pragma once

#include <bench_host/plugin.hpp>

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <string>

namespace bh::python {

/// The option whose value `interpreter_of` takes.
constexpr bh_option_spec interpreter_option =
    option(BH_OPTION_TEXT, "python", "",
           "An interpreter or a virtual environment; else BENCH_HOST_PYTHON, or python3");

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

/// The folder of the plugin that calls it.
inline std::filesystem::path plugin_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&plugin_folder), &library);
  return std::filesystem::canonical(library.dli_fname).parent_path();
}

} // namespace bh::python
