#include "report/table.hpp"
#include "results/cell_record.hpp"
#include "results/json.hpp"
#include "results/results.hpp"
#include "support/support.hpp"

namespace bh::host::test {
namespace {

/// Records for fp32, tf32, O1 and O2, at 8, 4, 2 and 1 ms.
std::vector<Json> four_records() {
  std::vector<Json> records;
  double ms = 16;
  for (const Cell& cell :
       expand_text("{model: resnet18_cifar, backend: reference, batch: 4, cases: "
                   "[{amp: O0}, {precision: tf32}, {amp: O1}, {amp: O2}]}")
           .cells) {
    ms /= 2;
    records.push_back(describe_cell(cell));
    records.back().update({{"status", "ok"},
                           {"emulated", false},
                           {"step_ms", {{"median", ms}}},
                           {"images_per_second", 4000 / ms}});
  }
  return records;
}

Json saved(const std::vector<Json>& records, int preferred = -1) {
  const TempFolder folder;
  Results results(folder.path(), false, {{"name", "test"}}, {}, {});
  for (const Json& record : records) {
    results.add(record, &record - records.data() == preferred);
  }
  return Json::parse(read_text(folder.path() / "results.json"));
}

} // namespace

BOOST_AUTO_TEST_SUITE(results)

BOOST_AUTO_TEST_CASE(speedups_are_against_the_baseline_and_against_tf32) {
  const Json cells = saved(four_records())["cells"];
  BOOST_TEST(cells[2]["speedup"].get<double>() == 4);
  BOOST_TEST(cells[2]["speedup_over_tf32"].get<double>() == 2);
  BOOST_TEST(saved(four_records(), 3)["cells"][0]["speedup"].get<double>() == 0.125);
}

BOOST_AUTO_TEST_CASE(cells_that_are_wrong_or_did_less_work_get_no_speedup) {
  std::vector<Json> records = four_records();
  records[0]["status"] = "wrong";
  records[3]["warnings"].push_back("every sample holds a skipped update");
  const Json cells = saved(records)["cells"];
  BOOST_TEST(!cells[0].contains("speedup"));
  BOOST_TEST(!cells[3].contains("speedup"));
  BOOST_TEST(cells[2]["speedup"].get<double>() == 2);
}

BOOST_AUTO_TEST_CASE(the_median_leaves_out_samples_with_a_skipped_update) {
  Timing timing;
  timing.samples = {5, 1, 1, 7};
  timing.skipping_samples = {1, 2};
  BOOST_TEST(timing.median() == 6);
}

BOOST_AUTO_TEST_CASE(a_failed_write_leaves_the_last_good_file) {
  const TempFolder folder;
  Results results(folder.path(), false, {}, {}, {});
  results.add(four_records()[0], false);
  std::filesystem::create_directory(folder.path() / "results.json.draft");
  BOOST_TEST(mentions(error_of([&] { results.add(four_records()[1], false); }), "cannot write"));
  const Json left = Json::parse(read_text(folder.path() / "results.json"));
  BOOST_TEST(left["cells"].size() == 1U);
  BOOST_TEST(!left["complete"].get<bool>());
}

BOOST_AUTO_TEST_CASE(the_table_marks_emulation_synthetic_accuracy_and_failures) {
  std::vector<Json> records = four_records();
  records[1].update({{"status", "unsupported"}, {"reason", "no\x1b[2J TF32"}});
  records[2].update({{"emulated", true}, {"test_accuracy", 0.5}});
  const std::string table = render_table(saved(records));
  for (const char* part :
       {"synthetic data", "~2.000", "~4.00x", "*50.0%", "* accuracy on synthetic data",
        "O0 tf32: unsupported: no [2J TF32", "NOT verified"}) {
    BOOST_TEST(mentions(table, part));
  }
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
