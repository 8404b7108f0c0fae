#include "report/tables.hpp"

#include "report/breakdown.hpp"
#include "report/curves.hpp"
#include "report/history.hpp"
#include "report/op_series.hpp"
#include "report/precisions.hpp"
#include "report/rates.hpp"
#include "report/single_ops.hpp"

#include <fmt/format.h>

#include <set>

namespace bh::host {
namespace {

struct Column {
  std::string title;
  /// Without text where the cell has no such figure.
  std::function<Entry(const CellResult&)> entry;
  Rank rank = Rank::omitted;
};

using Columns = std::vector<Column>;
using Format = std::function<std::string(double)>;

std::string whole(double x) { return fmt::format("{:.0f}", x); }
std::string tenths(double x) { return fmt::format("{:.1f}", x); }
std::string whole_percent(double x) { return fmt::format("{:.{}f}%", 100 * x, x < 0.1 ? 1 : 0); }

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

Column at_rank(Rank rank, Column column) {
  column.rank = rank;
  return column;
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

/// The ratio and its verdict in one.
Entry versus_entry(const CellResult& cell, Reference kind) {
  const std::optional<Versus> versus = cell.against(kind);
  if (!versus) {
    return {};
  }
  return {times(versus->speedup) +
              (versus->verdict == Verdict::none ? "" : " " + verdict_word(versus->verdict)),
          versus->speedup, tone_of(versus->verdict)};
}

/// Leaves out the columns that no cell fills. A table with times has lines for failures too.
Table table_of(const Overview& overview, Columns columns, bool with_ranks = false) {
  std::erase_if(columns, [&](const Column& column) {
    return column.rank != Rank::time &&
           std::ranges::all_of(overview.cells(), [&](const CellResult* cell) {
             return !cell->ok() || column.entry(*cell).text.empty();
           });
  });
  if (columns.empty()) {
    return {};
  }
  Table table = overview.table(to_vector(columns, &Column::title));
  if (with_ranks) {
    table.ranks = to_vector(columns, &Column::rank);
  }
  for (const CellGroup& group : overview.groups()) {
    for (const CellResult* cell : group.cells) {
      if (cell->ok()) {
        const Line figures = to_vector(columns, [&](const Column& column) {
          const Entry entry = column.entry(*cell);
          return entry.text.empty() ? Entry{"-", NAN, Tone::faint} : entry;
        });
        overview.add_line(table, *cell, figures);
      } else if (columns[0].rank == Rank::time) {
        overview.add_line(table, *cell, {{status_text(*cell), NAN, Tone::bad}});
      }
    }
  }
  return table;
}

/// A column for the comparison `kind`, unless that only repeats the baseline's.
void add_versus(Columns& columns, const Overview& overview, Reference kind,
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
                       [=](const CellResult& cell) { return versus_entry(cell, kind); },
                       kind == Reference::tf32 ? Rank::useful : Rank::main});
  }
}

bool are_single_ops(const Overview& overview) {
  return std::ranges::all_of(overview.cells(),
                             [](const CellResult* cell) { return is_op_cell(*cell); });
}

/// Its title is the unit, unless the cells have several.
Column throughput_column(const Overview& overview) {
  const std::string unit = shared_unit(overview.cells());
  return {unit.empty() ? "throughput" : unit, [=](const CellResult& cell) {
            const double amount = throughput_of(cell);
            return Entry{unit.empty() ? throughput_text(cell) : amount_text(amount), amount};
          }};
}

Column share_of_best(const std::vector<CurveSet>& sets) {
  return {"of best",
          [bests = best_points(sets)](const CellResult& cell) {
            const auto best = bests.find(&cell);
            if (best == bests.end() || best->second == &cell) {
              return best == bests.end() ? Entry{} : Entry{"best", 1, Tone::good};
            }
            return number_entry(throughput_of(cell) / throughput_of(*best->second), whole_percent);
          },
          Rank::main};
}

