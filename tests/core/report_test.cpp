#include "base/json.hpp"
#include "report/answer.hpp"
#include "report/breakdown.hpp"
#include "report/files.hpp"
#include "report/html/charts.hpp"
#include "report/kernel_tables.hpp"
#include "report/regressions.hpp"
#include "report/terminal.hpp"
#include "support/made_up.hpp"

#include <sstream>

namespace bh::host::test {
namespace {

std::string terminal(const ResultsDocument& results) {
  return render_terminal(Overview(results), false);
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
  BOOST_TEST(
      answer.at(0) ==
      "The fastest is b, O1 fp16, at 2.000 ms a step. It is 4.00x (3.97 to 4.03) as fast as the "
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
  BOOST_TEST(mentions(terminal(results), "é2, amp"));
  BOOST_TEST(widest_line(find_regressions(results, results, {}, false).text) <= 100U);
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

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
