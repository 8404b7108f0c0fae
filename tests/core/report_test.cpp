#include "base/json.hpp"
#include "measure/floor.hpp"
#include "report/answer.hpp"
#include "report/breakdown.hpp"
#include "report/files.hpp"
#include "report/html/charts.hpp"
#include "report/kernel_tables.hpp"
#include "report/regressions.hpp"
#include "report/terminal.hpp"
#include "results/stored.hpp"
#include "support/made_up.hpp"

#include <fmt/ranges.h>

#include <sstream>

namespace bh::host::test {
namespace {

std::string terminal(const ResultsDocument& results, bool details = true) {
  return render_terminal(Overview(results), false, details);
}

/// With one space for each run of spaces and line ends.
std::string flowed(const std::string& text) {
  std::istringstream words(text);
  return fmt::format("{}", fmt::join(Row(std::istream_iterator<std::string>(words), {}), " "));
}

std::string summary_of(const ResultsDocument& results) { return flowed(terminal(results, false)); }

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) {
    ++count;
  }
  return count;
}

/// One run a day of the backends "a" and "b", from January 1st. "a" always takes 8 ms.
std::vector<ResultsDocument> daily_runs(const std::vector<double>& times_of_b) {
  std::vector<ResultsDocument> runs;
  for (const double ms : times_of_b) {
    ResultsDocument& run = runs.emplace_back(made_up(
        "matrix: {backend: [{name: reference, label: a}, {name: reference, label: b}]}", {8, ms}));
    run.environment.started = fmt::format("2030-01-0{}T00:00:00Z", runs.size());
    run.cells[0].lineup = run.cells[1].lineup = run.environment.started;
  }
  return runs;
}

std::size_t widest_line(const std::string& text) {
  std::size_t widest = 0;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    widest = std::max(widest, width_of(line));
  }
  return widest;
}

