#include "base/printed_lines.hpp"

#include <bench_host/process.hpp>

namespace bh::host {

Names lines_printed_by(const Names& command) {
  Process process(command, {.socket = ProcessOptions::Socket::stdio, .own_group = true});
  Names lines;
  while (process.channel().has_news(30'000)) {
    const std::optional<std::string> line = process.channel().receive();
    if (!line) {
      return process.wait().ok() ? lines : Names();
    }
    lines.push_back(*line);
  }
  return {};
}

} // namespace bh::host
