#include "report/table.hpp"

#include "report/conv_layers_text.hpp"
#include "report/profile_text.hpp"
#include "report/text.hpp"
#include "results/json.hpp"
#include "run/observer.hpp"
#include "scenario/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

using Pointer = Json::json_pointer;

struct Column {
  const char* title;
  const char* field;
  std::string (*format)(double);
  bool always = false;            ///< Otherwise shown only if some cell has a value.
  const char* fallback = nullptr; ///< The field to show where a cell lacks the first.
};

std::string times(double x) { return fmt::format("{:.2f}x", x); }
std::string whole(double x) { return fmt::format("{:.0f}", x); }

const std::vector<Column>& measured_columns() {
  static const std::vector<Column> all{
      {"ms/step", "/step_ms/median", rounded, true},
      {"p50", "/latency_ms/p50", rounded},
      {"p95", "/latency_ms/p95", rounded},
      {"p99", "/latency_ms/p99", rounded},
      {"img/s", "/images_per_second", [](double x) { return x < 100 ? rounded(x) : whole(x); }},
      {"speed-up", "/speedup", times},
      {"vs tf32", "/speedup_over_tf32", times},
      {"TFLOP/s", "/tflops", rounded},
      {"MiB", "/peak_memory_bytes", [](double x) { return whole(std::ceil(x / (1 << 20))); }},
      {"error", "/verification/gradient/error", [](double x) { return fmt::format("{:.0e}", x); },
       false, "/verification/output/error"},
      {"loss", "/loss", [](double x) { return fmt::format("{:.3g}", x); }},
      {"acc.", "/test_accuracy", [](double x) { return fmt::format("{:.1f}%", 100 * x); }},
      {"scale", "/loss_scale",
       [](double x) { return x >= 1 ? whole(x) : fmt::format("{:.2g}", x); }},
      {"skips", "/skipped_steps", whole}};
  return all;
}

bool has_number(const Json& cell, const char* field) {
  return cell.contains(Pointer(field)) && cell[Pointer(field)].is_number();
}

/// The field that `column` shows for `cell`, or null.
const char* field_of(const Json& cell, const Column& column) {
  for (const char* field : {column.field, column.fallback}) {
    if (field != nullptr && has_number(cell, field)) {
      return field;
    }
  }
  return nullptr;
}

bool is_synthetic(const Json& cell) { return cell["data"]["name"] == "synthetic"; }

class Table {
public:
  explicit Table(const Json& results) : results_(results), cells_(results["cells"]) {
    for (const Column& column : measured_columns()) {
      if (column.always ||
          any([&](const Json& cell) { return field_of(cell, column) != nullptr; })) {
        columns_.push_back(column);
      }
    }
    for (const auto& [key, first] : cells_[0]["settings"].items()) {
      const auto differs = [&](const Json& cell) {
        return cell["id"].get<std::string>().find(key + "=") != std::string::npos &&
               brief(cell["settings"][key]) != brief(first);
      };
      if (key == "amp" || (key != "precision" && any(differs))) {
        axes_.push_back(key);
      }
    }
  }

  std::string render() const {
    std::vector<Row> rows{axes_};
    for (const Column& column : columns_) {
      rows[0].emplace_back(column.title);
    }
    for (const Json& cell : cells_) {
      rows.push_back(row_of(cell));
    }
    std::string text = printable(title()) + "\n\n" + columns(rows, axes_.size()) + '\n' + phases();
    for (const std::string& note : notes()) {
      text += printable(note) + '\n';
    }
    return text;
  }

private:
  bool any(const auto& holds) const { return std::any_of(cells_.begin(), cells_.end(), holds); }

  std::string phases() const {
    std::vector<Row> rows{axes_};
    Names shown;
    for (const std::string phase : phase_names) {
      if (any([&](const Json& cell) {
            return cell.value(Pointer("/phases/" + phase + "/ms"), 0.0) > 0;
          })) {
        shown.push_back(phase);
        rows[0].push_back(phase + " ms");
      }
    }
    for (const Json& cell : cells_) {
      if (cell["status"] == "ok" && cell.contains("phases")) {
        Row& row = rows.emplace_back(labels_of(cell));
        for (const std::string& phase : shown) {
          const Json& time = cell["phases"][phase];
          row.push_back(
              fmt::format("{} {:5.1f}%", rounded(time["ms"]), 100 * time["share"].get<double>()));
        }
      }
    }
    return rows.size() > 1 ? columns(rows, axes_.size()) + '\n' : "";
  }

