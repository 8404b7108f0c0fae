#pragma once

#include <filesystem>
#include <string>

namespace bh::python {

/// What it takes to load a user's Python into a worker.
struct Installation {
  std::string executable;
  std::string library; ///< Its shared libpython.
  std::string preload; ///< Newer copies of libraries that the host links, with colons between.
  std::string imports_checksum; ///< Of the modules that `file` imports from its own folder.
};

/// Asks the interpreter that the option "python" leads to. Throws Unsupported if it cannot serve.
Installation find_installation(const std::string& environment, const std::string& file = "");

/// The folder that holds the package bench_host of this very host.
std::filesystem::path package_root();

} // namespace bh::python
