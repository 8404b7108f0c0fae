#include "backends/python/installation.hpp"

#include "common/python/interpreter.hpp"

#include <bench_host/process.hpp>

namespace bh::python {

std::filesystem::path package_root() { return plugin_folder().parent_path() / "python"; }

Installation find_installation(const std::string& environment, const std::string& file) {
  const std::string interpreter = interpreter_of(environment);
  Process process({interpreter, package_root() / "bench_host/kernels/locate.py",
                   std::to_string(getpid()), file},
                  {.socket = ProcessOptions::Socket::argument});
  if (const auto fault = process.channel().receive(); !fault || !fault->empty()) {
    throw Unsupported(interpreter + " " + (fault ? *fault : process.wait().text()) +
                      ". The option \"python\", or BENCH_HOST_PYTHON, names another");
  }
  const auto line = [&] { return process.channel().receive().value_or(""); };
  return {line(), line(), line(), line()};
}

} // namespace bh::python
