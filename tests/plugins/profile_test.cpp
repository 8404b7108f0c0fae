// Phases and profiles of the tested backend, through its device's profiler if it has one.
#include "measure/phases.hpp"
#include "measure/tables.hpp"
#include "step/tool_plugins.hpp"
#include "support/rig.hpp"

namespace bh::host::test {

BOOST_AUTO_TEST_SUITE(profiling)

BOOST_AUTO_TEST_CASE(a_phase_takes_time_only_where_the_step_has_it) {
  for (const auto& [setting, expected] : std::map<std::string, std::string>{
           {"grad_reset=zero", "input forward reset backward update "},
           {"grad_reset=set_to_none", "input forward backward update "},
           {"task=forward_backward", "input forward backward "},
           {"task=inference", "input forward "}}) {
    Rig rig({setting});
    const PhaseTimes times = time_phases(rig.trainer, 100);
    std::string found;
    for (std::size_t i = 0; i < times.size(); ++i) {
      found += times.at(i) > 0 ? phase_names.at(i) + std::string(" ") : "";
    }
    BOOST_TEST(found == expected);
  }
}

BOOST_AUTO_TEST_CASE(every_group_has_a_row_and_every_kernel_a_place) {
  Rig rig({"amp=O1", "grad_reset=zero", "accumulate_steps=2"});
  std::optional<OpenProfiler> profiler;
  if (rig.cell.device != "cpu") {
    profiler.emplace(rig.device, find_tool_plugins(built_plugins(), rig.cell).profiler);
  }
  const CompiledPlan& plan = rig.executor.full_plan().plan;
  const Profile profile =
      profile_tables(record_steps(rig.trainer, profiler ? &*profiler : nullptr, 3), plan, {});
  BOOST_TEST(profile.layers.size() == plan.info().groups.size() + 3);
  double flops = 0;
  for (const LayerRow& row : profile.layers) {
    BOOST_TEST(row.device_ms > 0, write_json(row));
    flops += row.flops;
  }
  BOOST_TEST(flops == 4 * count_macs(plan.graph()));
  if (!profiler) {
    return;
  }
  BOOST_REQUIRE_MESSAGE(!profile.kernels.empty(), profile.no_kernels_because);
  BOOST_TEST(profile.attributed_share.value() > 0.95);
  BOOST_TEST(profile.lost_records.value() == 0U);
  std::map<std::string, double> calls;
  for (const KernelRow& row : profile.kernels) {
    calls[row.name] = row.calls.value_or(0);
  }
  BOOST_TEST(calls["end_of_step"] == 1);
  BOOST_TEST(calls["end_of_batch"] == 2);
  for (const LayerRow& row : profile.layers) {
    for (const std::string& name : row.kernels) {
      BOOST_TEST((name.starts_with('[') || calls[name] >= 1),
                 name << " is not in the kernel table");
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
