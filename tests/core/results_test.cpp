#include "base/files.hpp"
#include "base/json.hpp"
#include "results/results.hpp"
#include "results/stored.hpp"
#include "results/warnings.hpp"
#include "scenario/fingerprint.hpp"
#include "support/made_up.hpp"

#include <fmt/format.h>

namespace bh::host::test {
namespace {

constexpr const char* four_levels = "cases: [{amp: O0}, {precision: tf32}, {amp: O1}, {amp: O2}]";

using enum Reference;

double speedup(const CellResult& cell, Reference kind) {
  return cell.against(kind).value().speedup;
}
std::string verdict(const CellResult& cell) {
  return name_of(cell.against(baseline).value().verdict);
}

} // namespace

BOOST_AUTO_TEST_SUITE(results, *boost::unit_test::tolerance(1e-9))

BOOST_AUTO_TEST_CASE(speedups_are_against_the_baseline_tf32_and_the_first_backend) {
  const auto cells = made_up(four_levels, {8, 4, 2, 1}).cells;
  BOOST_TEST(cells[2].speedup.value() == 4.0);
  BOOST_TEST(speedup(cells[2], tf32) == 2.0);
  BOOST_TEST(verdict(cells[2]) == "faster");
  const auto chosen =
      made_up(four_levels + std::string(", baseline: {amp: O2}"), {8, 4, 2, 1}).cells;
  BOOST_TEST(speedup(chosen[0], baseline) == 0.125);
  BOOST_TEST(speedup(two_by_two({8, 4, 6, 1}).cells[3], backend) == 4.0);
}

BOOST_AUTO_TEST_CASE(a_speedup_is_per_image) {
  BOOST_TEST(speedup(made_up("matrix: {accumulate_steps: [1, 4]}", {1, 2}).cells[1], baseline) ==
             2.0);
}

BOOST_AUTO_TEST_CASE(a_speedup_is_the_ratio_of_the_times_that_are_shown) {
  auto cells = made_up("matrix: {seed: [1, 2]}", {2, 2}).cells;
  set_rounds(cells[0], {10, 10, 10, 30, 30, 30, 30});
  set_rounds(cells[1], {10, 10, 10, 15, 30, 30, 30});
  add_comparisons(cells);
  BOOST_TEST(speedup(cells[1], baseline) == 2.0);
  BOOST_TEST(cells[1].against(baseline).value().high >= 2.0);
  BOOST_TEST(verdict(cells[1]) == "inconclusive");
}

BOOST_AUTO_TEST_CASE(the_fingerprint_of_release_0_1_can_still_be_worked_out) {
  const auto cells = expand_text("{model: resnet18_cifar, backend: reference, batch: 4}").cells;
  BOOST_TEST(old_fingerprint_of(cells, {}) == "1849c10e");
}

BOOST_AUTO_TEST_CASE(cells_that_are_wrong_or_did_less_work_get_no_speedup) {
  auto cells = made_up(four_levels, {8, 4, 2, 1}).cells;
  cells[0].status = CellStatus::wrong;
  warn(cells[3], "skips", "");
  warn(cells[2], "throttled", "");
  add_comparisons(cells);
  BOOST_TEST(!cells[0].speedup);
  BOOST_TEST(!cells[3].speedup);
  BOOST_TEST(cells[2].speedup.value() == 2.0);
}

BOOST_AUTO_TEST_CASE(emulated_and_unverified_cells_get_no_verdict) {
  auto cells = made_up(four_levels, {8, 4, 2, 1}).cells;
  cells[1].verified = false;
  cells[2].emulated = true;
  add_comparisons(cells);
  BOOST_TEST(verdict(cells[1]) + verdict(cells[2]) + verdict(cells[3]) == "nonenonefaster");
}

BOOST_AUTO_TEST_CASE(noise_and_a_launch_bound_step_are_warned_of) {
  CellResult cell = made_up("", {2}).cells[0];
  cell.enqueue_ms = 1.7;
  warn_of_figures(cell, true);
  BOOST_TEST(cell.warnings.empty());
  cell.enqueue_ms = 1.9;
  cell.step_ms->samples = {2, 2, 2, 2.2, 2.2, 2.2, 1.8, 1.8, 1.8, 2, 2, 2};
  warn_of_figures(cell, true);
  BOOST_TEST(has_warning(cell, "launch_bound"));
  BOOST_TEST(has_warning(cell, "noisy"));
}

BOOST_AUTO_TEST_CASE(a_target_counts_only_if_every_seed_reaches_it) {
  CellResult cell = made_up("target_accuracy: 0.8", {2}).cells[0];
  const auto train = [&](std::int64_t seed, const std::vector<double>& accuracies) {
    for (const double accuracy : accuracies) {
      record_epoch(cell, seed,
                   {.train_seconds = 10, .train = {}, .test = {0, accuracy}, .curve = {}});
    }
  };
  train(0, {0.8, 0.7, 0.9});
  train(1, {0.1, 0.2, 0.8});
  BOOST_TEST(cell.seconds_to_target.value() == 20.0);
  BOOST_TEST(cell.test_accuracy.value() == 0.85);
  BOOST_TEST(cell.test_accuracy_spread.value() == 0.1 / std::sqrt(2));
  train(2, {0.1, 0.2, 0.3});
  BOOST_TEST(!cell.seconds_to_target);
  BOOST_TEST(cell.epochs.size() == 3U);
}

BOOST_AUTO_TEST_CASE(cells_keep_their_order_and_a_failed_write_leaves_the_last_good_file) {
  const TempFolder folder;
  const RunPlan run_plan{made_up(four_levels, {8, 4, 2, 1})};
  const auto& cells = run_plan.cells;
  Results results(folder.path(), OnExisting::refuse, run_plan);
  results.add(3, cells[3]);
  results.add(1, cells[1]);
  std::filesystem::create_directory(folder.path() / "results.json.draft");
  BOOST_TEST(mentions(error_of([&] { results.add(0, cells[0]); }), "cannot write"));
  const Json left = Json::parse(read_text(folder.path() / "results.json"));
  BOOST_TEST(left["cells"].size() == 2U);
  BOOST_TEST(left["cells"][1]["speedup"].get<double>() == 4.0);
  BOOST_TEST(!left["complete"].get<bool>());
}

BOOST_AUTO_TEST_CASE(cells_of_a_large_run_wait_in_a_journal_that_readers_take_in) {
  const TempFolder folder;
  const auto file = folder.path() / "results.json";
  RunPlan run_plan{made_up(four_levels, {8, 4, 2, 1})};
  run_plan.notes = {std::string(4 << 20, 'x')};
  const auto& cells = run_plan.cells;
  {
    Results results(folder.path(), OnExisting::refuse, run_plan);
    results.add(2, cells[2]);
    results.add(0, cells[0]);
    BOOST_TEST(mentions(error_of([&] { Results(folder.path(), OnExisting::resume, run_plan); }),
                        "another run is writing"));
  }
  BOOST_TEST(Json::parse(read_text(file))["cells"].empty());
  append_to_file(file.string() + ".journal", write_json(cells[1]).substr(0, 100));
  BOOST_TEST(read_results(file).cells.size() == 2U);

  const Results resumed(folder.path(), OnExisting::resume, run_plan);
  BOOST_TEST((resumed.has(0) && !resumed.has(1) && resumed.has(2)));
  BOOST_TEST(Json::parse(read_text(file))["cells"][1]["speedup"].get<double>() == 4.0);
  BOOST_TEST(!std::filesystem::exists(file.string() + ".journal"));
}

BOOST_AUTO_TEST_CASE(a_damaged_field_is_refused_with_its_file_and_place) {
  const TempFolder folder;
  const Json whole = Json::parse(results_text(two_by_two({8, 4, 2, 1})));
  const auto error_with = [&](const std::string& change) {
    const std::string text = whole.patch(Json::parse("[" + change + "]")).dump();
    return error_of([&] { read_results(folder.write("r.json", text)); });
  };
  for (const auto& [place, value, message] : std::vector<std::array<std::string, 3>>{
           {"/cells/1/batch", "0", "is out of range"},
           {"/cells/1/batch", "\"4\"", "should be a whole number"},
           {"/cells/1/status", "\"okay\"", "is not known"},
           {"/cells/1/step_ms/median", "null", "should be a number"},
           {"/cells/1/step_ms/samples", "[]", "is empty"},
           {"/cells/1/step_ms/samples/2", "-1", "is out of range"},
           {"/cells/1/settings", "[]", "should be an object"},
           {"/cells/1/settings/ranks", "0", "should be a positive number"},
           {"/cells/1/settings/backend/label", "1", "should be a string"},
           {"/environment/cpu_threads", "4294967296", "is out of range"}}) {
    const std::string error =
        error_with(fmt::format(R"({{"op": "replace", "path": "{}", "value": {}}})", place, value));
    BOOST_TEST(mentions(error, "r.json: "));
    BOOST_TEST(mentions(error, fmt::format("{}: {}", place, message)));
  }
  BOOST_TEST(mentions(error_with(R"({"op": "remove", "path": "/cells/1/step_ms"})"),
                      "/cells/1: lacks \"step_ms\""));
  BOOST_TEST(error_with(R"({"op": "add", "path": "/cells/1/later", "value": 1})") ==
             "nothing was thrown");
}

BOOST_AUTO_TEST_CASE(a_figure_that_is_not_finite_is_stored_as_null_and_differs_from_none) {
  CellResult cell = made_up("", {2}).cells[0];
  cell.loss = HUGE_VAL;
  const std::string text = write_json(cell);
  BOOST_TEST(mentions(text, R"("loss":null)"));
  const auto read = read_json<CellResult>(JsonDocument(text).reader());
  BOOST_TEST(std::isnan(read.loss.value()));
  BOOST_TEST(!read.loss_scale);
  BOOST_TEST(write_json(read) == text);
}

BOOST_AUTO_TEST_CASE(joined_runs_keep_their_own_pairs_and_are_compared_with_each_other) {
  const ResultsDocument monday = two_by_two({8, 4, 6, 1});
  ResultsDocument tuesday = two_by_two({4, 2, 2, 1});
  tuesday.environment.started = "2030-01-02T00:00:00Z";
  for (CellResult& cell : tuesday.cells) {
    cell.lineup = "second";
  }
  const ResultsDocument joined = join_results({join_results({monday, tuesday}), monday});
  BOOST_REQUIRE(joined.cells.size() == 8U);
  const CellResult& cell = joined.cells[6];
  BOOST_TEST(cell.run == "2030-01-02");
  BOOST_TEST(speedup(cell, backend) == 2.0);
  BOOST_TEST(cell.against(backend).value().paired);
  BOOST_TEST(speedup(cell, run) == 3.0);
  BOOST_TEST(!cell.against(run).value().paired);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
