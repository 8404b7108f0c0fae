#pragma once

#include <bench_host/error.hpp>
#include <bench_host/process.hpp>

#include <nlohmann/json.hpp>

namespace bh::python {

using Json = nlohmann::json;
using Bytes = std::span<const std::byte>;

/// A framework's Python side, which is installed beside its plugin.
struct Package {
  const char* framework; ///< Its name, for messages.
  const char* server;    ///< The file that has the class Server.
  const char* modules;   ///< Those that the user's Python must have, with spaces between.
};

/// `release` with a hash of the package and of python_framework.
std::string version_of(const Package& package, const std::string& release);

/// A child process in which python_framework passes requests on to a package's Server.
/// A request is a line of JSON, followed by the arrays whose sizes it lists. A reply is a line.
class Python {
public:
  /// `environment` is an interpreter, or a virtual environment's folder. Throws Unsupported unless
  /// it has the package's modules. The process inherits `shared_file`, under the same number.
  Python(const Package& package, const std::string& environment, int shared_file = -1);
  ~Python();

  /// Sends a request and returns the reply. Throws if Python reports an error, or ends.
  Json ask(Json request, const std::vector<Bytes>& arrays = {});

private:
  Process process_;
};

} // namespace bh::python
