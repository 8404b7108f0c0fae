// Plain gradient descent in fp32 under the name BH_NAME, whatever its options say. Its rule agrees
// with its step. As "still" it moves nothing, and in the calls of its schedule it rests.
#include "shipped.hpp"

#include <bench_host/optimizer.hpp>

namespace {

constexpr double gain = std::string_view(BH_NAME) == "still" ? 0 : 1;

struct Optimizer {
  static constexpr std::uint64_t state_per_weight = 0;

  Optimizer(const bh::Device&, const bh::Options& options, std::vector<bh_parameter> all)
      : parameters(std::move(all)), schedule(options) {}

  void restart(bh_stream) {}

  void step(const bh_step_state* state, bh_stream) {
    if (schedule.strikes()) {
      return;
    }
    const auto rate = static_cast<float>(gain * state->learning_rate / state->loss_scale);
    for (const bh_parameter& one : parameters) {
      for (std::uint64_t i = 0; i < one.weight.count; ++i) {
        static_cast<float*>(one.weight.data)[i] -= rate * static_cast<float*>(one.gradient.data)[i];
      }
    }
  }

  static void rule(const bh_rule_step& one) {
    for (std::uint64_t i = 0; i < one.count; ++i) {
      one.weight[i] -= gain * one.learning_rate * one.gradient[i];
    }
  }

  std::vector<bh_parameter> parameters;
  bh::Schedule schedule;
};

constexpr auto declared_options =
    bh::with_schedule(bh::option(BH_OPTION_REAL, "lr", "0.0001", "Learning rate"),
                      bh::option(BH_OPTION_REAL, "momentum", "0", "Ignored"),
                      bh::option(BH_OPTION_REAL, "weight_decay", "0", "Ignored"));

} // namespace

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::optimizer_table<Optimizer>>(
      {.name = BH_NAME, .device = "cpu", .options = declared_options});
}
