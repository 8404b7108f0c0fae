// Seeded simulations of whole measurements, with the stopping rule, whose true ratio is known.
#include "base/json_fields.hpp"
#include "measure/samples.hpp"

#include <bench_host/random.hpp>

#include <boost/test/unit_test.hpp>

#include <array>
#include <map>
#include <numbers>

namespace bh::host::test {
namespace {

constexpr int trials = 400;

/// Deviations, as shares of a step's time.
struct Machine {
  double tuning = tuning_spread; ///< Fixed for each cell.
  double sample = 0.004;
  double round = 0.004; ///< Shared by a round's samples.
  double drift = 0;     ///< A slow wander, which hits whichever cell is running.
  double ramp = 0;      ///< Gained with each turn.
  double outliers = 0;  ///< The share of samples, and of whole rounds, that take much longer.
  std::size_t most_rounds = 50;
};

class Simulation {
public:
  Simulation(const Machine& machine, std::uint64_t seed) : machine_(machine), seed_(seed) {}

  /// Of a cell that takes `slowdown` times as long as its reference.
  Speedup measure(double slowdown) {
    const std::array times{std::exp(machine_.tuning * normal()),
                           slowdown * std::exp(machine_.tuning * normal())};
    std::array<Rounds, 2> rounds;
    for (std::size_t round = 0;
         round < machine_.most_rounds && !is_settled({rounds.data(), &rounds[1]}, 0.002); ++round) {
      for (const std::size_t cell : {round % 2, 1 - round % 2}) {
        rounds.at(cell).push_back(run_round(times.at(cell)));
      }
    }
    return paired_speedup(rounds[1], rounds[0]);
  }

private:
  double uniform() { return (random_signed(seed_, counter_++) + 1) / 2; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }
  double outlier() { return uniform() < machine_.outliers ? 1.05 + uniform() : 1; }

  double run_round(double ms) {
    wander_ = 0.97 * wander_ + 0.24 * machine_.drift * normal();
    level_ += machine_.ramp;
    ms *= std::exp(wander_ + level_ + machine_.round * normal());
    ms *= outlier();
    Samples samples{.per_round = {5}};
    for (int i = 0; i < 5; ++i) {
      samples.ms.push_back(ms * std::exp(machine_.sample * normal()));
      samples.ms.back() *= outlier();
    }
    return samples.rounds()[0];
  }

  Machine machine_;
  std::uint64_t seed_;
  std::uint64_t counter_ = 0;
  double wander_ = 0;
  double level_ = 0;
};

/// The share of trials with each verdict, and with the truth "covered" by the interval.
std::map<std::string, double> outcomes(const Machine& machine, double slowdown) {
  std::map<std::string, double> shares;
  for (int trial = 0; trial < trials; ++trial) {
    const Speedup found = Simulation(machine, random_key(trial, "trial")).measure(slowdown);
    shares[name_of(verdict_of(found))] += 1.0 / trials;
    shares["covered"] += found.low <= 1 / slowdown && 1 / slowdown <= found.high ? 1.0 / trials : 0;
  }
  return shares;
}

} // namespace

BOOST_AUTO_TEST_SUITE(stats)

BOOST_AUTO_TEST_CASE(intervals_cover_the_truth_under_drift_and_outliers) {
  // 400 trials of a true 95% fall below 92.5% about once in a hundred.
  for (const auto& [name, machine] : std::map<std::string, Machine>{
           {"quiet", {}},
           {"drifting", {.drift = 0.03, .ramp = 0.002}},
           {"outliers", {.outliers = 0.07}},
           {"noisy", {.sample = 0.05, .round = 0.04, .drift = 0.05, .outliers = 0.05}},
           {"three rounds", {.round = 0.03, .most_rounds = 3}},
           {"ten rounds", {.round = 0.03, .drift = 0.03, .outliers = 0.03, .most_rounds = 10}}}) {
    auto shares = outcomes(machine, 1);
    BOOST_TEST_MESSAGE(name << ": " << shares["covered"]);
    BOOST_TEST(shares["covered"] >= 0.925, name << ": " << shares["covered"]);
    BOOST_TEST(shares["faster"] + shares["slower"] <= 0.05, name);
  }
}

BOOST_AUTO_TEST_CASE(intervals_are_no_wider_than_they_need_be) {
  BOOST_TEST(outcomes({}, 1)["covered"] < 0.985);
  BOOST_TEST(outcomes({.drift = 0.01, .ramp = 0.001, .outliers = 0.05}, 1.03)["slower"] >= 0.95);
  BOOST_TEST(outcomes({.tuning = 0, .sample = 0.001, .round = 0.001}, 1)["same"] >= 0.9);
}

BOOST_AUTO_TEST_CASE(a_verdict_needs_the_whole_interval) {
  const auto verdict = [](double low, double high) {
    return std::string(name_of(verdict_of({1, low, high})));
  };
  BOOST_TEST(verdict(1.011, 1.5) == "faster");
  BOOST_TEST(verdict(0.5, 0.989) == "slower");
  BOOST_TEST(verdict(0.991, 1.009) == "same");
  BOOST_TEST(verdict(1.005, 1.5) == "inconclusive");
  BOOST_TEST(std::string(name_of(verdict_of(paired_speedup({1, 1}, {2, 2})))) == "inconclusive");
}

BOOST_AUTO_TEST_CASE(three_rounds_get_students_interval) {
  // The logs are -0.1, 0.1 and 0: a deviation of 0.1, and t is 4.3027 for two degrees of freedom.
  const Speedup found = paired_speedup({1, 1, 1}, {std::exp(-0.1), std::exp(0.1), 1});
  const double half = std::hypot(4.3027 * 0.1 / std::sqrt(3), 1.96 * 0.003 * std::sqrt(2));
  BOOST_TEST(std::log(found.high) == half, boost::test_tools::tolerance(1e-4));
}

BOOST_AUTO_TEST_CASE(cells_that_did_not_take_turns_get_a_wider_interval) {
  const Rounds ramp{1.00, 1.01, 1.02, 1.03, 1.04, 1.05, 1.06, 1.07, 1.08, 1.09};
  BOOST_TEST(paired_speedup(ramp, ramp).high < 1.01);
  BOOST_TEST(unpaired_speedup(ramp, ramp).high > 1.05);
}

BOOST_AUTO_TEST_CASE(samples_with_a_skipped_update_do_not_count) {
  const Samples samples{{5, 1, 1, 7, 6}, {1, 2}, {1, 2, 2}};
  BOOST_TEST(samples.median() == 6);
  BOOST_TEST(std::isnan(samples.rounds()[1]));
  BOOST_TEST(samples.rounds()[2] == 6.5);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
