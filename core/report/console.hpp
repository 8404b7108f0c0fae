#pragma once

#include "results/json_fwd.hpp"
#include "run/progress.hpp"

#include <chrono>

namespace bh::host {

/// Progress on standard error: a bar on a terminal, and a line for each stage elsewhere.
class Console : public Progress {
public:
  Console();

  void begin_cell(std::size_t index, std::size_t count, const std::string& id);
  void update(const std::string& stage, double done, double total) override;
  void note(const std::string& text) override;
  void end_cell(const Json& record);

private:
  void print_line(const std::string& line) const;

  bool terminal_;
  std::string stage_;
  std::chrono::steady_clock::time_point cell_start_;
};

} // namespace bh::host
