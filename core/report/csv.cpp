#include "report/files.hpp"
#include "report/rates.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

/// A spreadsheet would run text that starts like a formula, unless an apostrophe comes first.
std::string text_field(const std::string& raw) {
  const std::string text = printable(raw);
  const std::size_t first = text.find_first_not_of(' ');
  const bool formula = first != std::string::npos &&
                       std::string_view("=+-@").find(text[first]) != std::string_view::npos;
  return (formula ? "\"'" : "\"") + boost::replace_all_copy(text, "\"", "\"\"") + '"';
}

/// A cell's line, and the titles of its columns.
struct CsvLine {
  /// A figure that is absent or not finite leaves its field empty.
  template <class T> void add(const std::string& title, const T& value) {
    const Value generic = to_value(value);
    titles.push_back(title);
    fields.push_back(generic.quoted           ? text_field(generic.text)
                     : generic.text == "null" ? ""
                                              : generic.text);
  }

  Row titles;
  Row fields;
};

void add_comparison_columns(CsvLine& line, const CellResult& cell) {
  const std::optional<Versus> baseline = cell.against(Reference::baseline);
  const std::optional<Versus> backend = cell.against(Reference::backend);
  line.add("baseline", cell.versus ? std::optional(cell.baseline) : std::nullopt);
  line.add("speedup", cell.speedup);
  line.add("speedup_low", member_of(baseline, &Versus::low));
  line.add("speedup_high", member_of(baseline, &Versus::high));
  line.add("speedup_verdict", member_of(baseline, &Versus::verdict));
  line.add("speedup_paired", member_of(baseline, &Versus::paired));
  line.add("vs_backend_id", member_of(backend, &Versus::id));
  line.add("vs_backend_speedup", member_of(backend, &Versus::speedup));
  line.add("vs_backend_low", member_of(backend, &Versus::low));
  line.add("vs_backend_high", member_of(backend, &Versus::high));
  line.add("vs_backend_verdict", member_of(backend, &Versus::verdict));
  line.add("vs_tf32_speedup", member_of(cell.against(Reference::tf32), &Versus::speedup));
}

/// They follow the columns of release 0.1, which keep their places.
void add_later_columns(CsvLine& line, const Overview& overview, const CellResult& cell) {
  const Value& input = setting_at(cell, "input");
  line.add("input", input.is_list() ? std::optional(brief(input)) : std::nullopt);
  line.add("tokens_per_second", cell.tokens_per_second);
  line.add("floor_ms", step_floor_ms(overview, cell));
  line.add("share_of_peak", share_of_peak(overview, cell));
  line.add("input_wait_ms", cell.input_wait_ms);
  for (const std::string& axis : overview.all_axes().varying()) {
    if (const Value& value = setting_at(cell, axis); std::ranges::count(line.titles, axis) == 0) {
      line.add(axis, value.is_map() || value.is_list() ? to_value(brief(value)) : value);
    }
  }
}

CsvLine csv_line(const Overview& overview, const CellResult& cell) {
  const auto if_any = [](const std::string& text) {
    return text.empty() ? Value() : to_value(text);
  };
  const auto error = [&](auto check) {
    return member_of(member_of(cell.verification, check), &WorstError::error);
  };
  CsvLine line;
  line.add("id", cell.id);
  line.add("run", if_any(cell.run));
  line.add("model", cell.model);
  line.add("backend", cell.backend);
  line.add("amp", cell.amp);
  line.add("precision", cell.precision);
  line.add("batch", cell.batch);
  line.add("task", cell.task);
  line.add("optimizer", cell.optimizer);
  line.add("grad_reset", cell.grad_reset);
  line.add("status", cell.status);
  line.add("reason", cell.reason);
  line.add("verified", cell.verified);
  line.add("emulated", cell.emulated);
  line.add("step_ms_median", member_of(cell.step_ms, &StepTimes::median));
  line.add("step_ms_min", member_of(cell.step_ms, &StepTimes::min));
  line.add("step_ms_max", member_of(cell.step_ms, &StepTimes::max));
  line.add("images_per_second", cell.images_per_second);
  add_comparison_columns(line, cell);
  line.add("tflops", cell.tflops);
  line.add("peak_memory_bytes", cell.peak_memory_bytes);
  line.add("enqueue_ms", cell.enqueue_ms);
  line.add("setup_seconds", cell.setup_seconds);
  line.add("tuning_seconds", cell.tuning_seconds);
  line.add("latency_ms_p50", member_of(cell.latency_ms, &Latencies::p50));
  line.add("latency_ms_p95", member_of(cell.latency_ms, &Latencies::p95));
  line.add("latency_ms_p99", member_of(cell.latency_ms, &Latencies::p99));
  line.add("clock_mhz", member_of(cell.telemetry, &Telemetry::clock_mhz));
  line.add("watts", member_of(cell.telemetry, &Telemetry::watts));
  line.add("joules_per_step", member_of(cell.telemetry, &Telemetry::joules_per_step));
  line.add("gradient_error", error(&VerificationResult::gradient));
  line.add("output_error", error(&VerificationResult::output));
  // Timed runs differ in length, so the losses after their updates cannot be compared.
  line.add("loss", cell.task == "train" && cell.epochs.empty() ? std::nullopt : cell.loss);
  line.add("test_accuracy", cell.test_accuracy);
  line.add("test_accuracy_spread", cell.test_accuracy_spread);
  line.add("train_seconds", cell.train_seconds);
  line.add("seconds_to_target", cell.seconds_to_target);
  line.add("seconds_to_target_spread", cell.seconds_to_target_spread);
  line.add("skipped_steps", cell.skipped_steps);
  line.add("ranks", entry_of(cell.settings, "ranks"));
  line.add("communication_alone_ms", member_of(cell.communication, &Communication::alone_ms));
  line.add("communication_wait_ms",
           cell.phases.contains(Phase::communicate) ? cell.phases.at(Phase::communicate).ms : NAN);
  line.add("data_name", cell.data.name);
  line.add("device_name", if_any(cell.device_name()));
  line.add("warnings",
           fmt::format("{}", fmt::join(to_vector(cell.warnings, &Warning::text), "; ")));
  add_later_columns(line, overview, cell);
  return line;
}

} // namespace

std::string render_csv(const Overview& overview) {
  Row titles = csv_line(overview, {}).titles;
  for (std::string& title : titles) { // An option's name is the user's.
    title = title.find_first_of(",\"\r\n") != std::string::npos ? text_field(title) : title;
  }
  std::string text = fmt::format("{}\r\n", fmt::join(titles, ","));
  for (const CellResult* cell : overview.cells()) {
    text += fmt::format("{}\r\n", fmt::join(csv_line(overview, *cell).fields, ","));
  }
  // Without the mark, Excel takes the file for one in the machine's own code page.
  return (width_of(text) < text.size() ? "\xEF\xBB\xBF" : "") + text;
}

} // namespace bh::host
