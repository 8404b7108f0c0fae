#include "run/verifier.hpp"

#include "results/cell_record.hpp"
#include "results/json.hpp"
#include "verify/step_check.hpp"

namespace bh::host {
namespace {

/// Even under an fp32 oracle, launch groups up to this size are held to fp64.
constexpr std::int64_t most_fp64_group_macs = 10'000'000'000;

/// One flipped ReLU can triple the worst gradient's error, and a single draw may well miss it.
constexpr int most_noise_draws = 4;

} // namespace

void make_oracle(const Job& job, Progress& progress) {
  const Helpers& helpers = job.helpers;
  const bool fp32 = helpers.fp32_oracle;
  const OpenDevice device(fp32 ? job.cell.plugins.at("device") : helpers.cpu,
                          fp32 ? job.device_index : 0);
  const OpenBackend backend(device, fp32 ? helpers.library_use() : PluginUse{helpers.reference});
  write_oracle(compute_oracle(backend, workload_of(job.cell.settings), load_dataset(job.cell),
                              progress, {0, fp32 ? BH_F32 : BH_F64}),
               job.oracle_file);
}

Verifier::Verifier(const Job& job, const OpenDevice& device, const OpenBackend* tested,
                   Progress& progress, Json& record)
    : job_(job), progress_(progress), record_(record), cpu_(job.helpers.cpu, 0),
      reference_(cpu_, {job.helpers.reference}) {
  if (job.helpers.fp32_oracle) {
    library_.emplace(device, job.helpers.library_use());
  }
  if (tested != nullptr) {
    groups_.emplace(*tested, reference_);
  }
  if (groups_ && library_) {
    groups_->delegate(*library_, most_fp64_group_macs);
  }
  record_["verification"]["oracle"] =
      library_ ? "the unfused fp32 plan of " + job.helpers.library_name : "the fp64 reference";
}

void Verifier::check_groups(const BatchPlan& plan) {
  groups_->check_plan(plan.plan, progress_);
  record_groups();
}

void Verifier::check_alone(const CompiledPlan& plan, std::int32_t node, const std::string& engine) {
  groups_->check_nodes(plan, {node}, &engine);
  record_groups();
}

void Verifier::record_groups() {
  record_["verification"].update({{"groups_checked", groups_->checked()},
                                  {"groups_checked_in_fp32", groups_->delegated()},
                                  {"group", to_json(groups_->worst())}});
  if (!groups_->worst().passed()) {
    throw Wrong(groups_->worst().text());
  }
}

void Verifier::check_whole_steps(Subject& subject) {
  progress_.update("checking whole steps", 0, 0);
  const OpenBackend& exact = library_ ? *library_ : reference_;
  const Oracle oracle = job_.oracle_file.empty()
                            ? compute_oracle(exact, subject.workload(), load_dataset(job_.cell),
                                             progress_, {0, library_ ? BH_F32 : BH_F64})
                            : read_oracle(job_.oracle_file, subject.network());
  StepFindings findings = check_steps(subject, oracle);
  // The network may be one whose gradients no implementation gets closer than that.
  double noise = 0;
  for (int draw = 0; draw < most_noise_draws && findings.fault() == &findings.gradient &&
                     std::isfinite(findings.gradient.error);
       ++draw) {
    noise = std::max(noise, rounding_noise(exact, subject.workload(), load_dataset(job_.cell),
                                           oracle, progress_, draw));
    record_["verification"]["rounding_noise"] = noise;
    const double allowance = allowance_for(noise, job_.cell.settings.precision == "fp32");
    if (allowance >= findings.gradient.error) {
      findings = check_steps(subject, oracle, allowance);
    }
  }
  record_["verification"].update({{"loss", to_json(findings.loss)},
                                  {"output", to_json(findings.output)},
                                  {"gradient", to_json(findings.gradient)},
                                  {"statistics", to_json(findings.statistics)},
                                  {"update", to_json(findings.update)}});
  if (const Finding* fault = findings.fault()) {
    throw Wrong(fault->text());
  }
  record_["verified"] = true;
}

} // namespace bh::host
