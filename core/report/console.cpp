#include "report/console.hpp"

#include "report/text.hpp"
#include "results/json.hpp"

#include <fmt/format.h>
#include <unistd.h>

namespace bh::host {
namespace {

constexpr const char* erase_line = "\r\x1b[K";
constexpr int bar_width = 30;

bool has_terminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

} // namespace

Console::Console() : terminal_(has_terminal()) {}

void Console::print_line(const std::string& line) const {
  fmt::print(stderr, "{}{}\n", terminal_ ? erase_line : "", printable(line));
}

void Console::begin_cell(std::size_t index, std::size_t count, const std::string& id) {
  print_line(fmt::format("[{}/{}] {}", index + 1, count, id));
  stage_.clear();
  cell_start_ = std::chrono::steady_clock::now();
}

void Console::update(const std::string& stage, double done, double total) {
  if (terminal_ && total > 0) {
    const double share = std::clamp(done / total, 0.0, 1.0);
    fmt::print(stderr, "{}  {:<22}[{:<{}}] {:3.0f}%", erase_line, stage,
               std::string(static_cast<std::size_t>(share * bar_width), '#'), bar_width,
               100 * share);
  } else if (terminal_) {
    fmt::print(stderr, "{}  {}...", erase_line, stage);
  } else if (stage != stage_) {
    print_line("  " + stage);
  }
  stage_ = stage;
}

void Console::note(const std::string& text) { print_line("  " + text); }

void Console::end_cell(const Json& record) {
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - cell_start_;
  const std::string status = record["status"];
  note(status == "ok" ? fmt::format("ok: {:.3f} ms per step ({:.0f} s in all)",
                                    record["step_ms"]["median"].get<double>(), spent.count())
                      : status + ": " + record["reason"].get<std::string>());
}

} // namespace bh::host
