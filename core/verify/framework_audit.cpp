#include "verify/audit.hpp"

#include "base/stopwatch.hpp"
#include "base/summary.hpp"
#include "verify/finding.hpp"

#include <fmt/format.h>

#include <numeric>

namespace bh::host {
namespace {

/// Of the time that a framework reports: how much more may pass on the host's clock.
constexpr double most_unreported_share = 0.05;

class FrameworkAudit final : public Audit {
  struct Timing {
    Burst burst;
    double reported = 0;
    double unreported = 0;
  };

  Timing time_burst(const std::vector<std::int64_t>& counts, std::int64_t lead_in = 0) {
    const Stopwatch watch;
    Burst burst = runner_.run_burst(lead_in, counts);
    const double passed = watch.ms();
    const double reported = std::reduce(burst.ms.begin(), burst.ms.end());
    return {std::move(burst), reported, passed - reported};
  }

public:
  explicit FrameworkAudit(StepRunner& runner) : runner_(runner) {}

  Burst run_burst(std::int64_t lead_in, const std::vector<std::int64_t>& counts) override {
    auto [burst, reported, unreported] = time_burst(counts, lead_in);
    const auto steps = static_cast<double>(std::reduce(counts.begin(), counts.end()));
    const double all_steps = steps + static_cast<double>(lead_in);
    step_ms_ = (reported + unreported) / all_steps;
    const double share = step_ms_ * steps / reported - 1;
    (all_steps > 1 ? round_shares_ : single_shares_).push_back(share);
    return std::move(burst);
  }

  void check(const std::function<void()>& load_probe) override {
    load_probe();
    runner_.edit_state([](bh_step_state& state) { state.learning_rate = 0; });
    if (!(median(round_shares_.empty() ? single_shares_ : round_shares_) <=
          most_unreported_share)) {
      check_clock();
    }
    check_count();
  }

private:
  std::int64_t steps_in(double ms) const {
    return std::lround(std::clamp(ms / step_ms_, 1.0, 1000.0));
  }

  /// A burst has overheads of its own, so the time that is not reported is compared between a short
  /// one and a long one. Other work on the machine only adds to it, so the least of each counts.
  /// The short ones all come first, or one that was held up would excuse the long one.
  void check_clock() {
    constexpr int short_tries = 4;
    constexpr int long_tries = 12;
    constexpr double jitter_ms = 2;
    double overhead = HUGE_VAL;
    for (int attempt = 0; attempt < short_tries; ++attempt) {
      const Timing single = time_burst({1});
      overhead = std::min(overhead, single.unreported);
      step_ms_ = std::min(step_ms_, single.reported + single.unreported);
    }
    const std::int64_t many = steps_in(50);
    const std::uint64_t cursor = runner_.read_state().cursor;
    Timing last{};
    for (int attempt = 0; attempt < long_tries; ++attempt) {
      // The same samples each time, which a framework need not prepare again.
      runner_.edit_state([=](bh_step_state& state) { state.cursor = cursor; });
      last = time_burst({many, many + 1});
      if (last.unreported - overhead <= most_unreported_share * last.reported + jitter_ms) {
        return;
      }
    }
    throw VerificationError(
        fmt::format("it reports less time than passed: {:.3g} ms for {} steps that took "
                    "{:.3g} ms by the host's clock, without a burst's overheads",
                    last.reported, 2 * many + 1, last.reported + last.unreported - overhead));
  }

  /// The steps of a burst must give what they give one by one.
  void check_count() {
    const std::int64_t steps = std::clamp<std::int64_t>(steps_in(100), 2, 16);
    const bh_step_state start = runner_.read_state();
    const auto after = [&](std::int64_t bursts, std::int64_t count) {
      runner_.edit_state([&](bh_step_state& state) { state = start; });
      for (std::int64_t i = 0; i < bursts; ++i) {
        runner_.run_burst(0, {count});
      }
      return runner_.network().loss >= 0 ? Values{runner_.read_state().loss_sum} : runner_.output();
    };
    const Values together = after(1, steps);
    const Values apart = after(steps, 1);
    const auto squares = [](const Values& a, const Values& b) {
      return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                                   [](double x, double y) { return (x - y) * (x - y); });
    };
    // One step of 16 that is left out must show. A sum that is near zero shows nothing.
    const double error = std::sqrt(squares(together, apart) / squares(apart, Values(apart.size())));
    const bool positive = runner_.network().labels >= 0 || !runner_.network().targets.empty();
    const bool summed = runner_.network().loss >= 0 && !positive;
    if (error > (positive ? 1.0 / 32 : 0.25) && (!summed || squares(after(steps, 1), apart) == 0)) {
      throw VerificationError(
          fmt::format("the {} of {} steps in one burst is off by {:.2g} from that of the same "
                      "steps one by one",
                      runner_.network().loss >= 0 ? "loss" : "last output", steps, error));
    }
  }

  StepRunner& runner_;
  double step_ms_ = 0; // By the host's clock.
  std::vector<double> round_shares_;
  std::vector<double> single_shares_; // Of bursts of one step.
};

} // namespace

std::unique_ptr<Audit> audit_framework(StepRunner& runner) {
  return std::make_unique<FrameworkAudit>(runner);
}

} // namespace bh::host
