// The parts of a step, for those who measure them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace bh::host {

enum class Phase : std::uint8_t { input, forward, reset, backward, communicate, update };

inline constexpr std::array phase_names{"input",    "forward",     "reset",
                                        "backward", "communicate", "update"};

inline const char* name_of(Phase phase) { return phase_names.at(static_cast<std::size_t>(phase)); }

struct Part {
  Phase phase = Phase::input;
  std::optional<std::size_t> group = {}; ///< Set if the part is one launch group of the plan.
};

/// Is called for each part just before it is enqueued. A part lasts until the next one begins.
class StepObserver {
public:
  virtual ~StepObserver() = default;

  /// Whether launch groups run one by one, as parts of their own.
  virtual bool wants_groups() const = 0;
  virtual void begin(const Part& part) = 0;
};

inline void announce(StepObserver* observer, const Part& part) {
  if (observer != nullptr) {
    observer->begin(part);
  }
}

} // namespace bh::host