void add_speedups(Columns& columns, const Overview& overview) {
  if (has_real_speedup(overview)) {
    const auto interval = [](const CellResult& cell) {
      const Versus versus = cell.against(Reference::baseline).value_or(Versus());
      return Entry{interval_text(versus.low, versus.high), versus.low};
    };
    const auto verdict = [](const CellResult& cell) {
      const Versus versus = cell.against(Reference::baseline).value_or(Versus());
      return Entry{baseline_verdict(cell), or_nan(cell.speedup), tone_of(versus.verdict)};
    };
    columns.insert(columns.end(),
                   {at_rank(Rank::verdict, marked(number("speed-up", &CellResult::speedup, times),
                                                  "~", &CellResult::is_emulated)),
                    {"95% interval", interval, Rank::context},
                    {"verdict", verdict, Rank::verdict}});
  }
  add_versus(columns, overview, Reference::backend, &CellResult::backend);
  add_versus(columns, overview, Reference::tf32, &CellResult::precision);
  add_versus(columns, overview, Reference::run, &CellResult::run);
}

/// A step that beats its floor has its data in the cache.
void add_floors(Columns& columns, const Overview& overview) {
  const bool ops = are_single_ops(overview);
  const auto floor = [&overview, ops](const CellResult& cell) {
    const std::optional<double> ms = step_floor_ms(overview, cell);
    return ms > 1.005 * cell.median_ms() ? Entry{"in cache", NAN, Tone::faint}
                                         : number_entry(or_nan(ms) * (ops ? 1000 : 1), rounded);
  };
  const auto of_floor = [&overview](const CellResult& cell) {
    const double share = or_nan(step_floor_ms(overview, cell)) / cell.median_ms();
    return share > 1.005 ? Entry{} : number_entry(share, whole_percent);
  };
  const auto of_peak = [&overview](const CellResult& cell) {
    return share_of_peak(overview, cell);
  };
  columns.push_back({ops ? "floor us" : "floor ms", floor, Rank::extra});
  columns.push_back(ops ? Column{"of floor", of_floor, Rank::main}
                        : at_rank(Rank::extra, number("of peak", of_peak, whole_percent)));
}

/// A column for each pass of the single ops, where they have several.
Columns pass_columns(const Overview& overview) {
  Row names;
  for (const CellResult* cell : overview.cells()) {
    for (const PassTime& pass : cell->op.value_or(OpTimes()).passes) {
      add_once(names, pass.name);
    }
  }
  Columns columns;
  for (const std::string& name : names.size() > 1 ? names : Row()) {
    const auto us = [name](const CellResult& cell) {
      const std::vector<PassTime> passes = cell.op.value_or(OpTimes()).passes;
      const auto pass = std::ranges::find(passes, name, &PassTime::name);
      return pass != passes.end() ? 1000 * pass->ms : NAN;
    };
    columns.push_back(at_rank(Rank::useful, number(name, us)));
  }
  return columns;
}

Columns speed_columns(const Overview& overview) {
  const bool ops = are_single_ops(overview) && !overview.cells().empty();
  const auto time = [ops](const CellResult& cell) { return cell.median_ms() * (ops ? 1000 : 1); };
  const std::vector<CurveSet> sets = curve_sets(overview);
  Columns columns{at_rank(Rank::time, marked(number(ops ? "us" : "ms/step", time), "~",
                                             &CellResult::is_emulated)),
                  at_rank(sets.empty() ? Rank::main : Rank::asked,
                          marked(throughput_column(overview), "~", &CellResult::is_emulated)),
                  share_of_best(sets)};
  add_speedups(columns, overview);
  columns.insert(
      columns.end(),
      {at_rank(Rank::useful, number("p50", figure_in(&CellResult::latency_ms, &Latencies::p50))),
       at_rank(Rank::extra, number("p95", figure_in(&CellResult::latency_ms, &Latencies::p95))),
       at_rank(Rank::main, number("p99", figure_in(&CellResult::latency_ms, &Latencies::p99)))});
  add_floors(columns, overview);
  columns.push_back(
      at_rank(sets.empty() ? Rank::useful : Rank::asked, number("MiB", peak_mib, amount_text)));
  return columns;
}

