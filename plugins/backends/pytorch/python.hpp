#pragma once

#include <bench_host/error.hpp>
#include <bench_host/process.hpp>

#include <nlohmann/json.hpp>

namespace bh::pytorch {

using Json = nlohmann::json;
using Bytes = std::span<const std::byte>;

/// A child process that runs the package pytorch_backend, which is installed beside this library.
/// A request is a line of JSON, followed by the arrays whose sizes it lists. A reply is a line.
class Python {
public:
  /// `environment` is an interpreter, or a virtual environment's folder. Throws Unsupported unless
  /// it has torch. The process inherits `shared_file`, under the same number.
  explicit Python(const std::string& environment, int shared_file = -1);
  ~Python();

  /// Sends a request and returns the reply. Throws if Python reports an error, or ends.
  Json ask(Json request, const std::vector<Bytes>& arrays = {});

private:
  Process process_;
};

} // namespace bh::pytorch
