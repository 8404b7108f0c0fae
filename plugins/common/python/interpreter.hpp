// Finding the user's Python, and the Python files that are installed beside a plugin.
#pragma once

#include <bench_host/interpreter.hpp>
#include <bench_host/plugin.hpp>

#include <dlfcn.h>

#include <filesystem>

namespace bh::python {

/// The option whose value `interpreter_of` takes.
constexpr bh_option_spec interpreter_option =
    option(BH_OPTION_TEXT, "python", "",
           "An interpreter or a virtual environment; else BENCH_HOST_PYTHON, or python3");

/// The folder of the plugin that calls it.
inline std::filesystem::path plugin_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&plugin_folder), &library);
  return std::filesystem::canonical(library.dli_fname).parent_path();
}

} // namespace bh::python