/// Each group is "layer:op layer:op", with its time.
void set_groups(CellResult& cell, const std::vector<std::pair<std::string, double>>& groups) {
  for (const auto& [names, ms] : groups) {
    std::vector<NodeName> nodes;
    std::istringstream words(names);
    for (std::string word; words >> word;) {
      nodes.push_back({word.substr(0, word.find(':')), word.substr(word.find(':') + 1)});
    }
    cell.launch_groups.push_back({nodes, "", true, "", ms, 1'000'000, 1'000'000'000});
  }
  cell.outside_plan_ms = {{Phase::update, 0.5}};
  cell.ceilings = {1e14, 1e12};
}

void set_failed(CellResult& cell, CellStatus status, const std::string& reason) {
  cell.status = status;
  cell.reason = reason;
}

} // namespace

BOOST_AUTO_TEST_SUITE(reports)

BOOST_AUTO_TEST_CASE(the_answer_says_what_is_fastest_by_how_much_and_whether_it_is_right) {
  const ResultsDocument results = two_by_two({8, 4, 8, 2});
  const Row answer = answer_of(Overview(results));
  BOOST_TEST(answer.at(0) ==
             "The fastest is b, O1 fp16, at 2.000 ms a step (2000 img/s). It is 4.00x (3.97 to "
             "4.03) as fast as the "
             "baseline (a, O0 fp32), and 2.00x (1.98 to 2.02) as fast as the next (a, O1 fp16).");
  BOOST_TEST(answer.at(1) ==
             "Against a, b is faster in 1 setting (2.00x) and equally fast in 1 setting (1.00x).");
  BOOST_TEST(answer.at(2) == "Verified against an oracle: 4 of 4 cells.");
}

BOOST_AUTO_TEST_CASE(a_cell_that_is_wrong_emulated_or_unverified_is_never_the_fastest) {
  ResultsDocument results = two_by_two({8, 4, 2, 1});
  set_failed(results.cells[3], CellStatus::wrong, "no\x1b[2J\xC2\x9B good");
  results.cells[2].verified = false;
  results.cells[1].emulated = true;
  results.cells[1].test_accuracy = 0.5;
  results.cells[1].epochs.emplace_back();
  add_comparisons(results.cells);
  const std::string text = terminal(results);
  for (const char* part :
       {"a, O0 fp32 takes 8.000 ms", "~4.000", "~2.00x", "*50.0%", "* accuracy on synthetic",
        "b, O1 fp16: wrong: no [2J  good", "NOT verified"}) {
    BOOST_TEST(mentions(text, part));
  }
}

BOOST_AUTO_TEST_CASE(the_terminal_shows_only_axes_that_vary_and_fits_100_columns) {
  const std::string plain = terminal(made_up("matrix: {seed: [1, 2]}", {1, 2}));
  BOOST_TEST(mentions(plain, "\n\nseed  ms/step"));
  const std::string label(150, 'x');
  ResultsDocument results =
      made_up("matrix: {backend: [{name: reference, label: " + label +
                  "é1}, {name: reference, label: " + label +
                  "é2}], batch: [1, 2], grad_reset: [zero, zero_flat], precision: [tf32, fp16]}",
              std::vector(16, 1234.0));
  set_failed(results.cells[1], CellStatus::failed, label + " " + label);
  BOOST_TEST(widest_line(terminal(results)) <= 100U);
  BOOST_TEST(widest_line(terminal(results, false)) <= 100U);
  BOOST_TEST(mentions(terminal(results), "é2, amp"));
  BOOST_TEST(widest_line(find_regressions(results, results, {}).text()) <= 100U);
}

BOOST_AUTO_TEST_CASE(names_and_messages_stay_text) {
  const std::string trap = "=1+1 </script><img src=x> \"a|b\" [c](http://d) *e* @f\n# g";
  ResultsDocument results = two_by_two({8, 4, 2, 1});
  results.scenario.set(to_value(trap, "name"));
  for (CellResult& cell : results.cells) {
    cell.backend.insert(0, trap);
    set_option(cell, "backend", "label", cell.backend);
    set_groups(cell, {{"<img>:<img>", 0.1}});
  }
  set_failed(results.cells[1], CellStatus::failed, trap);
  const Overview overview(results);
  for (const std::string& page :
       {render_html(overview), render_chart(overview), render_markdown(overview)}) {
    BOOST_TEST(page.find("<img") == std::string::npos);
    BOOST_TEST(mentions(page, "&lt;img src=x&gt;"));
  }
  BOOST_TEST(mentions(render_markdown(overview),
                      R"("a\|b" \[c\](http&#8203;:&#8203;//d) \*e\* &#8203;@&#8203;f \# g)"));
  BOOST_TEST(mentions(render_csv(overview), R"(,"failed","'=1+1 </script><img src=x> ""a|b"" )"));
}

BOOST_AUTO_TEST_CASE(the_gap_is_lined_up_across_different_fusions) {
  ResultsDocument results = two_by_two({8, 5, 8, 3});
  std::vector<CellResult>& cells = results.cells;
  set_groups(cells[1], {{"c1:conv", 1}, {"n1:batch_norm r1:relu", 2}, {"c2:conv", 1}});
  set_groups(cells[3], {{"c1:conv n1:batch_norm", 0.5}, {"r1:relu", 0.25}, {"c2:conv", 1.25}});
  const Overview overview(results);
  const auto parts = break_down(overview.cells());
  const auto gaps = differences(parts.at(&cells[3]).layers, parts.at(&cells[1]).layers);
  BOOST_TEST(gaps.at(0).first == "c1 + n1 (batch_norm + conv)");
  BOOST_TEST(gaps.at(0).second == -2.25);
  BOOST_TEST(gaps.at(1).second == 0.25);
  BOOST_TEST(mentions(findings_of(overview, 1).at(0),
                      "b, O1 fp16 takes 2.000 ms less than a, mainly in "
                      "batch_norm + conv (2.250 ms). It loses in conv (0.250 ms)."));
}

BOOST_AUTO_TEST_CASE(half_precision_that_gains_nothing_is_explained_by_the_roofline) {
  ResultsDocument results = made_up("matrix: {amp: [O0, O1]}", {2, 2});
  BOOST_TEST(findings_of(Overview(results), 1).empty());
  set_groups(results.cells[1], {{"c1:conv", 1.25}});
  BOOST_TEST(findings_of(Overview(results), 1).at(0) ==
             "O1 fp16: fp16 gains nothing over fp32 here (1.00x): 100% of its time goes to layers "
             "that are "
             "memory-bound, at 80% of the memory's rate.");
}

BOOST_AUTO_TEST_CASE(the_export_has_a_row_for_each_round_of_each_cell_that_ran) {
  ResultsDocument results = two_by_two({8, 4, 2, 1});
  results.cells[0].status = CellStatus::wrong;
  const Json rows = Json::parse(render_gbench(Overview(results)))["benchmarks"];
  BOOST_TEST(rows.size() == 3 * 4U);
  BOOST_TEST(rows[4]["real_time"].get<double>() == 2000);
  BOOST_TEST(mentions(rows[4]["name"], "backend=b"));
}

BOOST_AUTO_TEST_CASE(phases_add_up_to_the_step_or_are_left_out) {
  ResultsDocument results = made_up("", {400});
  CellResult& cell = results.cells[0];
  cell.device["threads"] = "2";
  cell.phases = {{Phase::forward, {480, 0.8}}, {Phase::update, {120, 0.2}}};
  BOOST_TEST(mentions(terminal(results), "320.0  80%  80.00  20%"));
  cell.outside_plan_ms = {{Phase::update, 7}};
  BOOST_TEST(!mentions(terminal(results), "update ms"));
  BOOST_TEST(mentions(terminal(results), "its phases are left out"));
}

BOOST_AUTO_TEST_CASE(no_layer_passes_the_ceiling) {
  ResultsDocument results = made_up("", {4});
  CellResult& cell = results.cells[0];
  set_groups(cell, {{"c1:conv", 2}, {"c2:conv", 1}});
  cell.ceilings->flops_per_second = 0.4e9;
  cell.ceilings->bytes_per_second = 1e14;
  const auto shares = [&] {
    const std::vector<Line> lines = launch_group_table(cell).sections.at(0).lines;
    return lines.at(0).back().text + " " + lines.at(1).back().text;
  };
  BOOST_TEST(shares() == "50.0% 100.0%");
  cell.ceilings->bytes_per_second = 0.8e12;
  BOOST_TEST(shares() == "62.5% -");
  const Plot plot = roofline_plots(Overview(results)).at(0);
  BOOST_TEST(plot.series.at(0).points.back().y == 1e-3, boost::test_tools::tolerance(1e-9));
  BOOST_TEST(mentions(render_html(Overview(results)), "the best rate from the cache"));
}

BOOST_AUTO_TEST_CASE(a_loss_is_shown_only_after_whole_epochs) {
  ResultsDocument results = made_up("", {4});
  CellResult& cell = results.cells[0];
  cell.loss = 7.35;
  cell.skipped_steps = 2;
  cell.step_ms->warmup_steps = 6;
  BOOST_TEST(mentions(terminal(results), "2 of 30"));
  BOOST_TEST(!mentions(terminal(results) + render_csv(Overview(results)), "7.35"));
  cell.epochs.emplace_back();
  BOOST_TEST(mentions(terminal(results), "7.35"));
  BOOST_TEST(mentions(render_csv(Overview(results)), "7.35"));
}

BOOST_AUTO_TEST_CASE(a_cell_found_wrong_after_its_timing_is_in_no_chart_of_times) {
  ResultsDocument results = two_by_two({8, 4, 2, 1.234});
  results.cells[3].status = CellStatus::wrong;
  add_comparisons(results.cells);
  BOOST_TEST(!mentions(render_html(Overview(results)), "1.234"));
}

BOOST_AUTO_TEST_CASE(each_pass_of_a_layer_names_its_engine) {
  ResultsDocument results = two_by_two({4, 4, 2, 2});
  CellResult& cell = results.cells[0];
  set_groups(cell, {{"main:conv main:batch_norm side:conv", 1},
                    {"pool:max_pool", 1},
                    {"main:conv_backward_weights", 1}});
  for (LaunchGroup& group : cell.launch_groups) {
    group.engine = "wgmma 64x64";
  }
  BOOST_TEST(engine_table(cell).empty());
  cell.launch_groups[0].engine = "wgmma 64x64, 2 stages + cuDNN eng1";
  std::string text;
  for (const Section& section : engine_table(cell).sections) {
    for (const Line& line : section.lines) {
      std::ranges::for_each(line, [&](const Entry& entry) { text += entry.text + "|"; });
    }
  }
  BOOST_TEST(text == "cuDNN|1|0|0|wgmma|1|0|1|main|wgmma||wgmma|side|cuDNN|||");
  BOOST_TEST(mentions(render_html(Overview(results)), "Engine of each layer"));
}

BOOST_AUTO_TEST_CASE(the_terminal_has_one_table_and_the_rest_on_request) {
  ResultsDocument results = two_by_two({8, 5, 8, 3});
  for (CellResult& cell : results.cells) {
    set_groups(cell, {{"c1:conv", cell.median_ms() - 0.5}});
    cell.phases = {{Phase::forward, {cell.median_ms(), 1}}};
    cell.setup_seconds = 1;
    cell.latency_ms.emplace();
    cell.peak_memory_bytes = 1 << 20;
    cell.epochs.emplace_back();
    cell.test_accuracy = 0.5;
    set_rounds(cell, {0.9 * cell.median_ms(), cell.median_ms(), cell.median_ms() + 1});
    cell.warnings.push_back({"noisy", "noisy at " + rounded(cell.median_ms())});
  }
  const std::string summary = terminal(results, false);
  BOOST_TEST(occurrences(summary, "\nbackend ") == 1U);
  BOOST_TEST(widest_line(summary) <= 100U);
  BOOST_TEST(mentions(summary, "*50.0%"));
  BOOST_TEST(occurrences(summary, "noisy at") == 1U);
  for (const char* part : {"set-up s", "forward ms", "mainly in conv"}) {
    BOOST_TEST((!mentions(summary, part) && mentions(flowed(terminal(results)), part)), part);
  }
  const std::string page = render_html(Overview(results));
  BOOST_TEST(page.find("mainly in conv") < page.find("noisy at"));
  for (const char* part : {"noisy at", ">ms/step<", ">MiB<", ">accuracy<", "The fastest is"}) {
    BOOST_TEST(occurrences(page, part) == 1U, part);
  }
}

BOOST_AUTO_TEST_CASE(a_batch_sweep_has_curves_and_names_its_best_point) {
  ResultsDocument results = made_up("matrix: {batch: [8, 2, 4, 16, 32]}", {2.04, 1, 1.25, 4, 16});
  std::ranges::for_each(results.cells,
                        [](CellResult& cell) { cell.peak_memory_bytes = cell.batch << 20; });
  const Overview overview(results);
  BOOST_TEST(answer_of(overview).at(0) ==
             "Throughput is highest at batch 16: 4000 img/s, with 4.000 ms a step and 16.00 MiB. "
             "That is 2.00x the throughput at batch 32. It is within 5% of that from batch 8 on, "
             "with 2.040 ms a step and 8.000 MiB.");
  const std::vector<Plot> plots = curve_plots(overview, curve_sets(overview).at(0));
  BOOST_TEST(plots.size() == 3U);
  for (const auto& [plot, y] : {std::pair{0, 3200.0}, {1, 1.25}, {2, 4.0}}) {
    BOOST_TEST(plots.at(plot).series.at(0).points.at(1).x == 4);
    BOOST_TEST(plots.at(plot).series.at(0).points.at(1).y == y);
  }
  for (const std::string& page : {render_chart(overview), render_html(overview)}) {
    BOOST_TEST(mentions(page, "best at batch 16: 4000 img/s"));
    BOOST_TEST(!mentions(page, "1.00x"));
  }
  BOOST_TEST(mentions(summary_of(results), "16 4.000 4000 best 16.00 32 16.00 2000 50% 32.00"));

  results.cells[3].status = results.cells[4].status = CellStatus::out_of_memory;
  BOOST_TEST(mentions(summary_of(results), "At batch 16 it runs out of memory."));
  results.cells[0].verified = false;
  BOOST_TEST(mentions(summary_of(results), "highest at batch 4"));
}

BOOST_AUTO_TEST_CASE(inputs_parameters_and_ranks_are_axes_with_columns_and_curves) {
  const auto axis_of = [](const ResultsDocument& results) {
    const Overview overview(results);
    const std::vector<CurveSet> sets = curve_sets(overview);
    return sets.empty() ? "" : sets[0].axis;
  };
  const ResultsDocument inputs = made_up("matrix: {input: [[3, 32, 32], [3, 64, 64]]}", {1, 2});
  BOOST_TEST(axis_of(inputs) == "input");
  BOOST_TEST(mentions(summary_of(inputs), "input ms/step img/s of best 3x32x32 1.000"));
  const ResultsDocument widths = made_up(
      "matrix: {model: [conv_stack], model.channels: [2, 4, 8], seed: [1, 2]}", {1, 1, 2, 2, 4, 4});
  BOOST_TEST(axis_of(widths) == "model.channels");
  BOOST_TEST(mentions(summary_of(widths), "channels seed ms/step"));
  BOOST_TEST(mentions(render_csv(Overview(widths)), ",model.channels,seed\r\n"));
  ResultsDocument ranks = made_up("matrix: {seed: [1, 2]}", {4, 5});
  ranks.cells[1].settings = ranks.cells[0].settings;
  ranks.cells[1].settings.set(to_value(2, "ranks"));
  ranks.cells[1].id += ",ranks=2";
  *ranks.cells[1].images_per_second *= 2;
  BOOST_TEST(mentions(summary_of(ranks), "80% of linear scaling from ranks 1"));

  // Models that differ in their input too share no curve, and are no baselines of anything.
  const ResultsDocument models = made_up("matrix: {model: [resnet18_cifar, resnet50]}", {1, 2});
  BOOST_TEST(axis_of(models).empty());
  BOOST_TEST(mentions(summary_of(models), "resnet50 3x224x224 2.000"));
  BOOST_TEST(!mentions(render_chart(Overview(models)), "baseline"));
}

BOOST_AUTO_TEST_CASE(runs_of_one_batch_each_join_into_one_curve) {
  std::vector<ResultsDocument> runs(3, made_up("matrix: {batch: [2, 4, 8]}", {1, 1, 1}));
  for (std::size_t i = 0; i < runs.size(); ++i) {
    runs[i].cells = {runs[i].cells[i]};
  }
  BOOST_TEST(mentions(summary_of(join_results(runs)), "at batch 2. It is still rising there."));
}

BOOST_AUTO_TEST_CASE(the_largest_batch_a_wait_for_input_and_saved_weights_are_named) {
  ResultsDocument results = made_up("matrix: {seed: [1, 2]}", {4, 4});
  for (CellResult& cell : results.cells) {
    cell.settings.set(to_value<std::string>("max", "batch"));
  }
  results.cells[1].batch = 412;
  results.cells[1].input_wait_ms = 1;
  results.cells[1].seeds.emplace_back().weights = "weights/2-seed2.safetensors";
  for (const char* part :
       {"2 max (412) 4.000", "The largest batch found is 4 (seed 1) and 412 (seed 2).",
        "waits for it for 25% of a step", "weights/2-seed2.safetensors"}) {
    BOOST_TEST(mentions(summary_of(results), part));
  }
}

BOOST_AUTO_TEST_CASE(a_history_is_in_order_of_time_and_says_when_a_cell_got_slower) {
  std::vector<ResultsDocument> runs = daily_runs({4, 4.02, 5, 5});
  for (std::size_t i = 0; i < runs.size(); ++i) {
    runs[i].cells[1].libraries = Properties{{"blas", i < 2 ? "1" : "2"}};
  }
  std::swap(runs[0], runs[3]);
  const ResultsDocument joined = join_results(runs);
  const Overview overview(joined);
  const Row answer = answer_of(overview);
  BOOST_TEST(
      mentions(answer.at(0), "from 2030-01-01 to 2030-01-04, 1 of 2 cells got clearly slower"));
  BOOST_TEST(answer.at(1) ==
             "b got SLOWER: from 4.000 ms (2030-01-01) to 5.000 ms, or +25.0%. The largest step "
             "(+24.4%) came with 2030-01-03, in which library blas went from 1 to 2.");
  BOOST_TEST(mentions(summary_of(joined), "b ▁▁██ 4.000 4.000 5.000 +25.0% slower"));
  const Plot plot = history_plots(overview, history_of(overview)).at(0);
  BOOST_TEST(plot.x.ticks.at(2) == "01-03");
  BOOST_TEST(plot.series.at(1).points.at(1).y == 4.02);
  BOOST_TEST(mentions(render_chart(overview), "from run to run"));

  BOOST_TEST(mentions(summary_of(join_results(daily_runs({5, 4, 5}))), "4.000 ms (2030-01-02)"));
  runs = daily_runs({4, 4, 4});
  runs[2].cells[1].status = CellStatus::wrong;
  BOOST_TEST(mentions(summary_of(join_results(runs)), "b STOPPED WORKING after 2030-01-02"));
  runs.pop_back();
  runs[1].cells[0].device = runs[1].cells[1].device = {{"name", "another card"}};
  BOOST_TEST(history_of(Overview(join_results(runs))).empty());
}

BOOST_AUTO_TEST_CASE(a_framework_gets_its_floor_and_share_of_peak_from_its_neighbour) {
  ResultsDocument results = two_by_two({8, 4, 5, 2});
  for (CellResult& cell : results.cells) {
    cell.flops_per_step = 1'000'000'000;
    cell.least_bytes_per_step = cell.amp == "O0" ? 2'000'000 : 1'000'000;
  }
  results.cells[2].ceilings = {1e12, 1e9};   // 1 ms of arithmetic, and 2 ms of bytes.
  results.cells[3].ceilings = {0.8e12, 1e9}; // 1.25 ms, and 1 ms.
  const std::string csv = render_csv(Overview(results));
  for (const char* figures : {",2.0,0.125,", ",1.25,0.3125,", ",2.0,0.2,", ",1.25,0.625,"}) {
    BOOST_TEST(mentions(csv, figures));
  }
  BOOST_TEST(mentions(render_markdown(Overview(results)), "| 2.000 | 20% |"));
}

BOOST_AUTO_TEST_CASE(the_least_bytes_are_the_products_operands_and_the_graphs_ends) {
  const auto tensor = [](std::int64_t elements, std::int32_t role) {
    return Tensor{"", {elements}, BH_F16, BH_ACTIVATION, role};
  };
  const Graph graph{{tensor(1, BH_INPUT), tensor(10, BH_INTERNAL), tensor(100, BH_INTERNAL),
                     tensor(1000, BH_INPUT), tensor(10'000, BH_INTERNAL),
                     tensor(100'000, BH_OUTPUT)},
                    {{"a", "relu", {0}, {1}},
                     {"b", "relu", {1}, {2}},
                     {"c", "linear", {2, 3}, {4}},
                     {"d", "linear", {4, 3}, {5}}}};
  BOOST_TEST(least_bytes(graph) == 2 * 122'101U);
}

BOOST_AUTO_TEST_CASE(emulated_levels_are_compared_in_all_but_speed) {
  ResultsDocument results = made_up("matrix: {amp: [O0, O1]}", {4, 8});
  CellResult& wide = results.cells[0];
  CellResult& half = results.cells[1];
  half.emulated = true;
  wide.peak_memory_bytes = 200 << 20;
  half.peak_memory_bytes = 150 << 20;
  wide.verification->error = 1e-6;
  half.verification->error = 2e-3;
  wide.first_losses = {2.5, 2, 1.5, 1, 0.5};
  half.first_losses = {2.5, 2, 1.5, 1.25};
  add_comparisons(results.cells);
  const std::string text = summary_of(results);
  for (const char* part :
       {"200 MiB at O0 fp32, against -25% at O1 fp16", "1e-06 at O0 fp32, against 2e-03 at O1 fp16",
        "in 4 steps on the same batches, the loss goes from 2.5 to 1 at O0 fp32, "
        "against 1.25 at O1 fp16",
        "run: bench-host resnet18_cifar "}) {
    BOOST_TEST(mentions(text, part));
  }
  BOOST_TEST(!mentions(text + render_chart(Overview(results)), "0.50x"));
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
