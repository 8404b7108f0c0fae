#include "base/json.hpp"
#include "report/regressions.hpp"
#include "support/made_up.hpp"

namespace bh::host::test {
namespace {

/// Two runs of four cells, which take 8, 4, 2 and 1 ms until a test changes them.
struct TwoRuns {
  TwoRuns() {
    std::ranges::for_each(newer.cells, [](CellResult& cell) { cell.lineup = "second"; });
  }

  bool fails(const Gate& gate = {}) const { return find_regressions(older, newer, gate).fails; }
  std::string text() const { return find_regressions(older, newer, {}).text(); }

  ResultsDocument older = two_by_two({8, 4, 2, 1});
  ResultsDocument newer = older;
  CellResult& before = older.cells[1];
  CellResult& now = newer.cells[1];
};

constexpr Gate lenient{.allow_missing = true};

} // namespace

BOOST_FIXTURE_TEST_SUITE(regressions, TwoRuns)

BOOST_AUTO_TEST_CASE(only_a_significant_slowdown_or_a_broken_cell_is_a_regression) {
  set_time(now, 2);
  BOOST_TEST(!fails({.strict = true}));
  set_time(now, 4.22);
  BOOST_TEST(!fails());
  BOOST_TEST(fails({.threshold = 0.02}));
  set_time(now, 5);
  BOOST_TEST(mentions(text(), "+25.0%"));
  BOOST_TEST(fails(lenient));
  now.status = CellStatus::unsupported;
  BOOST_TEST(fails(lenient));
}

BOOST_AUTO_TEST_CASE(a_missing_cell_or_an_unfinished_run_fails_unless_that_is_allowed) {
  newer.complete = false;
  BOOST_TEST((fails() && !fails(lenient)));
  newer.complete = true;
  now.id = "renamed";
  BOOST_TEST((fails() && !fails(lenient)));
  for (const char* part :
       {"Only in the new results: renamed", "Only in the old results: model=", "--allow-missing"}) {
    BOOST_TEST(mentions(text(), part));
  }
  older.cells.erase(older.cells.begin() + 1);
  BOOST_TEST(!fails());
}

BOOST_AUTO_TEST_CASE(comparing_nothing_always_fails) {
  newer.cells.clear();
  BOOST_TEST(fails(lenient));
  older.cells.clear();
  BOOST_TEST(fails(lenient));
}

BOOST_AUTO_TEST_CASE(a_cell_that_cannot_be_judged_fails_unless_that_is_allowed) {
  set_rounds(now, {52, 52});
  BOOST_TEST((fails() && !fails(lenient)));
  BOOST_TEST(mentions(text(), "NOT JUDGED"));
  set_rounds(now, {52, 52, 900});
  BOOST_TEST((fails() && !fails(lenient)));
  before.status = now.status = CellStatus::wrong;
  BOOST_TEST((fails() && !fails(lenient)));
  before.status = now.status = CellStatus::unsupported;
  BOOST_TEST(!fails());
}

BOOST_AUTO_TEST_CASE(a_level_that_both_runs_reach_is_noise_and_one_beyond_it_is_not) {
  // A machine that swings between 3 and 5 ms, and spends most of each run at one of them.
  const auto swinging = [](double usual, double rare) {
    std::vector<double> rounds(200, usual);
    for (std::size_t i = 0; i < rounds.size(); i += 6) {
      rounds[i] = rare;
    }
    return rounds;
  };
  set_rounds(before, swinging(3, 5));
  set_rounds(now, swinging(5, 3));
  BOOST_TEST((!fails() && fails({.strict = true})));
  BOOST_TEST(mentions(text(), "noise leaves 1 cell inconclusive"));
  set_rounds(now, swinging(1.3 * 5, 1.3 * 3));
  BOOST_TEST(fails());
}

BOOST_AUTO_TEST_CASE(a_steady_load_is_no_regression_and_hides_none_if_both_runs_had_it) {
  before.device["threads"] = now.device["threads"] = "2";
  set_time(now, 8);
  now.cpu_wait = {0.5, 0.5, 0.5, 0.5};
  BOOST_TEST(!fails());
  BOOST_TEST(mentions(text(), "the new run had to wait for its cores"));
  before.cpu_wait = now.cpu_wait;
  BOOST_TEST(mentions(text(), "SLOWER"));
  set_time(now, 500);
  now.cpu_wait = {1, 1, 1, 1};
  BOOST_TEST((fails() && !fails(lenient)));
  BOOST_TEST(mentions(text(), "too busy"));
}

BOOST_AUTO_TEST_CASE(the_change_is_that_between_the_times_beside_it) {
  set_rounds(before, {17, 17, 18, 30, 30, 31, 31});
  set_rounds(now, {17, 17, 17, 18, 30, 30, 31});
  BOOST_TEST(mentions(text(), "30.00   18.00  -40.0%"));
}

BOOST_AUTO_TEST_CASE(other_builds_and_devices_are_warned_of_but_not_other_paths) {
  before.checksums = now.checksums = {{"model", "11111111"}};
  set_option(now, "model", "path", "/elsewhere/net.yaml");
  for (Value& setting : now.settings.items) {
    std::ranges::sort(setting.items, {}, &Value::key);
  }
  std::ranges::sort(now.settings.items, {}, &Value::key);
  BOOST_TEST(!mentions(text(), "Warning"));
  before.plugins["backend"] = {"reference", "1", "aa"};
  now.plugins["backend"] = {"reference", "2", "bb"};
  now.device["name"] = "another card";
  BOOST_TEST(mentions(text(), "backend plugin a was 1, checksum aa, and is 2, checksum bb"));
  BOOST_TEST(mentions(text(), "device name was a card, and is another card"));
  BOOST_TEST(!fails());
}

BOOST_AUTO_TEST_CASE(json_and_markdown_give_each_cells_outcome) {
  set_time(now, 5);
  newer.cells[2].status = CellStatus::wrong;
  newer.cells[2].reason = "a|b <img>";
  newer.cells[3].id = "renamed";
  const Regressions found = find_regressions(older, newer, {});
  const Json json = Json::parse(write_json(found));
  BOOST_TEST(json["fails"].get<bool>());
  Row outcomes;
  for (const Json& cell : json["cells"]) {
    outcomes.push_back(cell["outcome"]);
  }
  BOOST_TEST(outcomes == Row({"same", "slower", "broken", "new", "missing"}));
  const Json& slower = json["cells"][1];
  BOOST_TEST(slower["change"].get<double>() == 0.25, boost::test_tools::tolerance(1e-9));
  BOOST_TEST((slower["change_low"] < 0.25 && slower["change_high"] > 0.25));
  BOOST_TEST((json["cells"][2]["reason"] == "a|b <img>" && !json["cells"][2].contains("new_ms")));
  for (const char* part : {"compare: FAILED", "| a | O1 fp16 | 4.000 | 5.000 | \\+25.0% |",
                           "| SLOWER |", R"(a\|b &lt;img&gt;)"}) {
    BOOST_TEST(mentions(found.markdown(), part));
  }
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
