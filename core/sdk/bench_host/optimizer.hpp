// The optimizer table, made from a C++ class.
#pragma once

#include <bench_host/device.hpp>
#include <bench_host/plugin.hpp>

namespace bh {

inline std::vector<bh_parameter> read_parameters(const bh_trainables* trainables) {
  return read_descriptors(trainables->parameters, trainables->parameter_count);
}

/// `Optimizer` is made from (Device, Options, std::vector<bh_parameter>). It has the constant
/// `state_per_weight` and the members `restart`, `step` and `rule` of bh_optimizer_table.
template <class Optimizer> constexpr bh_optimizer_table make_optimizer_table() {
  return {.create =
              [](const bh_device* device, const bh_options* options,
                 const bh_trainables* trainables, void** self, bh_error* error) {
                return guard(error, [&] {
                  *self =
                      new Optimizer(Device(device), Options(options), read_parameters(trainables));
                });
              },
          .destroy = [](void* self) { delete static_cast<Optimizer*>(self); },
          .restart =
              [](void* self, bh_stream stream, bh_error* error) {
                return guard(error, [&] { static_cast<Optimizer*>(self)->restart(stream); });
              },
          .step =
              [](void* self, const bh_step_state* state, bh_stream stream, bh_error* error) {
                return guard(error, [&] { static_cast<Optimizer*>(self)->step(state, stream); });
              },
          .rule =
              [](void* self, const bh_rule_step* step) {
                static_cast<Optimizer*>(self)->rule(read_descriptor(step));
              },
          .state_per_weight = Optimizer::state_per_weight};
}

// Through a function, since nvcc 12 crashes on designated lambdas in a variable template.
template <class Optimizer>
inline constexpr bh_optimizer_table optimizer_table = make_optimizer_table<Optimizer>();

} // namespace bh
