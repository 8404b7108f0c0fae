#include "report/tables.hpp"

#include "report/breakdown.hpp"

#include <fmt/format.h>

#include <set>

namespace bh::host {
namespace {

struct Column {
  std::string title;
  std::function<Entry(const CellResult&)>
      entry; ///< Without text where the cell has no such figure.
};

using Format = std::function<std::string(double)>;

std::string whole(double x) { return fmt::format("{:.0f}", x); }
std::string tenths(double x) { return fmt::format("{:.1f}", x); }
std::string percent(double x) { return fmt::format("{:.1f}%", 100 * x); }

Entry number_entry(std::optional<double> x, const Format& format,
                   std::optional<double> spread = {}) {
  return std::isnan(or_nan(x))
             ? Entry{}
             : Entry{format(*x) + (spread >= 0 ? " ±" + format(*spread) : ""), *x};
}

Column number(std::string title, const Figure& figure, const Format& format = rounded,
              const Figure& spread = {}) {
  return {std::move(title), [=](const CellResult& cell) {
            return number_entry(figure(cell), format, spread ? spread(cell) : std::nullopt);
          }};
}

/// Puts `mark` before the entries of the cells for which `applies` holds.
Column marked(Column column, const char* mark, bool (CellResult::*applies)() const) {
  column.entry = [=, plain = column.entry](const CellResult& cell) {
    Entry entry = plain(cell);
    entry.text.insert(0, !entry.text.empty() && (cell.*applies)() ? mark : "");
    return entry;
  };
  return column;
}

Tone tone_of(Verdict verdict) {
  return verdict == Verdict::faster   ? Tone::good
         : verdict == Verdict::slower ? Tone::bad
                                      : Tone::faint;
}

/// The ratio and its verdict in one.
Entry versus_entry(const CellResult& cell, Reference kind) {
  const std::optional<Versus> versus = cell.against(kind);
  if (!versus) {
    return {};
  }
  const std::string verdict =
      versus->verdict == Verdict::inconclusive ? "unclear" : name_of(versus->verdict);
  return {times(versus->speedup) + (versus->verdict == Verdict::none ? "" : " " + verdict),
          versus->speedup, tone_of(versus->verdict)};
}

/// Leaves out the columns that no cell fills.
Table table_of(const Overview& overview, std::vector<Column> columns, bool with_failures = false) {
  std::erase_if(columns, [&](const Column& column) {
    return !(with_failures && column.title == "ms/step") &&
           std::ranges::all_of(overview.cells(), [&](const CellResult* cell) {
             return !cell->ok() || column.entry(*cell).text.empty();
           });
  });
  if (columns.empty()) {
    return {};
  }
  Table table{overview.axes(), overview.axes().size()};
  std::ranges::transform(columns, std::back_inserter(table.titles), &Column::title);
  for (const CellGroup& group : overview.groups()) {
    for (const CellResult* cell : group.cells) {
      if (cell->ok()) {
        Line figures;
        std::ranges::transform(columns, std::back_inserter(figures), [&](const Column& column) {
          const Entry entry = column.entry(*cell);
          return entry.text.empty() ? Entry{"-", NAN, Tone::faint} : entry;
        });
        table.add(group.title, overview.labels(*cell), figures);
      } else if (with_failures) {
        table.add(group.title, overview.labels(*cell), {{status_text(*cell), NAN, Tone::bad}});
      }
    }
  }
  return table;
}

/// A column for the comparison `kind`, unless that only repeats the baseline's.
void add_versus(std::vector<Column>& columns, const Overview& overview, Reference kind,
                std::string CellResult::* name) {
  std::set<std::string> names;
  bool adds = false;
  for (const CellResult* cell : overview.cells()) {
    if (const CellResult* reference = overview.reference_of(*cell, kind)) {
      names.insert(reference->*name);
      adds |=
          reference != overview.reference_of(*cell, Reference::baseline) || kind == Reference::tf32;
    }
  }
  if (adds) {
    columns.push_back({"vs " + (names.size() == 1 ? shortened(*names.begin(), 16)
                                                  : std::string("first ") + name_of(kind)),
                       [=](const CellResult& cell) { return versus_entry(cell, kind); }});
  }
}

} // namespace

std::string times(double ratio) {
  return ratio < 0.1 ? fmt::format("{:.2g}x", ratio)
                     : fmt::format("{:.{}f}x", ratio, ratio < 100 ? 2 : 0);
}

std::string interval_text(double low, double high) {
  const int digits = low < 0.1 ? 4 : high < 2 ? 3 : high < 100 ? 2 : 0;
  return low > 0 && high < 1e6 ? fmt::format("{:.{}f} to {:.{}f}", low, digits, high, digits) : "";
}

std::string status_text(const CellResult& cell) {
  std::string status = name_of(cell.status);
  std::ranges::replace(status, '_', ' ');
  return status;
}

std::string baseline_verdict(const CellResult& cell) {
  const std::optional<Versus> versus = cell.against(Reference::baseline);
  return !versus                            ? (cell.speedup ? "baseline" : "")
         : versus->verdict == Verdict::none ? "no verdict"
                                            : name_of(versus->verdict);
}

Table speed_table(const Overview& overview) {
  std::vector<Column> columns{
      marked(number("ms/step", &CellResult::median_ms), "~", &CellResult::is_emulated)};
  if (overview.cells().size() > overview.groups().size()) {
    const auto interval = [](const CellResult& cell) {
      const Versus versus = cell.against(Reference::baseline).value_or(Versus());
      return Entry{interval_text(versus.low, versus.high), versus.low};
    };
    const auto verdict = [](const CellResult& cell) {
      const Versus versus = cell.against(Reference::baseline).value_or(Versus());
      return Entry{baseline_verdict(cell), or_nan(cell.speedup), tone_of(versus.verdict)};
    };
    columns.insert(columns.end(), {marked(number("speed-up", &CellResult::speedup, times), "~",
                                          &CellResult::is_emulated),
                                   {"95% interval", interval},
                                   {"verdict", verdict}});
  }
  add_versus(columns, overview, Reference::backend, &CellResult::backend);
  add_versus(columns, overview, Reference::tf32, &CellResult::precision);
  add_versus(columns, overview, Reference::run, &CellResult::run);
  columns.push_back(number("p50", figure_in(&CellResult::latency_ms, &Latencies::p50)));
  columns.push_back(number("p95", figure_in(&CellResult::latency_ms, &Latencies::p95)));
  columns.push_back(number("p99", figure_in(&CellResult::latency_ms, &Latencies::p99)));
  return table_of(overview, columns, true);
}

Table cost_table(const Overview& overview) {
  const auto error = [](const CellResult& cell) {
    const VerificationResult checks = cell.verification.value_or(VerificationResult());
    return checks.error.value_or(std::fmax(checks.gradient.value_or(WorstError()).error,
                                           checks.output.value_or(WorstError()).error));
  };
  const auto enqueue = [](const CellResult& cell) {
    return cell.on_cpu() ? std::nullopt : cell.enqueue_ms;
  };
  const auto amount = [](double x) { return x < 100 ? rounded(x) : whole(x); };
  return table_of(
      overview,
      {number("img/s", &CellResult::images_per_second, amount),
       number("TFLOP/s", &CellResult::tflops),
       number("averaging ms", figure_in(&CellResult::communication, &Communication::alone_ms)),
       number("MiB", &CellResult::peak_memory_bytes,
              [=](double x) { return amount(x / (1 << 20)); }),
       number("error", error, [](double x) { return fmt::format("{:.0e}", x); }),
       number("J/step", figure_in(&CellResult::telemetry, &Telemetry::joules_per_step)),
       number("W", figure_in(&CellResult::telemetry, &Telemetry::watts), whole),
       number("MHz", figure_in(&CellResult::telemetry, &Telemetry::clock_mhz), whole),
       number("host ms", enqueue), number("set-up s", &CellResult::setup_seconds, tenths),
       number("tuning s", &CellResult::tuning_seconds, tenths)});
}

Table training_table(const Overview& overview) {
  const auto seconds = [](double x) { return fmt::format("{:.{}f}", x, x < 10 ? 2 : 1); };
  const auto to_target = [=](const CellResult& cell) {
    const auto reached = std::ranges::count_if(cell.seeds, &std::optional<double>::has_value,
                                               &SeedResult::seconds_to_target);
    if (cell.settings.find("target_accuracy") == nullptr || reached == std::ssize(cell.seeds)) {
      return number_entry(cell.seconds_to_target, seconds, cell.seconds_to_target_spread);
    }
    return Entry{reached == 0 ? "not reached"
                              : fmt::format("{} of {} seeds", reached, cell.seeds.size()),
                 NAN, Tone::bad};
  };
  // Timed runs differ in length, so their losses cannot be compared, and skips need a step count.
  const auto loss = [](const CellResult& cell) {
    return cell.epochs.empty() ? std::nullopt : cell.loss;
  };
  const auto skips = [](const CellResult& cell) {
    Entry entry = number_entry(cell.skipped_steps, whole);
    const double steps =
        static_cast<double>(cell.step_ms->steps) + static_cast<double>(cell.step_ms->warmup_steps);
    if (cell.epochs.empty() && entry.order > 0 && steps > 0) {
      entry.text += " of " + whole(steps);
    }
    return entry;
  };
  if (std::ranges::none_of(overview.cells(), [](const CellResult* cell) {
        return !cell->epochs.empty() || cell->skipped_steps > 0U;
      })) {
    return {};
  }
  return table_of(
      overview,
      {number("loss", loss, [](double x) { return fmt::format("{:.3g}", x); }),
       marked(number("accuracy", &CellResult::test_accuracy, percent,
                     &CellResult::test_accuracy_spread),
              "*", &CellResult::is_synthetic),
       number("training s", &CellResult::train_seconds, seconds, &CellResult::train_seconds_spread),
       {"s to target", to_target},
       number("scale", &CellResult::loss_scale,
              [](double x) { return x >= 1 ? whole(x) : fmt::format("{:.2g}", x); }),
       {"skips", skips}});
}

Table phase_table(const Overview& overview) {
  std::vector<Column> columns;
  for (std::size_t i = 0; i < phase_names.size(); ++i) {
    const auto entry = [=](const CellResult& cell) {
      const double share = phase_share(cell, static_cast<Phase>(i));
      const double ms = share * cell.median_ms();
      return Entry{ms > 0 ? fmt::format("{} {:3.0f}%", rounded(ms), 100 * share) : "", ms};
    };
    columns.push_back({phase_names.at(i) + std::string(" ms"), entry});
  }
  return table_of(overview, columns);
}

Table backend_table(const Overview& overview) {
  Table table{{"ms per step"}, 1, {{""}}};
  std::map<std::string, std::size_t> places;
  std::vector<Line>& lines = table.sections[0].lines;
  for (const CellResult* cell : overview.cells()) {
    const std::size_t column = 1 + overview.series_of(*cell);
    table.titles.resize(std::max(table.titles.size(), column + 1));
    table.titles[column] = cell->backend;
  }
  if (table.titles.size() < 3 || std::ranges::count(overview.axes(), "backend") == 0) {
    return {};
  }
  for (const CellGroup& group : overview.groups()) {
    for (const CellResult* cell : group.cells) {
      const std::string setting = overview.name_of(*cell, "backend");
      const std::string name =
          group.title + (group.title.empty() || setting.empty() ? "" : ", ") + setting;
      const std::size_t place = places.try_emplace(name, places.size()).first->second;
      lines.resize(places.size(), Line(table.titles.size(), {"-", NAN, Tone::faint}));
      lines[place][0] = {name.empty() ? cell->model : name};
      const double ms = cell->median_ms();
      const Entry versus = versus_entry(*cell, Reference::backend);
      const std::string time = (cell->is_emulated() ? "~" : "") + rounded(ms);
      lines[place][1 + overview.series_of(*cell)] =
          !cell->ok()           ? Entry{status_text(*cell), NAN, Tone::bad}
          : versus.text.empty() ? Entry{time, ms}
                                : Entry{time + " (" + versus.text + ")", ms,
                                        versus.tone == Tone::faint ? Tone::plain : versus.tone};
    }
  }
  return table;
}

} // namespace bh::host