  std::string title() const {
    Names parts;
    for (const std::string key : {"model", "backend", "batch"}) {
      if (std::ranges::count(axes_, key) == 0) {
        parts.push_back((key == "batch" ? "batch " : "") + brief(cells_[0][key]));
      }
    }
    for (const Json& cell : cells_) {
      for (const std::string& part : {cell["data"]["name"].get<std::string>() + " data",
                                      cell.value(Pointer("/device/name"), "")}) {
        if (!part.empty() && std::ranges::count(parts, part) == 0) {
          parts.push_back(part);
        }
      }
    }
    return fmt::format("{}: {}", results_["scenario"]["name"].get<std::string>(),
                       fmt::join(parts, ", "));
  }

  Row labels_of(const Json& cell) const {
    Row row;
    for (const std::string& key : axes_) {
      row.push_back(brief(cell["settings"][key]) +
                    (key == "amp" ? " " + brief(cell["precision"]) : ""));
    }
    return row;
  }

  Row row_of(const Json& cell) const {
    Row row = labels_of(cell);
    if (cell["status"] != "ok") {
      row.push_back(cell["status"]);
      return row;
    }
    for (const Column& column : columns_) {
      const char* found = field_of(cell, column);
      if (found == nullptr) {
        row.emplace_back("-");
        continue;
      }
      const std::string_view field = found;
      const bool emulated = cell["emulated"] && (field == "/step_ms/median" || field == "/speedup");
      const bool synthetic = field == "/test_accuracy" && is_synthetic(cell);
      row.push_back((emulated ? "~" : synthetic ? "*" : "") + column.format(cell[Pointer(found)]));
    }
    return row;
  }

  Names notes() const {
    Names lines;
    const auto count = [&](const auto& holds) {
      return std::count_if(cells_.begin(), cells_.end(),
                           [&](const Json& cell) { return cell["status"] == "ok" && holds(cell); });
    };
    std::map<std::string, int> verified;
    for (const Json& cell : cells_) {
      if (cell["status"] == "ok" && cell["verified"] == true) {
        ++verified[cell["verification"]["oracle"]];
      }
    }
    for (const auto& [oracle, cells] : verified) {
      lines.push_back(
          fmt::format("Verified against {}: {} of {} cells.", oracle, cells, cells_.size()));
    }
    if (!verified.empty()) {
      lines.emplace_back(
          "The error is that of the worst gradient or, where there is none, of the output.");
    }
    if (const auto unchecked = count([](const Json& cell) { return cell["verified"] == false; })) {
      lines.push_back(
          fmt::format("NOT verified (verify: false): {} of {} cells.", unchecked, cells_.size()));
    }
    if (count([](const Json& cell) { return cell["emulated"] == true; }) > 0) {
      lines.emplace_back(
          "~ emulated: rounded to the half type, but not computed in it. The time says "
          "nothing about that type.");
    }
    if (count([](const Json& cell) {
          return is_synthetic(cell) && cell.contains("test_accuracy");
        }) > 0) {
      lines.emplace_back(
          "* accuracy on synthetic data, which says nothing about any real data set.");
    }
    for (const Json& cell : cells_) {
      const std::string name = fmt::format("{}", fmt::join(labels_of(cell), ", "));
      if (cell["status"] != "ok") {
        lines.push_back(
            fmt::format("{}: {}: {}", name, brief(cell["status"]), brief(cell["reason"])));
      }
      if (cell["status"] == "ok" && has_number(cell, "/verification/rounding_noise")) {
        const Json& check = cell["verification"];
        lines.push_back(fmt::format("{}: half precision moves this network's gradients by {:.2g} "
                                    "even in the oracle, so {:.2g} was allowed.",
                                    name, check["rounding_noise"].get<double>(),
                                    check["gradient"]["tolerance"].get<double>()));
      }
      for (const Json& warning : cell["warnings"]) {
        lines.push_back(fmt::format("{}: {}", name, brief(warning)));
      }
    }
    lines.insert(lines.end(), results_["notes"].begin(), results_["notes"].end());
    return lines;
  }

  const Json& results_;
  const Json& cells_;
  std::vector<Column> columns_;
  Names axes_;
};

} // namespace

std::string render_table(const Json& results) {
  std::string profiles = render_conv_layers(results["cells"]);
  for (const Json& cell : results["cells"]) {
    profiles += cell.contains("profile") ? render_profile(cell, Detail::summary) + '\n' : "";
  }
  return results["cells"].empty() ? "No cell has run.\n" : profiles + Table(results).render();
}

} // namespace bh::host
