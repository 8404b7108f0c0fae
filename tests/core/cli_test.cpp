// The program, as a user runs it.
#include "base/utf8.hpp"
#include "support/shell.hpp"
#include "sweep/largest_batch.hpp"

#include <random>

namespace bh::host::test {

BOOST_FIXTURE_TEST_SUITE(cli, Shell)

BOOST_AUTO_TEST_CASE(a_run_prints_a_verified_table_and_then_its_folder) {
  const Outcome outcome = run("runs/small.yaml --set 'matrix.amp=[O0,O1,O2]'");
  BOOST_TEST(outcome.code == 0, outcome.err);
  BOOST_TEST(mentions(outcome.out, "Verified against the fp64 reference: 3 of 3 cells"));
  BOOST_TEST(mentions(outcome.err, "[3/3] model=small,backend=reference,amp=O2"));
  BOOST_TEST(outcome.err.find('\r') == std::string::npos);
  const std::size_t last = outcome.out.rfind("results/small/");
  const std::string folder = outcome.out.substr(last, outcome.out.size() - last - 1);
  const Json results = Json::parse(read_text(path() / folder / "results.json"));
  BOOST_TEST(results["format"].get<int>() == 1);
  BOOST_TEST(results["complete"].get<bool>());
  BOOST_TEST(results["cells"][1]["step_ms"]["samples"].size() == 3U);
  BOOST_TEST(results["cells"][1]["emulated"].get<bool>());
}

BOOST_AUTO_TEST_CASE(a_planted_fault_costs_its_own_cell_and_is_named) {
  const std::vector<std::tuple<std::string, std::string, std::string>> faults{
      {"border", "wrong", "(conv_backward_data"},
      {"gradient", "wrong", "from shortcut (conv_backward_weights"},
      {"tf32", "wrong", "from stem (conv by"},
      {"nan", "wrong", "global_avg_pool (avg_pool by fp64 loop) in step 1 is not finite"},
      {"mask", "wrong", "(relu_backward"},
      {"whole", "wrong", "in step 1 is off by 0.25"},
      {"crash", "failed", "crashed (Segmentation fault)"},
      {"refuse", "unsupported", "cannot run fc (linear)"},
      {"memory", "out_of_memory", "out of host memory"},
      {"none", "ok", ""}};
  const Outcome outcome =
      run("runs/small.yaml --plugin-dir \"$FAULTY\" --out r --set backend=faulty --set "
          "'matrix.backend.fault=[border,gradient,tf32,nan,mask,whole,crash,refuse,memory,none]'");
  BOOST_TEST(outcome.code == 1);
  BOOST_TEST(outcome.out.find("chatter") == std::string::npos);
  const Json all = cells();
  BOOST_REQUIRE(all.size() == faults.size());
  for (std::size_t i = 0; i < faults.size(); ++i) {
    const auto& [fault, status, reason] = faults[i];
    BOOST_TEST(text_of(all[i]["backend"]) == "faulty:fault=" + fault);
    BOOST_TEST(text_of(all[i]["status"]) == status);
    BOOST_TEST(mentions(all[i]["reason"], reason));
    BOOST_TEST(all[i].contains("speedup") == (status == "ok"));
  }
}

BOOST_AUTO_TEST_CASE(a_sensitive_network_is_verified_and_its_error_reported) {
  write("nets/small.yaml", R"(
    input: [3, 32, 32]
    classes: 10
    blocks: {stage: {layers: [conv: {out: 16, kernel: 3, pad: 1}, batch_norm, max_pool: {kernel: 2}]}}
    layers: [stage: {repeat: 4}, linear: {out: 32}, relu, linear: {out: classes}])");
  const Outcome outcome = run("runs/small.yaml --set precision=bf16 --out r");
  BOOST_TEST(outcome.code == 0, outcome.out);
  BOOST_TEST(cells()[0]["verified"].get<bool>());
  BOOST_TEST(cells()[0]["verification"]["error"].get<double>() > 0.05);
}

BOOST_AUTO_TEST_CASE(a_network_without_batch_norm_is_verified) {
  write("nets/small.yaml", R"(
    input: [3, 16, 16]
    classes: 10
    blocks:
      unit: {layers: [conv: {out: 16, kernel: 3, pad: 1, bias: true}, relu]}
      stage: {layers: [unit: {repeat: 4}, max_pool: {kernel: 2}]}
    layers: [stage: {repeat: 3}, linear: {out: 32}, relu, linear: {out: classes}])");
  BOOST_TEST(run("runs/small.yaml --set precision=bf16 --out r").code == 0);
  BOOST_TEST(cells()[0]["verified"].get<bool>());
}

BOOST_AUTO_TEST_CASE(a_gamma_that_a_later_batch_norm_undoes_is_verified) {
  write("nets/small.yaml", R"(
    input: [3, 16, 16]
    classes: 10
    layers: [conv: {out: 16, kernel: 3}, batch_norm, relu, max_pool: {kernel: 2}, batch_norm,
             linear: {out: classes}])");
  BOOST_TEST(run("runs/small.yaml --set amp=O1 --out r").code == 0);
  BOOST_TEST(cells()[0]["verified"].get<bool>());
}

BOOST_AUTO_TEST_CASE(a_cell_that_rounding_leaves_no_room_to_judge_is_timed_without_a_verdict) {
  write("nets/small.yaml", R"(
    input: [3, 8, 8]
    classes: 10
    blocks: {unit: {layers: [conv: {out: 8, kernel: 3, pad: 1}, batch_norm, silu]}}
    layers: [unit: {repeat: 100}, linear: {out: classes}])");
  const Outcome outcome =
      run("runs/small.yaml --plugin-dir \"$FAULTY\" --out r --set task=forward "
          "--set precision=bf16 --set 'matrix.backend=[reference,planted_cpu]'");
  BOOST_TEST(outcome.code == 0, outcome.out);
  BOOST_TEST(mentions(outcome.out, "NOT verified, as rounding noise could hide"));
  BOOST_TEST(cells()[0]["verified"].get<bool>()); // Its groups can be seen.
  const Json hidden = cells()[1];
  BOOST_TEST(!hidden["verified"].get<bool>());
  BOOST_TEST(mentions(hidden["verification"]["inconclusive"], "the output"));
  BOOST_TEST(hidden["verification"]["seconds"].get<double>() > 0);
  BOOST_TEST(text_of(hidden["versus"]["baseline"]["verdict"]) == "none");
}

BOOST_AUTO_TEST_CASE(an_optimizer_that_does_not_keep_its_rule_is_wrong) {
  BOOST_TEST(run("runs/small.yaml --out r --set \"optimizer={path: '$FAULTY/idle.so'}\"").code ==
             1);
  BOOST_TEST(text_of(cells()[0]["status"]) == "wrong");
  BOOST_TEST(mentions(cells()[0]["reason"], "the update of"));
  BOOST_TEST(!cells()[0].contains("speedup"));
}

BOOST_AUTO_TEST_CASE(unsupported_cells_fail_the_run_only_if_strict_or_alone) {
  use_all_plugins();
  const std::string faulty = "runs/small.yaml --plugin-dir \"$FAULTY\" --set backend=faulty ";
  BOOST_TEST(run(faulty + "--set 'matrix.backend.fault=[refuse,none]'").code == 0);
  BOOST_TEST(run(faulty + "--set 'matrix.backend.fault=[refuse,none]' --strict").code == 1);
  BOOST_TEST(run(faulty + "--set backend.fault=refuse --in-process").code == 1);
  BOOST_TEST(run("runs/small.yaml --set backend=cudnn --device cpu --out r").code == 1);
  BOOST_TEST(text_of(cells()[0]["status"]) == "unsupported");
}

BOOST_AUTO_TEST_CASE(a_stand_in_is_never_shown_as_cifar) {
  write(
      "tiny.yaml",
      "{input: [3, 32, 32], classes: 10, layers: [avg_pool: {kernel: 8}, linear: {out: classes}]}");
  const std::string command =
      "amp_cifar --device cpu --set backend=reference --set model=tiny.yaml --set amp=O0 "
      "--set batch=128 --set epochs=1 --set measure.steps=2 --out r --force";
  const Outcome stand_in = run(command);
  BOOST_TEST(stand_in.code == 0, stand_in.err);
  BOOST_TEST(mentions(stand_in.out, "SYNTHETIC data"));
  BOOST_TEST(mentions(stand_in.out, "bench-host data fetch cifar10"));
  BOOST_TEST(cells()[0]["data"].dump() == R"({"name":"synthetic","stands_in_for":"cifar10"})");
  BOOST_TEST(cells()[0]["test_accuracy"].get<double>() > 0.5);

  write_cifar10(path() / "data/cifar-10-batches-bin");
  const Outcome real = run(command);
  BOOST_TEST(real.out.find("ynthetic") == std::string::npos);
  BOOST_TEST(text_of(cells()[0]["data"]["name"]) == "cifar10");
  BOOST_TEST(cells()[0]["epochs"][0]["steps"].get<int>() == 391);
  BOOST_TEST(cells()[0]["epochs"][0]["test_batches"].get<int>() == 100);
}

BOOST_AUTO_TEST_CASE(results_are_not_overwritten_unasked) {
  write("r/results.json", "earlier");
  BOOST_TEST(run("runs/small.yaml --out r").code == 2);
  BOOST_TEST(read_text(path() / "r/results.json") == "earlier");
  BOOST_TEST(run("runs/small.yaml --out r --force").code == 0);
  BOOST_TEST(cells().size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_dry_run_lists_the_filtered_cells_and_writes_nothing) {
  const Outcome outcome =
      run("runs/small.yaml --set 'matrix.amp=[O0,O1,O2]' --filter 'amp=O[02]' --dry-run");
  BOOST_TEST(outcome.out == "model=small,backend=reference,amp=O0,precision=fp32,batch=8\n"
                            "model=small,backend=reference,amp=O2,precision=fp16,batch=8\n");
  BOOST_TEST(!fs::exists(path() / "results"));
}

BOOST_AUTO_TEST_CASE(bad_usage_exits_with_2_and_runs_nothing) {
  for (const auto& [arguments, message] : std::map<std::string, std::string>{
           {"", "Usage:"},
           {"amp_cifra", "Did you mean \"amp_cifar\"?"},
           {"missing.yaml", "there is no file"},
           {"runs/small.yaml --dryrun", "Did you mean \"--dry-run\"?"},
           {"runs/small.yaml amp=O1", "did not expect \"amp=O1\""},
           {"runs/small.yaml --filter '('", "not a regular expression"},
           {"runs/small.yaml --filter O7", "no cell matches"},
           {"runs/small.yaml --device 99", "cannot use GPU 99"},
           {"runs/small.yaml --out nets/small.yaml/r", "cannot write results"},
           {"runs/small.yaml --set 'matrix.seed=[1,2]' --in-process", "runs one cell"},
           {"list plugin", "Did you mean \"plugins\"?"},
           {"describe resnet18_cifar --force", "--force does not apply"}}) {
    const Outcome outcome = run(arguments);
    BOOST_TEST(outcome.code == 2, arguments);
    BOOST_TEST(mentions(outcome.err, message));
  }
  BOOST_TEST(!fs::exists(path() / "results"));
}

BOOST_AUTO_TEST_CASE(list_says_why_a_plugin_is_unavailable) {
  write("broken/junk.so", "not a library");
  const Outcome outcome = run("list plugins --plugin-dir broken --plugin-dir \"$FAULTY\"");
  for (const char* part :
       {"reference", "nesterov=false", "unavailable: cannot load", "needs version 99"}) {
    BOOST_TEST(mentions(outcome.out, part));
  }
}

BOOST_AUTO_TEST_CASE(the_small_commands_answer) {
  BOOST_TEST(run("--version").out == "bench-host " BH_VERSION "\n");
  BOOST_TEST(mentions(run("--help").out, "--set KEY=VALUE"));
  BOOST_TEST(mentions(run("list models").out, "resnet18_cifar"));
  BOOST_TEST(mentions(run("list scenarios").out, "amp_cifar"));
  BOOST_TEST(mentions(run("describe vgg16").out, "classifier.1.dropout"));
  BOOST_TEST(mentions(run("describe resnet18_cifar").out, "11,173,962"));
  BOOST_TEST(Json::parse(run("describe resnet18_cifar --json").out)["macs"].get<int>() ==
             555'422'720);
}

BOOST_AUTO_TEST_CASE(the_search_finds_the_largest_batch_whatever_the_probes_say_of_memory) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 600; ++trial) {
    const auto limit =
        static_cast<std::int64_t>(std::exp2(static_cast<double>(random() % 2100) / 100));
    // The share is exact, or claims too much or too little room, or says nothing.
    const double bias = std::array{1.0, 0.3, 3.0, 0.0}.at(trial % 4);
    std::vector<std::int64_t> tried;
    const std::int64_t found = largest_batch(
        [&](std::int64_t batch) {
          tried.push_back(batch);
          const double share =
              bias * static_cast<double>(batch + 5) / static_cast<double>(limit + 5);
          return batch <= limit ? std::optional(share) : std::nullopt;
        },
        2, most_batch);
    const std::int64_t best = limit < 2 ? 0 : std::min(limit, most_batch);
    BOOST_TEST((found <= best && found >= best - best / 32), limit << " gave " << found);
    BOOST_TEST(tried.size() <= (bias == 1 ? 11U : 24U), limit << " took " << tried.size());
    BOOST_TEST(std::ranges::max(tried) <= (bias == 1 ? limit + limit / 8 + 1 : 8 * limit), limit);
  }
}

BOOST_AUTO_TEST_CASE(any_bytes_pass_through_json_unchanged) {
  std::mt19937 random(1);
  const std::string bytes = "a\"\x80\xA0\xBE\xBF\xC0\xC3\xE0\xED\xEE\xF0\xF4\xFF";
  for (int trial = 0; trial < 3000; ++trial) {
    std::string text(random() % 7, ' ');
    std::ranges::generate(text, [&] { return bytes[random() % bytes.size()]; });
    const Properties map{{text, text}};
    BOOST_TEST((read_message<Properties>(write_json(map)) == map));
    BOOST_CHECK_NO_THROW(Json(valid_utf8(text)).dump());
  }
  BOOST_TEST(write_json(std::string("caf\xC3\xA9")) == "\"caf\xC3\xA9\"");
  BOOST_TEST(valid_utf8("caf\xE9!") == "caf\xEF\xBF\xBD!");
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