Columns cost_columns(const Overview& overview) {
  const auto enqueue = [](const CellResult& cell) {
    return cell.on_cpu() ? std::nullopt : cell.enqueue_ms;
  };
  const auto tflops = [](const CellResult& cell) {
    return is_op_cell(cell) ? std::nullopt : cell.tflops; // The speed table has an op's.
  };
  const bool weighs_precisions = std::ranges::count(overview.inner_axes(), "amp") != 0;
  return {number("TFLOP/s", tflops),
          at_rank(Rank::useful, number("averaging ms", figure_in(&CellResult::communication,
                                                                 &Communication::alone_ms))),
          at_rank(Rank::useful, number("input wait ms", &CellResult::input_wait_ms)),
          at_rank(weighs_precisions ? Rank::context : Rank::omitted,
                  number("error", oracle_error, [](double x) { return fmt::format("{:.0e}", x); })),
          number("J/step", figure_in(&CellResult::telemetry, &Telemetry::joules_per_step)),
          number("W", figure_in(&CellResult::telemetry, &Telemetry::watts), whole),
          number("MHz", figure_in(&CellResult::telemetry, &Telemetry::clock_mhz), whole),
          number("host ms", enqueue),
          number("set-up s", &CellResult::setup_seconds, tenths),
          number("tuning s", &CellResult::tuning_seconds, tenths)};
}

Columns training_columns(const Overview& overview) {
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
  return {at_rank(Rank::context,
                  number("loss", loss, [](double x) { return fmt::format("{:.3g}", x); })),
          at_rank(Rank::asked, marked(number("accuracy", &CellResult::test_accuracy, share_text,
                                             &CellResult::test_accuracy_spread),
                                      "*", &CellResult::is_synthetic)),
          at_rank(Rank::context, number("training s", &CellResult::train_seconds, seconds,
                                        &CellResult::train_seconds_spread)),
          number("of that for input", &CellResult::input_wait_seconds, seconds),
          {"s to target", to_target, Rank::asked},
          number("scale", &CellResult::loss_scale,
                 [](double x) { return x >= 1 ? whole(x) : fmt::format("{:.2g}", x); }),
          {"skips", skips}};
}

/// The speed table, with those columns of the others that bear on what the run asks.
Table summary_table(const Overview& overview) {
  Columns columns = speed_columns(overview);
  const Columns passes = are_single_ops(overview) ? pass_columns(overview) : Columns();
  columns.insert(columns.begin() + 1, passes.begin(), passes.end());
  for (const Columns& more : {cost_columns(overview), training_columns(overview)}) {
    std::ranges::copy_if(more, std::back_inserter(columns),
                         [](const Column& column) { return column.rank != Rank::omitted; });
  }
  return table_of(overview, columns, true);
}

} // namespace

Tone tone_of(Verdict verdict) {
  return verdict == Verdict::faster   ? Tone::good
         : verdict == Verdict::slower ? Tone::bad
                                      : Tone::faint;
}

std::string verdict_word(Verdict verdict) {
  return verdict == Verdict::inconclusive ? "unclear" : name_of(verdict);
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
                                            : verdict_word(versus->verdict);
}

Table speed_table(const Overview& overview) { return table_of(overview, speed_columns(overview)); }

Table cost_table(const Overview& overview) { return table_of(overview, cost_columns(overview)); }

Table training_table(const Overview& overview) {
  return table_of(overview, training_columns(overview));
}

Table main_table(const Overview& overview) {
  if (const History history = history_of(overview); !history.empty()) {
    return history_table(overview, history);
  }
  if (Table gains = op_gain_table(overview); !gains.empty()) {
    return gains;
  }
  // Only the table of passes has the sums over a model's shapes.
  const bool of_model = std::ranges::any_of(overview.cells(), [](const CellResult* cell) {
    return cell->ok() && cell->op && has_model(*cell);
  });
  return of_model && are_single_ops(overview) ? op_pass_table(overview) : summary_table(overview);
}

Table phase_table(const Overview& overview) {
  Columns columns;
  for (std::size_t i = 0; i < phase_names.size(); ++i) {
    const auto entry = [=](const CellResult& cell) {
      const double share = phase_share(cell, static_cast<Phase>(i));
      const double ms = is_op_cell(cell) ? 0 : share * cell.median_ms();
      return Entry{ms > 0 ? fmt::format("{} {:3.0f}%", rounded(ms), 100 * share) : "", ms};
    };
    columns.push_back({phase_names.at(i) + std::string(" ms"), entry});
  }
  return table_of(overview, columns);
}

} // namespace bh::host
