// Tasks, oracles and profiles, as a user runs them.
#include "support/shell.hpp"

namespace bh::host::test {

BOOST_FIXTURE_TEST_SUITE(cli_tasks, Shell)

BOOST_AUTO_TEST_CASE(each_task_reports_what_it_has) {
  const Outcome outcome = run("runs/small.yaml --out r --set amp=O1 --set "
                              "'matrix.task=[train,forward_backward,forward,inference]'");
  BOOST_TEST(mentions(outcome.out, "4 of 4 cells"));
  BOOST_TEST(mentions(outcome.out, "p99"));
  BOOST_TEST(mentions(read_text(path() / "r/report.md"), "backward ms"));
  const Json all = cells();
  for (std::size_t i = 0; i < all.size(); ++i) {
    BOOST_TEST(all[i].contains("loss") == (i < 2));
    BOOST_TEST(all[i].contains("latency_ms") == (i == 3));
    BOOST_TEST(all[i]["verification"]["output"].is_null() == (i < 2));
    BOOST_TEST(text_of(all[i]["optimizer"]) == (i == 0 ? "sgd" : "none"));
    BOOST_TEST((all[i]["settings"]["loss_scale"] == "dynamic") == (i == 0));
  }
  BOOST_TEST(all[2]["peak_memory_bytes"].get<int>() < all[1]["peak_memory_bytes"].get<int>());
}

BOOST_AUTO_TEST_CASE(latencies_agree_with_the_step_time_while_the_machine_slows_down) {
  const Outcome outcome =
      run("runs/small.yaml --plugin-dir \"$FAULTY\" --out r --task inference --set verify=false "
          "--set 'backend={name: faulty, fault: slows}' --set measure.steps=100");
  BOOST_TEST(outcome.code == 0, outcome.err);
  const Json cell = cells()[0];
  BOOST_TEST(cell["latency_ms"]["samples"].size() == 100U);
  BOOST_TEST(cell["latency_ms"]["p50"].get<double>() <
             1.25 * cell["step_ms"]["median"].get<double>());
}

BOOST_AUTO_TEST_CASE(conv_layers_counts_each_convolution_once_and_lines_cells_up) {
  const Outcome outcome =
      run("runs/small.yaml --out r --set model=resnet18_cifar --set batch=2 --set amp=O0 "
          "--set verify=false --set conv_layers=true --set backend=reference --set "
          "'matrix.seed=[0,1]'");
  BOOST_TEST(outcome.code == 0, outcome.err);
  BOOST_TEST(mentions(outcome.out, "[2] us"));
  const Json rows = cells()[0]["conv_layers"]["rows"];
  BOOST_TEST(rows.size() == 3 * 11 - 1U); // The stem has no data gradient.
  double forward_flops = 0;
  for (const Json& row : rows) {
    forward_flops +=
        row["pass"] == "forward" ? row["count"].get<double>() * row["flops"].get<double>() : 0;
    BOOST_TEST(row["ms"].get<double>() > 0);
    BOOST_TEST(row["floor_ms"].get<double>() > 0);
  }
  BOOST_TEST(forward_flops == 2 * 2 * (555'422'720 - 5120.0)); // All but the classifier's.
  BOOST_TEST(text_of(rows[2]["shape"]) == "64>64 32x32 k3 p1");
  BOOST_TEST(rows[2]["count"].get<int>() == 4);
}

BOOST_AUTO_TEST_CASE(settings_that_the_task_cannot_use_are_refused) {
  for (const auto& [sets, message] : std::map<std::string, std::string>{
           {"--set task=forward --set epochs=1", "epochs need the task train"},
           {"--set loss=sum --set epochs=1", "the loss cross_entropy"},
           {"--set task=inference --set input_grad=true", "has no backward pass"},
           {"--set model=conv_stack --set loss=cross_entropy", "loss: mse"}}) {
    const Outcome outcome = run("runs/small.yaml " + sets);
    BOOST_TEST(outcome.code == 2, sets);
    BOOST_TEST(mentions(outcome.err, message));
  }
}

BOOST_AUTO_TEST_CASE(faults_in_the_wiring_and_in_the_inputs_gradient_are_found) {
  const std::string faulty =
      "runs/small.yaml --plugin-dir \"$FAULTY\" --out r --force --set backend=faulty ";
  BOOST_TEST(run(faulty + "--set backend.fault=wiring --set task=inference").code == 1);
  BOOST_TEST(mentions(cells()[0]["reason"], "(add by fp64 loop) in step 1"));
  BOOST_TEST(
      run(faulty + "--set backend.fault=input --set task=forward_backward --set input_grad=true")
          .code == 1);
  BOOST_TEST(mentions(cells()[0]["reason"], "input.grad from stem (conv_backward_data"));
}

BOOST_AUTO_TEST_CASE(every_choice_of_oracle_gives_fp64) {
  const Outcome outcome = run("runs/small.yaml --out r --set 'matrix.oracle=[auto,fp64,fp32]'");
  BOOST_TEST(mentions(outcome.out, "Verified against the fp64 reference: 3 of 3 cells"));
}

BOOST_AUTO_TEST_CASE(a_profile_on_the_cpu_has_ops_layers_and_a_trace) {
  const Outcome outcome = run("runs/small.yaml --profile --out r");
  BOOST_TEST(mentions(outcome.out, "conv_backward_weights"));
  BOOST_TEST(mentions(read_text(path() / "r/profile/1.txt"), "8x4x6x6 > 8x5x3x3"));
  const Json profile = cells()[0]["profile"];
  BOOST_TEST(!profile.contains("kernels"));
  BOOST_TEST(profile["ceilings"]["bytes_per_second"].get<double>() > 1e8);
  const auto stem =
      std::find_if(profile["layers"].begin(), profile["layers"].end(),
                   [](const Json& row) { return row["layer"] == "stem" && row["ops"] == "conv"; });
  BOOST_TEST((*stem)["flops"].get<double>() == 2 * (8 * 36) * (4 * 27));
  BOOST_TEST((*stem)["bytes"].get<double>() == 4 * (8 * 36 * (3 + 4) + 4 * 27));
  const Json trace = Json::parse(read_text(path() / "r" / text_of(profile["trace"])));
  BOOST_TEST(trace["traceEvents"].size() > 3 * profile["layers"].size());
}

BOOST_AUTO_TEST_CASE(a_profiler_plugin_adds_kernels_or_says_why_not) {
  const std::string command = "runs/small.yaml --profile --plugin-dir \"$FAULTY\" --out r --force";
  const Outcome outcome = run(command);
  for (const char* part : {"  kernel\n", "[idle]", "2 records were LOST"}) {
    BOOST_TEST(mentions(outcome.out, part));
  }
  const Json profile = cells()[0]["profile"];
  const double parts = 3 * (static_cast<double>(profile["layers"].size()) + 1);
  BOOST_TEST(std::abs(profile["attributed_share"].get<double>() - parts / (parts + 1)) < 1e-9);
  BOOST_TEST(profile["layers"].back()["kernels"].dump() == R"(["kernel"])");

  const Outcome busy = run(command, "MOCK_PROFILER_IS_BUSY=1");
  BOOST_TEST(busy.code == 0);
  BOOST_TEST(mentions(busy.out, "No kernel table: another tool is attached"));
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
