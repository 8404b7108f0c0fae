find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(yaml-cpp REQUIRED)
if(NOT TARGET yaml-cpp::yaml-cpp) # Before version 0.8.
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

add_library(bh_host STATIC
  check/backend_cases.cpp
  check/cases.cpp
  check/conformance.cpp
  check/examinee.cpp
  check/interface.cpp
  data/cifar.cpp
  data/data_file.cpp
  data/fetch.cpp
  data/idx.cpp
  data/known_sets.cpp
  data/npy.cpp
  data/pickle.cpp
  data/synthetic.cpp
  graph/amp.cpp
  graph/backward.cpp
  graph/expression.cpp
  graph/initialisers.cpp
  graph/layers.cpp
  graph/model.cpp
  graph/model_file.cpp
  graph/network.cpp
  graph/subgraph.cpp
  input/shipped.cpp
  input/value.cpp
  input/yaml.cpp
  loader/catalog.cpp
  loader/child.cpp
  loader/import.cpp
  loader/library.cpp
  loader/open_backend.cpp
  loader/open_device.cpp
  loader/open_profiler.cpp
  loader/raw_graph.cpp
  loader/split_plan.cpp
  loader/team.cpp
  profile/ceilings.cpp
  profile/chrome_trace.cpp
  profile/conv_layers.cpp
  profile/cpu_wait.cpp
  profile/kernel_names.cpp
  profile/part_log.cpp
  profile/part_work.cpp
  profile/phases.cpp
  profile/power.cpp
  profile/recording.cpp
  profile/tables.cpp
  report/answer.cpp
  report/breakdown.cpp
  report/console.cpp
  report/conv_layers_text.cpp
  report/csv.cpp
  report/files.cpp
  report/findings.cpp
  report/gbench.cpp
  report/html/cell_charts.cpp
  report/html/cell_plots.cpp
  report/html/markup.cpp
  report/html/page.cpp
  report/html/plot.cpp
  report/html/row_chart.cpp
  report/kernel_sheets.cpp
  report/markdown.cpp
  report/overview.cpp
  report/profile_text.cpp
  report/provenance.cpp
  report/regressions.cpp
  report/sheets.cpp
  report/terminal.cpp
  report/text.cpp
  results/builds.cpp
  results/cell_record.cpp
  results/comparisons.cpp
  results/folder.cpp
  results/journal.cpp
  results/replace_file.cpp
  results/results.cpp
  results/resume.cpp
  results/schema.cpp
  results/stored.cpp
  results/training_record.cpp
  results/warnings.cpp
  run/bulk_vector.cpp
  run/cell_run.cpp
  run/evidence.cpp
  run/exchange.cpp
  run/executor.cpp
  run/framework.cpp
  run/helpers.cpp
  run/initial_values.cpp
  run/interruption.cpp
  run/job.cpp
  run/job_text.cpp
  run/lineup.cpp
  run/model_state.cpp
  run/predict.cpp
  run/serve.cpp
  run/subject.cpp
  run/sweep.cpp
  run/tensor_io.cpp
  run/timing.cpp
  run/trainer.cpp
  run/training.cpp
  run/verifier.cpp
  run/worker.cpp
  run/workload.cpp
  scenario/cells.cpp
  scenario/checksum.cpp
  scenario/fingerprint.cpp
  scenario/resolve.cpp
  scenario/scenario.cpp
  scenario/settings.cpp
  stats/samples.cpp
  stats/speedup.cpp
  stats/summary.cpp
  verify/audit.cpp
  verify/checkpoint.cpp
  verify/evaluator.cpp
  verify/finding.cpp
  verify/framework_audit.cpp
  verify/group_check.cpp
  verify/group_context.cpp
  verify/inspection.cpp
  verify/isolated_run.cpp
  verify/judge.cpp
  verify/oracle.cpp
  verify/probe.cpp
  verify/step_check.cpp
  verify/trial.cpp
  verify/trial_runner.cpp
  verify/update_check.cpp
  verify/update_rules.cpp)
target_include_directories(bh_host PUBLIC .)
target_compile_definitions(bh_host PRIVATE BOOST_DLL_USE_STD_FS)
target_link_libraries(bh_host
  PUBLIC bh_sdk fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE Boost::headers OpenMP::OpenMP_CXX yaml-cpp::yaml-cpp ZLIB::ZLIB ${CMAKE_DL_LIBS})
if(BH_SANITIZE)
  target_compile_options(bh_host PRIVATE -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth)
endif()

add_executable(bench-host
  cli/arguments.cpp
  cli/check.cpp
  cli/data.cpp
  cli/describe.cpp
  cli/gpu_choice.cpp
  cli/list.cpp
  cli/main.cpp
  cli/new_plugin.cpp
  cli/predict.cpp
  cli/report.cpp
  cli/run.cpp)
target_link_libraries(bench-host PRIVATE bh_host Boost::program_options)
set_target_properties(bench-host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
bh_unite(bh_host bench-host)
add_executable(BenchHost::bench-host ALIAS bench-host)
install(TARGETS bench-host DESTINATION bin)
