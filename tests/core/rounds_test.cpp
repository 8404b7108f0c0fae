// Warm-up, rounds and interleaving, on made-up steps and workers.
#include "support/support.hpp"
#include "sweep/interleaved_group.hpp"

namespace bh::host::test {
namespace {

/// Step i takes `ms(i)`.
class Script : public Stepper {
public:
  explicit Script(std::function<double(double)> ms) : ms_(std::move(ms)) {}

  Burst run_burst(std::int64_t lead_in, const std::vector<std::int64_t>& counts) override {
    Burst burst{{}, std::vector<bh_step_state>(counts.size() + 1)};
    done_ += static_cast<double>(lead_in);
    for (const std::int64_t count : counts) {
      burst.ms.push_back(static_cast<double>(count) * ms_(done_));
      done_ += static_cast<double>(count);
    }
    return burst;
  }

private:
  std::function<double(double)> ms_;
  double done_ = 0;
};

Timing time_alone(const std::function<double(double)>& ms, const Measure& measure) {
  Script script(ms);
  Progress silent;
  Sampler sampler(script, measure, silent);
  while (sampler.sampling_state() != SamplingState::done) {
    sampler.run_round();
  }
  return sampler.timing();
}

/// Workers on a device with `room` for so many. Each appends its letter to `order` in each round.
struct FakeDevice {
  struct FakeWorker : Worker {
    FakeWorker(FakeDevice& own, char name) : device(own), letter(name) { ++device.alive; }
    ~FakeWorker() override { --device.alive; }

    Reply ask(const Request& request) override {
      CellResult result;
      if (device.alive > device.room) {
        return Finished{ended(result, {CellStatus::out_of_memory, ""})};
      }
      if (std::holds_alternative<Prepare>(request)) {
        return Prepared{.device_held = 4e9, .device_peak = 5e9, .device_total = device.bytes};
      }
      if (std::holds_alternative<Finish>(request)) {
        result.step_ms.emplace();
        return Finished{ended(result, {CellStatus::ok, ""})};
      }
      device.order += letter;
      const double ms = letter == device.noisy && ++rounds % 2 == 0 ? 2 : 1;
      return RoundDone{ms, rounds < 30 ? SamplingState::may : SamplingState::done};
    }

    FakeDevice& device;
    char letter;
    int rounds = 0;
  };

  /// Each cell's record.
  std::map<std::string, CellResult> run(const std::string& letters) {
    std::list<PendingCell> waiting;
    for (const char letter : letters) {
      waiting.push_back({waiting.size(), {.cell = {.id = {letter}}}});
    }
    std::map<std::string, CellResult> records;
    KnownCeilings ceilings;
    Console console(letters.size());
    const InterleavedGroup::Setup setup{
        [&](const Job& job) { return std::make_unique<FakeWorker>(*this, job.cell.id[0]); },
        [&](const PendingCell& pending, const CellResult& record) {
          records[pending.job.cell.id] = record;
        },
        ceilings, console};
    while (!waiting.empty()) {
      InterleavedGroup(setup).run(waiting);
    }
    return records;
  }

  int room = 100;
  double bytes = 80e9;
  char noisy = ' ';
  int alive = 0;
  std::string order;
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(rounds, FakeDevice)

BOOST_AUTO_TEST_CASE(warm_up_lasts_until_steps_stop_getting_faster) {
  BOOST_TEST(time_alone([](double) { return 10; }, {.steps = 1}).warmup_steps == 21);
  const Timing slow_start =
      time_alone([](double i) { return 10 + 10 * std::exp(-i / 30); }, {.steps = 1});
  BOOST_TEST(slow_start.samples.median() < 11);
}

BOOST_AUTO_TEST_CASE(a_count_of_steps_is_kept_exactly) {
  for (const std::int64_t steps : {1, 7, 23, 100'001}) {
    const Timing timing = time_alone([](double) { return 3; }, {.steps = steps});
    BOOST_TEST(timing.steps == steps);
    BOOST_TEST(std::ssize(timing.samples.per_round) == std::min<std::int64_t>(steps, 10));
  }
}

BOOST_AUTO_TEST_CASE(time_is_up_at_max_time_but_not_before_three_rounds) {
  BOOST_TEST(time_alone([](double) { return 2; }, {.max_time = 3}).steps == 1500);
  BOOST_TEST(time_alone([](double) { return 9000; }, {.max_time = 3}).steps == 3);
}

BOOST_AUTO_TEST_CASE(cells_are_interleaved_in_alternating_order_until_they_have_settled) {
  auto records = run("abc");
  BOOST_TEST(order.starts_with("abccbaabc"));
  BOOST_TEST(order.size() == 30U);
  BOOST_TEST((records["a"].lineup == records["c"].lineup));
}

BOOST_AUTO_TEST_CASE(a_noisy_cell_keeps_only_the_first_going_until_its_time_is_up) {
  noisy = 'b';
  run("abc");
  BOOST_TEST(std::ranges::count(order, 'a') == 30);
  BOOST_TEST(std::ranges::count(order, 'b') == 30);
  BOOST_TEST(std::ranges::count(order, 'c') == 10);
}

BOOST_AUTO_TEST_CASE(cells_that_might_not_fit_together_run_apart) {
  bytes = 20e9;
  auto records = run("abc");
  BOOST_TEST((records["a"].lineup == records["b"].lineup));
  BOOST_TEST((records["a"].lineup != records["c"].lineup));
}

BOOST_AUTO_TEST_CASE(a_cell_that_runs_out_of_memory_beside_others_runs_again_alone) {
  room = 2;
  auto records = run("abc");
  BOOST_TEST((records["c"].ok()));
  BOOST_TEST(order.ends_with("bacccccccccc"));
  room = 0;
  BOOST_TEST((run("a")["a"].status == CellStatus::out_of_memory));
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
