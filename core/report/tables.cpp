#include "report/tables.hpp"

#include "base/json.hpp"
#include "report/breakdown.hpp"
#include "step/observer.hpp"

#include <fmt/format.h>

#include <set>

namespace bh::host {
namespace {

struct Column {
  std::string title;
  std::function<Entry(const Json&)> entry; ///< Without text where the cell has no such figure.
};

using Format = std::function<std::string(double)>;

std::string whole(double x) { return fmt::format("{:.0f}", x); }
std::string tenths(double x) { return fmt::format("{:.1f}", x); }
std::string percent(double x) { return fmt::format("{:.1f}%", 100 * x); }

Column number(std::string title, const std::string& pointer, const Format& format = rounded) {
  return {std::move(title), [=](const Json& cell) {
            const double x = number_at(cell, pointer);
            const double spread = number_at(cell, pointer + "_spread");
            return Entry{
                std::isnan(x) ? "" : format(x) + (spread >= 0 ? " ±" + format(spread) : ""), x};
          }};
}

/// Puts `mark` before the entries of the cells for which `applies` holds.
Column marked(Column column, const char* mark, bool (*applies)(const Json&)) {
  column.entry = [=, plain = column.entry](const Json& cell) {
    Entry entry = plain(cell);
    entry.text.insert(0, !entry.text.empty() && applies(cell) ? mark : "");
    return entry;
  };
  return column;
}

bool is_emulated(const Json& cell) { return cell.value("emulated", false); }
bool is_synthetic(const Json& cell) { return text_at(cell, "/data/name") == "synthetic"; }

Entry verdict_entry(const Json& cell, const std::string& kind) {
  const std::string verdict = text_at(cell, "/versus/" + kind + "/verdict");
  return {verdict == "none" ? "no verdict" : verdict,
          number_at(cell, "/versus/" + kind + "/speedup"),
          verdict == "faster"   ? Tone::good
          : verdict == "slower" ? Tone::bad
                                : Tone::faint};
}

/// The ratio and its verdict in one.
Entry versus_entry(const Json& cell, const std::string& kind) {
  Entry entry = verdict_entry(cell, kind);
  if (!entry.text.empty()) {
    entry.text = times(entry.order) + (entry.text == "no verdict"     ? ""
                                       : entry.text == "inconclusive" ? " unclear"
                                                                      : " " + entry.text);
  }
  return entry;
}

/// Leaves out the columns that no cell fills.
Table table_of(const Overview& overview, std::vector<Column> columns, bool with_failures = false) {
  std::erase_if(columns, [&](const Column& column) {
    return !(with_failures && column.title == "ms/step") &&
           std::ranges::all_of(overview.cells(), [&](const Json* cell) {
             return (*cell)["status"] != "ok" || column.entry(*cell).text.empty();
           });
  });
  if (columns.empty()) {
    return {};
  }
  Table table{overview.axes(), overview.axes().size()};
  std::ranges::transform(columns, std::back_inserter(table.titles), &Column::title);
  for (const CellGroup& group : overview.groups()) {
    for (const Json* cell : group.cells) {
      if ((*cell)["status"] == "ok") {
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
void add_versus(std::vector<Column>& columns, const Overview& overview, const std::string& kind,
                const std::string& field) {
  std::set<std::string> names;
  bool adds = false;
  for (const Json* cell : overview.cells()) {
    if (const Json* reference = overview.reference_of(*cell, kind)) {
      names.insert(text_at(*reference, field));
      adds |= reference != overview.reference_of(*cell, "baseline") || kind == "tf32";
    }
  }
  if (adds) {
    columns.push_back(
        {"vs " + (names.size() == 1 ? shortened(*names.begin(), 16) : "first " + kind),
         [=](const Json& cell) { return versus_entry(cell, kind); }});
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

std::string status_text(const Json& cell) {
  std::string status = cell["status"];
  std::ranges::replace(status, '_', ' ');
  return status;
}

Table speed_table(const Overview& overview) {
  std::vector<Column> columns{marked(number("ms/step", "/step_ms/median"), "~", is_emulated)};
  if (overview.cells().size() > overview.groups().size()) {
    const auto interval = [](const Json& cell) {
      const double low = number_at(cell, "/versus/baseline/low");
      return Entry{interval_text(low, number_at(cell, "/versus/baseline/high")), low};
    };
    const auto verdict = [](const Json& cell) {
      return cell.contains("speedup") && text_at(cell, "/versus/baseline/id").empty()
                 ? Entry{"baseline", 1, Tone::faint}
                 : verdict_entry(cell, "baseline");
    };
    columns.insert(columns.end(), {marked(number("speed-up", "/speedup", times), "~", is_emulated),
                                   {"95% interval", interval},
                                   {"verdict", verdict}});
  }
  add_versus(columns, overview, "backend", "/backend");
  add_versus(columns, overview, "tf32", "/precision");
  add_versus(columns, overview, "run", "/run");
  for (const std::string rank : {"p50", "p95", "p99"}) {
    columns.push_back(number(rank, "/latency_ms/" + rank));
  }
  return table_of(overview, columns, true);
}

Table cost_table(const Overview& overview) {
  const auto error = [](const Json& cell) {
    const double x = cell.contains("/verification/error"_json_pointer)
                         ? number_at(cell, "/verification/error")
                         : std::fmax(number_at(cell, "/verification/gradient/error"),
                                     number_at(cell, "/verification/output/error"));
    return Entry{std::isnan(x) ? "" : fmt::format("{:.0e}", x), x};
  };
  const auto enqueue = [](const Json& cell) {
    return text_at(cell, "/device/threads").empty() ? number("", "/enqueue_ms").entry(cell)
                                                    : Entry{};
  };
  return table_of(overview, {number("img/s", "/images_per_second",
                                    [](double x) { return x < 100 ? rounded(x) : whole(x); }),
                             number("TFLOP/s", "/tflops"),
                             number("averaging ms", "/communication/alone_ms"),
                             number("MiB", "/peak_memory_bytes",
                                    [](double x) {
                                      return x < (100 << 20) ? rounded(x / (1 << 20))
                                                             : whole(x / (1 << 20));
                                    }),
                             {"error", error},
                             number("J/step", "/telemetry/joules_per_step"),
                             number("W", "/telemetry/watts", whole),
                             number("MHz", "/telemetry/clock_mhz", whole),
                             {"host ms", enqueue},
                             number("set-up s", "/setup_seconds", tenths),
                             number("tuning s", "/tuning_seconds", tenths)});
}

Table training_table(const Overview& overview) {
  const auto seconds = [](double x) { return fmt::format("{:.{}f}", x, x < 10 ? 2 : 1); };
  const auto to_target = [=](const Json& cell) {
    const Json& seeds = list_at(cell, "/seeds");
    const auto reached = std::count_if(seeds.begin(), seeds.end(), [](const Json& seed) {
      return seed.contains("seconds_to_target");
    });
    if (seeds.empty() || !cell["settings"].contains("target_accuracy") ||
        reached == std::ssize(seeds)) {
      return number("", "/seconds_to_target", seconds).entry(cell);
    }
    return Entry{reached == 0 ? "not reached"
                              : fmt::format("{} of {} seeds", reached, seeds.size()),
                 NAN, Tone::bad};
  };
  // Timed runs differ in length, so their losses cannot be compared, nor their skips without it.
  const auto loss = [](const Json& cell) {
    const auto digits = [](double x) { return fmt::format("{:.3g}", x); };
    return cell.contains("epochs") ? number("", "/loss", digits).entry(cell) : Entry{};
  };
  const auto skips = [](const Json& cell) {
    Entry entry = number("", "/skipped_steps", whole).entry(cell);
    const double steps =
        number_at(cell, "/step_ms/steps") + number_at(cell, "/step_ms/warmup_steps");
    if (!cell.contains("epochs") && entry.order > 0 && steps > 0) {
      entry.text += " of " + whole(steps);
    }
    return entry;
  };
  if (std::ranges::none_of(overview.cells(), [](const Json* cell) {
        return cell->contains("epochs") || number_at(*cell, "/skipped_steps") > 0;
      })) {
    return {};
  }
  return table_of(overview,
                  {{"loss", loss},
                   marked(number("accuracy", "/test_accuracy", percent), "*", is_synthetic),
                   number("training s", "/train_seconds", seconds),
                   {"s to target", to_target},
                   number("scale", "/loss_scale",
                          [](double x) { return x >= 1 ? whole(x) : fmt::format("{:.2g}", x); }),
                   {"skips", skips}});
}

Table phase_table(const Overview& overview) {
  std::vector<Column> columns;
  columns.reserve(phase_names.size());
  for (const std::string phase : phase_names) {
    columns.push_back(
        {phase + " ms", [=](const Json& cell) {
           const double ms = phase_ms(cell, phase);
           const double share = number_at(cell, "/phases/" + phase + "/share");
           return Entry{ms > 0 ? fmt::format("{} {:3.0f}%", rounded(ms), 100 * share) : "", ms};
         }});
  }
  return table_of(overview, columns);
}

Table backend_table(const Overview& overview) {
  Table table{{"ms per step"}, 1, {{""}}};
  std::map<std::string, std::size_t> places;
  std::vector<Line>& lines = table.sections[0].lines;
  for (const Json* cell : overview.cells()) {
    const std::size_t column = 1 + overview.series_of(*cell);
    table.titles.resize(std::max(table.titles.size(), column + 1));
    table.titles[column] = (*cell)["backend"];
  }
  if (table.titles.size() < 3 || std::ranges::count(overview.axes(), "backend") == 0) {
    return {};
  }
  for (const CellGroup& group : overview.groups()) {
    for (const Json* cell : group.cells) {
      const std::string setting = overview.name_of(*cell, "backend");
      const std::string name =
          group.title + (group.title.empty() || setting.empty() ? "" : ", ") + setting;
      const std::size_t place = places.try_emplace(name, places.size()).first->second;
      lines.resize(places.size(), Line(table.titles.size(), {"-", NAN, Tone::faint}));
      lines[place][0] = {name.empty() ? text_at(*cell, "/model") : name};
      const double ms = number_at(*cell, "/step_ms/median");
      const Entry versus = versus_entry(*cell, "backend");
      const std::string time = (is_emulated(*cell) ? "~" : "") + rounded(ms);
      lines[place][1 + overview.series_of(*cell)] =
          (*cell)["status"] != "ok" ? Entry{status_text(*cell), NAN, Tone::bad}
          : versus.text.empty()     ? Entry{time, ms}
                                    : Entry{time + " (" + versus.text + ")", ms,
                                        versus.tone == Tone::faint ? Tone::plain : versus.tone};
    }
  }
  return table;
}

} // namespace bh::host
