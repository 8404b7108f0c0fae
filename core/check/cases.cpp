#include "check/cases.hpp"

#include "loader/open_monitor.hpp"
#include "measure/recording.hpp"
#include "verify/inspection.hpp"
#include "verify/step_check.hpp"

namespace bh::host {
namespace {

void check_overflow(PluginUnderTest& tested) {
  SmallRun run = tested.run({"amp=O2"});
  StepRunner& runner = run.runner();
  runner.edit_state([](bh_step_state& state) { state.loss_scale = 0x1p24F; });
  const Values before = runner.value(0);
  runner.run_steps(std::array{runner.full_step()});
  require_that(runner.read_state().skipped == 1 && runner.read_state().loss_scale == 0x1p23F,
               "an overflow does not count as a skipped step that halves the scale");
  require_that(runner.value(0) == before, "a step that overflowed changed the weights");
}

void check_restart(PluginUnderTest& tested) {
  SmallRun run = tested.run({"deterministic=true"});
  const auto weights_after_steps = [&] {
    run.runner().restart();
    run.runner().run_steps(std::vector(3, run.runner().full_step()));
    return run.weights();
  };
  const Values first = weights_after_steps();
  require_that(first == weights_after_steps(), "the same steps give other weights after a restart");
}

std::vector<Case> step_cases(PluginUnderTest& tested) {
  const auto steps = [&](const std::string& name, const Names& sets) {
    return Case{name, [&tested, sets] {
                  const std::string inconclusive = whole_steps(tested, sets);
                  require_that(inconclusive.empty(), inconclusive);
                }};
  };
  std::vector<Case> cases;
  for (const auto& [name, sets] : checked_precisions()) {
    cases.push_back(steps("whole steps/" + name, sets + Names{"augment=true"}));
  }
  cases.push_back(steps("master weights, accumulated", {"amp=O2", "accumulate_steps=2"}));
  cases.push_back(
      steps("a recipe",
            {"amp=O1", "label_smoothing=0.1", "clip_grad_norm=1", "freeze={kind: norm_weight}",
             "schedule={name: cosine, warmup: 3}", "param_groups=[{kind: norm, lr: 0.003}]"}));
  cases.push_back({"an overflow skips the step", [&] { check_overflow(tested); }});
  cases.push_back({"restart", [&] { check_restart(tested); }});
  if (tested.entry().kind == "backend" || tested.entry().kind == "device") {
    cases.push_back(steps("a label for each token", sequences("cross_entropy")));
    cases.push_back(steps("a target for each output", sequences("mse") + Names{"amp=O1"}));
  }
  if (tested.entry().kind == "backend") {
    cases.push_back(steps("every layer in one network", every_layer(35) + Names{"batch=9"}));
    cases.push_back(steps("inference", {"task=inference"}));
    cases.push_back(
        steps("inference of every layer", every_layer(3) + Names{"task=inference", "batch=3"}));
    cases.push_back(
        steps("a summed loss and the input's gradient",
              {"task=forward_backward", "loss=sum", "input_grad=true", "grad_reset=zero"}));
  }
  return cases;
}

void check_memory(const OpenDevice& device) {
  constexpr std::uint64_t bytes = 1001;
  const std::uint64_t before = device.take_memory_use().allocated;
  const Buffer buffer = device->allocate_zeroed(bytes);
  require_that(reinterpret_cast<std::uintptr_t>(buffer.get()) % 256 == 0,
               "its memory is not aligned to 256 bytes");
  require_that(device.take_memory_use().allocated >= before + bytes,
               "it does not count what it allocates");
  std::vector<std::uint8_t> back(bytes);
  require_that(device.time_ms([&] { device->fill(offset_by(buffer.get(), 1), 7, bytes - 2); }) >= 0,
               "its events give a time below 0");
  device->copy_now(back.data(), buffer.get(), bytes);
  require_that(std::ranges::count(back, 7) == bytes - 2 && back[0] + back[bytes - 1] == 0,
               "it does not copy back what it filled");
  require_that(device.describe().contains("name"), "its description has no name");
}

void check_profiler(PluginUnderTest& tested) {
  SmallRun run = tested.run();
  const OpenProfiler profiler(tested.device(), tested.entry().file);
  const Recording recording = record_steps(run.trainer.value(), &profiler, 1);
  if (!recording.traced) {
    throw Unsupported(recording.why_not);
  }
  require_that(!recording.as_timed.empty() &&
                   std::ranges::none_of(recording.as_timed, [](auto& one) { return one.ms() < 0; }),
               "it records nothing, or activities that end before they begin");
  require_that(recording.unattributed.size() < recording.parts.size(),
               "its activities do not name their ranges");
}

void check_monitor(PluginUnderTest& tested) {
  const OpenMonitor monitor(tested.device(), tested.entry().file);
  const bh_reading first = monitor.read();
  require_that(first.size != 0, "it gives no reading");
  require_that(std::min({first.clock_mhz, first.watts, monitor.read().joules - first.joules}) >= 0,
               "a figure is below 0, or its energy falls");
}

void check_importer(const PluginEntry& entry) {
  const bh_model_sink sink{nullptr, [](void*, const char*) {},
                           [](void*, const char*, const float*, std::uint64_t) {},
                           [](void*, const char*) {}};
  for (const std::string& path : {entry.file + ".absent", entry.file, std::string("/")}) {
    bh_error error{};
    require_that(load_table<bh_importer_table>(entry.file).read(path.c_str(), &sink, &error) !=
                         BH_OK &&
                     error.text[0] != '\0',
                 "it does not refuse " + path + " with a reason");
  }
}

} // namespace

std::string whole_steps(PluginUnderTest& tested, const Names& sets) {
  SmallRun run = tested.run(sets);
  Findings findings;
  if (run.trainer) {
    check_views(tested.oracle(), *run.executor, run.executor->full_plan());
  }
  StepChecker checker(run.runner(), tested.oracle(), run.data, findings);
  checker.check_first();
  checker.check_again("in a later step");
  return findings.inconclusive;
}

std::vector<Case> cases_for(PluginUnderTest& tested) {
  const PluginEntry& entry = tested.entry();
  if (entry.partial) {
    return kernel_cases(tested);
  }
  std::vector<Case> cases{{"interface", [&] { check_interface(entry); }}};
  if (entry.kind == "profiler") {
    cases.push_back({"activities and ranges", [&] { check_profiler(tested); }});
  } else if (entry.kind == "monitor") {
    cases.push_back({"readings", [&] { check_monitor(tested); }});
  } else if (entry.kind == "importer") {
    cases.push_back({"other files are refused", [&] { check_importer(entry); }});
  } else {
    if (entry.kind == "device") {
      cases.push_back({"memory and events", [&] { check_memory(tested.device()); }});
    } else if (entry.kind == "backend" && !entry.framework) {
      std::ranges::move(backend_cases(tested), std::back_inserter(cases));
    }
    std::ranges::move(step_cases(tested), std::back_inserter(cases));
  }
  return cases;
}

} // namespace bh::host
