#include "base/json.hpp"
#include "report/exports.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

/// Titles, with the places of their values.
std::vector<std::pair<std::string, std::string>> csv_columns() {
  std::vector<std::pair<std::string, std::string>> all;
  const auto add = [&](const Row& keys, const std::string& prefix = "",
                       const std::string& place = "") {
    for (const std::string& key : keys) {
      all.emplace_back(prefix + key, fmt::format("{}/{}", place, key));
    }
  };
  add({"id", "run", "model", "backend", "amp", "precision", "batch", "task", "optimizer",
       "grad_reset", "status", "reason", "verified", "emulated"});
  add({"median", "min", "max"}, "step_ms_", "/step_ms");
  add({"images_per_second", "baseline", "speedup"});
  add({"low", "high", "verdict", "paired"}, "speedup_", "/versus/baseline");
  add({"id", "speedup", "low", "high", "verdict"}, "vs_backend_", "/versus/backend");
  add({"speedup"}, "vs_tf32_", "/versus/tf32");
  add({"tflops", "peak_memory_bytes", "enqueue_ms", "setup_seconds", "tuning_seconds"});
  add({"p50", "p95", "p99"}, "latency_ms_", "/latency_ms");
  add({"clock_mhz", "watts", "joules_per_step"}, "", "/telemetry");
  add({"error"}, "gradient_", "/verification/gradient");
  add({"error"}, "output_", "/verification/output");
  add({"loss", "test_accuracy", "test_accuracy_spread", "train_seconds", "seconds_to_target",
       "seconds_to_target_spread", "skipped_steps"});
  add({"ranks"}, "", "/settings");
  add({"alone_ms"}, "communication_", "/communication");
  add({"ms"}, "communication_wait_", "/phases/communicate");
  add({"name"}, "data_", "/data");
  add({"name"}, "device_", "/device");
  return all;
}

/// Timed runs differ in length, so the losses after their updates cannot be compared.
Json value_in(const Json& cell, const std::string& place) {
  return place == "/loss" && cell["task"] == "train" && !cell.contains("epochs")
             ? Json()
             : cell.value(Json::json_pointer(place), Json());
}

/// A spreadsheet would run text that starts like a formula, unless an apostrophe comes first.
std::string text_field(const std::string& raw) {
  const std::string text = printable(raw);
  const std::size_t first = text.find_first_not_of(' ');
  const bool formula = first != std::string::npos &&
                       std::string_view("=+-@").find(text[first]) != std::string_view::npos;
  std::string field = formula ? "\"'" : "\"";
  for (const char c : text) {
    field.append(c == '"' ? 2 : 1, c);
  }
  return field + '"';
}

} // namespace

std::string render_csv(const Overview& overview) {
  const auto all = csv_columns();
  std::string text;
  for (const auto& [title, place] : all) {
    text += title + ',';
  }
  text += "warnings\r\n";
  for (const Json* cell : overview.cells()) {
    for (const auto& [title, place] : all) {
      const Json value = value_in(*cell, place);
      const bool literal = value.is_boolean() || std::isfinite(number_at(value, ""));
      text += (value.is_string() ? text_field(value) : literal ? value.dump() : "") + ',';
    }
    Row warnings;
    for (const Json& warning : (*cell)["warnings"]) {
      warnings.push_back(warning["text"]);
    }
    text += text_field(fmt::format("{}", fmt::join(warnings, "; "))) + "\r\n";
  }
  // Without the mark, Excel takes the file for one in the machine's own code page.
  return (width_of(text) < text.size() ? "\xEF\xBB\xBF" : "") + text;
}

} // namespace bh::host
