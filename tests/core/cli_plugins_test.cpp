// Other people's plugins, and the commands that help to write them.
#include "data/npy.hpp"
#include "support/shell.hpp"

namespace bh::host::test {

BOOST_FIXTURE_TEST_SUITE(cli_plugins, Shell)

BOOST_AUTO_TEST_CASE(a_plugin_in_c_with_the_frozen_header_runs_one_op_and_the_report_says_which) {
  use_all_plugins();
  const std::string command =
      "runs/small.yaml --plugin-dir \"$FAULTY\" --out r --force --set backend=frozen_relu ";
  const Outcome outcome = run(command + "--set 'matrix.amp=[O0,O1]'");
  BOOST_TEST(mentions(outcome.out, "2 of 2 cells"));
  BOOST_TEST(mentions(outcome.out,
                      "O0 fp32: frozen_relu ran relu (4 of 4 nodes), and reference the rest"));
  BOOST_TEST(mentions(outcome.out, "O1 fp16: frozen_relu ran NO node"));
  BOOST_TEST(mentions(read_text(path() / "r/report.html"), "frozen_relu: a loop in C"));
  BOOST_TEST(run(command + "--set \"backend.rest=''\"").code == 1);
  BOOST_TEST(text_of(cells()[0]["status"]) == "unsupported");
  BOOST_TEST(mentions(run(command + "--set backend.rest=custom").err, "cannot take over"));
}

BOOST_AUTO_TEST_CASE(any_backend_can_leave_what_it_refuses_to_another) {
  BOOST_TEST(run("runs/small.yaml --plugin-dir \"$FAULTY\" --out r --set amp=O2 --set "
                 "'backend={name: faulty, fault: refuse, rest: reference}'")
                 .code == 0);
  const Json groups = cells()[0]["launch_groups"];
  for (const Json& group : groups) {
    BOOST_TEST((group["backend"] == "reference") == (group["nodes"][0]["op"] == "linear"));
  }
}

BOOST_AUTO_TEST_CASE(check_names_each_fault_and_the_command_that_repeats_it) {
  for (const auto& [fault, name, reason] : std::vector<std::array<std::string, 3>>{
           {"border", "conv_backward_data/fp16", "is off by"},
           {"overrun", "relu/fp32", "wrote past the end of"},
           {"clobber", "relu/fp32", "changed its input"},
           {"lazy", "relu/fp32", "is not finite"},
           {"overwrite", "bias_backward/fp32", "added to an earlier gradient"},
           {"crash", "relu/fp32", "the process crashed"}}) {
    const Outcome outcome = run(fmt::format(
        "check \"$FAULTY/faulty.so\" --set backend.fault={} --filter '^({}|softmax/fp32)$'", fault,
        name));
    BOOST_TEST(outcome.code == 1, fault);
    BOOST_TEST(mentions(outcome.out, "1 passed, 0 not supported (-), 1 failed"));
    std::string flowing = outcome.out;
    std::erase_if(flowing, [](char c) { return c == ' ' || c == '\n'; });
    std::string wanted = reason;
    std::erase(wanted, ' ');
    BOOST_TEST(mentions(flowing, wanted));
    const std::size_t start = outcome.out.find("  bench-host ") + 13;
    BOOST_TEST(mentions(run(outcome.out.substr(start, outcome.out.find('\n', start) - start)).out,
                        "0 passed, 0 not supported (-), 1 failed"));
  }
  BOOST_TEST(mentions(run("check \"$FAULTY/idle.so\" --filter steps/fp32").out, "the update of"));
}

BOOST_AUTO_TEST_CASE(check_finds_a_convolution_that_takes_the_height_for_the_width) {
  for (const char* op : {"conv", "conv_backward_data", "conv_backward_weights"}) {
    for (const char* attribute : {"stride", "pad", "dilation"}) {
      const Outcome outcome = run(fmt::format(
          "check \"$FAULTY/planted_cpu.so\" --set backend.plans=all --set backend.fault=height "
          "--set backend.op={0} --set backend.attribute={1} --filter '^{0}/(fp32|bf16)$'",
          op, attribute));
      BOOST_TEST(mentions(outcome.out, "0 passed, 0 not supported (-), 2 failed"));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_file_that_cannot_be_loaded_says_why) {
  write("junk.so", "not a library");
  for (const auto& [file, reason] : std::map<std::string, std::string>{
           {"\"$FAULTY/too_new.so\"", "needs version 99 of the plugin interface"},
           {"\"$FAULTY/needy.so\"", "libbh_absent.so: cannot open shared object file"},
           {"\"$FAULTY/../libbh_absent.so\"", "is not a bench-host plugin"},
           {"junk.so", "cannot load"}}) {
    BOOST_TEST(run("check " + file).code == 1);
    BOOST_TEST(run("runs/small.yaml --out r --force --set backend={path:\\ " + file + "}").code ==
               1);
    BOOST_TEST(mentions(cells()[0]["reason"], reason));
  }
}

BOOST_AUTO_TEST_CASE(a_crash_at_exit_fails_the_cell_and_memory_for_tuning_is_not_its_peak) {
  BOOST_TEST(run("runs/small.yaml --plugin-dir \"$FAULTY\" --out r --set backend=faulty --set "
                 "explain=false --set 'matrix.backend.fault=[exit,hungry,none]'")
                 .code == 1);
  BOOST_TEST(mentions(cells()[0]["reason"], "crashed (Aborted) at the stage \"shutting down\""));
  BOOST_TEST(cells()[1]["peak_memory_bytes"].get<int>() ==
             cells()[2]["peak_memory_bytes"].get<int>());
}

BOOST_AUTO_TEST_CASE(a_plugin_that_hangs_as_it_is_loaded_is_unavailable) {
  const auto stuck =
      probe_plugins({program_path().parent_path() / "../tests/stuck/stuck.so"}, {}, 1);
  BOOST_TEST(mentions(stuck.front().unavailable, "gave no answer for 1 s"));
}

BOOST_AUTO_TEST_CASE(plugins_are_found_by_option_then_variable_and_never_in_the_current_folder) {
  const fs::path plugins = program_path().parent_path() / "../tests/plugins";
  for (const char* folder : {".", "first", "second"}) {
    fs::create_directories(path() / folder);
    fs::copy(plugins / "idle.so", path() / folder);
  }
  const std::string command = "check idle --filter interface";
  BOOST_TEST(run(command, "BENCH_HOST_PLUGIN_PATH=::").code == 2);
  BOOST_TEST(mentions(run(command, "BENCH_HOST_PLUGIN_PATH=second").out, "second/idle.so"));
  BOOST_TEST(mentions(run(command + " --plugin-dir first", "BENCH_HOST_PLUGIN_PATH=second").out,
                      "first/idle.so"));
}

BOOST_AUTO_TEST_CASE(without_a_python_the_pytorch_backend_says_so) {
  BOOST_TEST(mentions(run("list plugins", "BENCH_HOST_PYTHON=/no/python").out,
                      "unavailable: /no/python could not be started"));
  BOOST_TEST(run("runs/small.yaml --out r --set 'matrix.backend=[reference,{name: pytorch, python: "
                 "/no/python}]'")
                 .code == 0);
  BOOST_TEST(mentions(cells()[1]["reason"], "pytorch is unavailable: /no/python"));
}

BOOST_AUTO_TEST_CASE(predict_gives_a_models_output_in_numpys_order) {
  write("m.yaml", "{input: [2, 1, 3], classes: 2, layers: [relu, reshape: {to: [3, 2, 1]}]}");
  write_npy({{1, 2, 1, 3}, {1, -2, 3, 4, 5, -6}}, path() / "x.npy");
  BOOST_TEST(run("predict m.yaml x.npy y.npy").code == 0);
  BOOST_TEST(read_npy(path() / "y.npy").values == (std::vector<float>{1, 0, 3, 4, 5, 0}));
  write("short.npy", read_text(path() / "x.npy").substr(0, 130));
  write("taken/file", "");
  for (const auto& [arguments, message] : std::map<std::string, std::string>{
           {"predict m.yaml x.npy y.npy", "--force"},
           {"predict m.yaml short.npy z.npy", "does not fit its shape"},
           {"predict m.yaml m.yaml z.npy", "numpy.save"},
           {"runs/small.yaml --set 'backend={name: pytorch, mode: grahp}'",
            "Did you mean \"graph\"?"},
           {"check refrence", "Did you mean \"reference\"?"},
           {"check reference --filter nothing", "no case matches"},
           {"new-plugin backends mine", "Did you mean \"backend\"?"},
           {"new-plugin backend ../mine", "cannot name a plugin"},
           {"new-plugin optimizer sgd", "already"},
           {"new-plugin backend taken", "exists"}}) {
    const Outcome outcome = run(arguments);
    BOOST_TEST(outcome.code == 2, arguments);
    BOOST_TEST(mentions(outcome.err, message));
  }
}

BOOST_AUTO_TEST_CASE(the_schema_knows_every_setting) {
  const Json scenario = Json::parse(shipped_text("schemas/scenario.schema.json"));
  for (const std::string& name : setting_names()) {
    BOOST_TEST(scenario["properties"].contains(name), name);
  }
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
