#include "report/console.hpp"

#include "report/text.hpp"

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

Console::Console(std::size_t cell_count, const std::string& name, bool quiet)
    : prefix_(name.empty() ? "" : name + ": "), quiet_(quiet),
      terminal_(!quiet && name.empty() && has_terminal()), cell_count_(cell_count) {}

void Console::print_line(const std::string& line) const {
  if (!quiet_) {
    fmt::print(stderr, "{}{}\n", terminal_ ? erase_line : prefix_, printable(line));
  }
}

void Console::begin_cell(std::size_t index, const std::string& id) {
  if (current_ != index) {
    print_line(fmt::format("[{}/{}] {}", index + 1, cell_count_, id));
  }
  current_ = index;
  stage_.clear();
}

void Console::begin_interleaving(std::size_t cells) {
  print_line(fmt::format("timing {} cells, interleaved", cells));
  current_.reset();
  stage_.clear();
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

void Console::clear() const { fmt::print(stderr, "{}", terminal_ ? erase_line : ""); }

void Console::end_cell(std::size_t index, const CellResult& result) {
  begin_cell(index, result.id);
  note(fmt::format("{}: {}", name_of(result.status),
                   result.ok() ? step_time(result.median_ms()) + " per step" : result.reason));
}

} // namespace bh::host
