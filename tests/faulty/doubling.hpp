// A collective of one rank that doubles each bucket, so that its place in a step can be seen.
#pragma once

#include <bench_host/collective.hpp>

namespace bh::doubling {

struct LoneTeam {
  static void join(bh_team& comm) { comm = {comm.size, 0, 1, 0, 1}; }
  static void leave() {}
  static void broadcast(std::span<std::byte> /*bytes*/) {}
  static void combine(std::int32_t /*how*/, std::span<double> /*values*/) {}
};

template <class Averager> const bh_plugin* describe(const char* device) {
  static constexpr bh_option_spec late =
      option(BH_OPTION_BOOL, "late", "false", "As late as it may, not as early");
  return describe_plugin<collective_table<LoneTeam, Averager>>(
      {.name = "doubling", .device = device, .options = {&late, 1}});
}

} // namespace bh::doubling
