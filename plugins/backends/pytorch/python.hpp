#pragma once

#include <bench_host/channel.hpp>
#include <bench_host/error.hpp>

#include <nlohmann/json.hpp>

namespace bh::pytorch {

using Json = nlohmann::json;
using Bytes = std::span<const std::byte>;

/// The package pytorch_backend, which lies beside this library, in a process that dies with ours.
/// An order is a line of JSON, followed by the arrays whose sizes it lists. An answer is a line.
class Python {
public:
  /// `environment` is an interpreter, or a virtual environment's folder. Throws Unsupported unless
  /// it has torch. The process inherits `shared_file`, under the same number.
  explicit Python(const std::string& environment, int shared_file = -1);
  Python(const Python&) = delete;
  Python& operator=(const Python&) = delete;
  ~Python();

  /// Throws what the other side reports.
  Json ask(Json order, const std::vector<Bytes>& arrays = {});

private:
  int start(const std::string& interpreter, int shared_file);
  /// Waits, and says how it ended.
  std::string ending();

  pid_t process_ = -1;
  Channel channel_;
};

} // namespace bh::pytorch
