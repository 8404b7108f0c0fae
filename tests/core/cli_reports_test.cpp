// Measurements, reports and comparisons, as a user runs them.
#include "report/files.hpp"
#include "report/regressions.hpp"
#include "report/terminal.hpp"
#include "results/stored.hpp"
#include "support/shell.hpp"

#include <bench_host/random.hpp>

namespace bh::host::test {
namespace {

/// An epoch of it takes a fraction of a second.
constexpr const char* tiny_model =
    "{input: [3, 2, 2], classes: 10, layers: [conv: {out: 2, kernel: 1}, "
    "linear: {out: classes}]}";

/// A run with every kind of figure. The tests share it, since measuring the ceilings takes seconds.
struct FullRun : Shell {
  static const FullRun& get() {
    static const FullRun once;
    return once;
  }

  FullRun() {
    write("tiny.yaml", tiny_model);
    outcome =
        run("runs/small.yaml --plugin-dir \"$FAULTY\" --out r --set model=tiny.yaml --profile "
            "--set conv_layers=true --set epochs=1 --set batch=256 "
            "--set 'matrix.grad_reset=[zero,zero_flat]'");
  }

  Outcome outcome = {};
};

/// Cuts each list to its first three items, which have all the fields that the others have.
void shorten_lists(Json& json) {
  if (json.is_array() && json.size() > 3) {
    json.erase(json.begin() + 3, json.end());
  }
  if (json.is_structured()) {
    std::for_each(json.begin(), json.end(), shorten_lists);
  }
}

/// One place in the document for each field, list and map that it has.
std::vector<Json::json_pointer> places_of_fields(const Json& json) {
  std::set<std::string> shapes;
  std::vector<Json::json_pointer> places;
  const Json leaves = json.flatten();
  for (const auto& [leaf, value] : leaves.items()) {
    for (Json::json_pointer place(leaf); !place.empty(); place.pop_back()) {
      std::string shape = place.to_string();
      std::erase_if(shape, [](char c) { return c >= '0' && c <= '9'; });
      if (shapes.insert(shape).second) {
        places.push_back(place);
      }
    }
  }
  return places;
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(cli_reports, Shell)

BOOST_AUTO_TEST_CASE(report_remakes_the_same_files_from_results_alone) {
  const Outcome& first = FullRun::get().outcome;
  fs::copy(FullRun::get().path() / "r", path() / "r", fs::copy_options::recursive);
  write("elsewhere/results.json", read_text(path() / "r/results.json"));
  BOOST_TEST(run("report elsewhere").code == 0);
  for (const char* name :
       {"report.html", "report.md", "results.csv", "chart.svg", "results.json"}) {
    BOOST_TEST(!read_text(path() / "r" / name).empty());
    BOOST_TEST((read_text(path() / "r" / name) == read_text(path() / "elsewhere" / name)), name);
  }
  BOOST_TEST('\n' + run("report r/results.json").out == first.out);
  BOOST_TEST(mentions(run("report r --details").out, "backward ms"));
  BOOST_TEST(!mentions(first.out, "backward ms"));
  write("copy.json", read_text(path() / "r/results.json"));
  BOOST_TEST(mentions(run("report copy.json").out, "results/report/"));
  BOOST_TEST(!fs::exists(path() / "report.md"));
}

BOOST_AUTO_TEST_CASE(the_command_in_a_report_repeats_its_cell) {
  run("runs/small.yaml --out=r --filter . --set explain=false --set "
      "\"matrix.backend=[reference,{name: reference, "
      "label: 'it''s (b)'}]\"");
  const std::string page = read_text(path() / "r/report.html");
  const std::size_t start = page.rfind("<code>bench-host ") + 17;
  const Outcome again = run(page.substr(start, page.find("</code>", start) - start) + " --dry-run");
  BOOST_TEST(again.out == text_of(cells()[1]["id"]) + '\n', again.err);
}

BOOST_AUTO_TEST_CASE(runs_are_joined_compared_and_never_overwritten) {
  const std::string faulty =
      "runs/small.yaml --plugin-dir \"$FAULTY\" --set 'backend={name: faulty, label: mine}' "
      "--set explain=false ";
  run(faulty + "--out old");
  run(faulty + "--out new --set backend.fault=nan");
  BOOST_TEST(run("compare old old").code == 0);
  BOOST_TEST(run("compare new old --threshold 2%").code == 0);
  const Outcome broken = run("compare old/results.json new");
  BOOST_TEST(broken.code == 1);
  BOOST_TEST(mentions(broken.out, "Stopped working"));
  const Outcome json = run("compare old new --format json");
  BOOST_TEST(json.code == 1);
  BOOST_TEST(text_of(Json::parse(json.out)["cells"][0]["outcome"]) == "broken");
  BOOST_TEST(mentions(run("compare old new --format markdown").out, "| BROKEN |"));

  BOOST_TEST(run("report old new --out r --export gbench").code == 0);
  BOOST_TEST(cells().size() == 2U);
  BOOST_TEST(fs::exists(path() / "r/gbench.json"));
  write("junk.json", "{\"format\": 1, \"cel");
  write("later.json", "{\"format\": 2}");
  write("deep.json", std::string(100'000, '['));
  for (const auto& [arguments, message] : std::map<std::string, std::string>{
           {"report", "usage"},
           {"report old new --out r", "--force"},
           {"report old new --out old --force", "which it is made from"},
           {"report old --export csv", "gbench"},
           {"report old --filter O7", "no cell matches"},
           {"compare old new --format md", "markdown"},
           {"report missing", "cannot read it"},
           {"report junk.json", "not a whole JSON file"},
           {"report deep.json", "nested too deeply"},
           {"report later.json", "a later bench-host"},
           {"report r/gbench.json", "lacks \"format\""},
           {"compare old r", "several runs"},
           {"compare old new --threshold -1", "--threshold"},
           {"runs/small.yaml --set target_accuracy=85", "Did you mean 0.85?"}}) {
    const Outcome outcome = run(arguments);
    BOOST_TEST(outcome.code == 2, arguments);
    BOOST_TEST(mentions(outcome.err, message));
  }
}

BOOST_AUTO_TEST_CASE(phases_layers_and_the_profile_add_up_to_the_timed_step,
                     *boost::unit_test::tolerance(1e-9)) {
  run("runs/small.yaml --out r --profile");
  const Json cell = cells()[0];
  const auto sum_of = [](const Json& rows, const char* key) {
    double sum = 0;
    for (const Json& row : rows) {
      sum += row[key].get<double>();
    }
    return sum;
  };
  const auto phase = [&](const char* name) { return cell["phases"][name]["ms"].get<double>(); };
  const double step = cell["step_ms"]["median"];
  BOOST_TEST(sum_of(cell["phases"], "ms") == step);
  BOOST_TEST(sum_of(cell["profile"]["layers"], "device_ms") == step);
  BOOST_TEST(sum_of(cell["launch_groups"], "ms") == phase("forward") + phase("backward"));
  BOOST_TEST(cell["outside_plan_ms"]["update"].get<double>() == phase("update"));
  BOOST_TEST(cell["cpu_wait"].size() == 3U);
}

BOOST_AUTO_TEST_CASE(a_monitor_gives_clocks_energy_and_warnings) {
  const Outcome outcome =
      run("runs/small.yaml --plugin-dir \"$FAULTY\" --out r --set measure.max_time=0.6 "
          "--set 'matrix.grad_reset=[zero,zero_flat]'",
          "MOCK_MONITOR_IS_ON=1");
  BOOST_TEST(mentions(outcome.out, "throttled by heat in 3 of 3 rounds, down to 900 MHz"));
  BOOST_TEST(mentions(outcome.out, "shared with 1 other process\n"));
  const Json cell = cells()[1];
  BOOST_TEST(cell["versus"]["baseline"]["paired"].get<bool>());
  const double watts = 1000 * cell["telemetry"]["joules_per_step"].get<double>() /
                       cell["step_ms"]["median"].get<double>();
  BOOST_TEST(watts == 200.0, boost::test_tools::tolerance(0.2));
}

BOOST_AUTO_TEST_CASE(throughput_is_in_tokens_or_samples_where_the_input_is_no_image) {
  write("words.yaml", "{input: [5], input_type: tokens, vocabulary: 7, classes: 7, layers: "
                      "[embedding: {count: 7, out: 4}, linear: {out: 7, flatten: false}]}");
  write("rows.yaml", "{input: [6], input_type: values, classes: 2, layers: [linear: {out: 2}]}");
  const Outcome outcome = run("runs/small.yaml --out r --set explain=false --set task=inference "
                              "--set 'matrix.model=[words.yaml,rows.yaml]'");
  BOOST_TEST(mentions(outcome.out, " tokens/s"));
  BOOST_TEST(mentions(outcome.out, " samples/s"));
  BOOST_TEST(!mentions(outcome.out, "img/s"));
  const Json all = cells();
  BOOST_TEST(all[0]["tokens_per_second"].get<double>() *
                     all[0]["step_ms"]["median"].get<double>() ==
                 8 * 5 * 1000.0,
             boost::test_tools::tolerance(1e-9));
  BOOST_TEST(all[1]["least_bytes_per_step"].get<int>() == 4 * (8 * 6 + 6 * 2 + 2 + 8 * 2));
}

BOOST_AUTO_TEST_CASE(each_seed_trains_as_it_would_alone) {
  write("tiny.yaml", tiny_model);
  const std::string train =
      "runs/small.yaml --out r --force --set epochs=2 --set batch=256 --set deterministic=true "
      "--set explain=false --set model=tiny.yaml ";
  const Outcome outcome = run(train + "--set seeds=2 --set target_accuracy=0.2");
  BOOST_TEST(mentions(outcome.err, "training will take about"));
  BOOST_TEST(mentions(outcome.out, "s to target"));
  BOOST_TEST(mentions(outcome.out, "% ±"));
  const Json seeds = cells()[0]["seeds"];
  BOOST_TEST((seeds[0]["accuracy_by_epoch"] != seeds[1]["accuracy_by_epoch"]));
  run(train + "--set seed=1");
  BOOST_TEST((cells()[0]["seeds"][0]["accuracy_by_epoch"] == seeds[1]["accuracy_by_epoch"]));
}

BOOST_AUTO_TEST_CASE(a_damaged_results_file_is_refused_or_reported_whole) {
  Json whole = Json::parse(read_text(FullRun::get().path() / "r/results.json"));
  shorten_lists(whole);
  const ResultsDocument intact = read_results(write("intact.json", whole.dump()));
  const std::vector<Json::json_pointer> places = places_of_fields(whole);
  const Json wrong_values = Json::parse(R"([null, "", -1, 0, 1e300, [], {}, true])");
  std::size_t refused = 0;
  for (std::size_t i = 0; i < 2 * places.size(); ++i) {
    Json damaged = whole;
    const Json::json_pointer& place = places[i / 2];
    if (Json& holder = damaged[place.parent_pointer()]; i % 2 == 0 && holder.is_object()) {
      holder.erase(place.back());
    } else {
      damaged[place] = wrong_values[random_bits(1, i) % wrong_values.size()];
    }
    const std::string error = error_of([&] {
      const ResultsDocument results = read_results(write("damaged.json", damaged.dump()));
      const Overview overview(results);
      for (const auto render :
           {render_html, render_chart, render_markdown, render_csv, render_gbench}) {
        render(overview);
      }
      render_terminal(overview, true, i % 4 < 2);
      find_regressions(intact, results, {}).text();
      render_chart(Overview(join_results({intact, results})));
    });
    refused += mentions(error, "a damaged one") ? 1 : 0;
    BOOST_TEST((error == "nothing was thrown" || mentions(error, "a damaged one")),
               place.to_string() << ": " << error);
  }
  BOOST_TEST(refused > 100U);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
