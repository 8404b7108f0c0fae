#include "common/planning/tuner.hpp"

#include "common/planning/engine_timer.hpp"

#include <cmath>
#include <limits>
#include <optional>
#include <ranges>
#include <sstream>

namespace bh::planning {
namespace {

std::string key_of(const Window& window) {
  std::ostringstream key;
  key << to_string(window.x) << ' ' << to_string(window.filter());
  for (const Pair& pair : {window.stride, window.pad, window.dilation}) {
    key << ' ' << pair.h << ',' << pair.w;
  }
  return key.str();
}

std::string key_of(const Problem& problem, int trials) {
  const Window& window = problem.window;
  std::ostringstream key;
  key << (problem.linear ? "linear" : "conv") << " pass " << static_cast<int>(problem.pass) << ' '
      << dtype_name(problem.dtype) << '>' << dtype_name(problem.result_dtype)
      << (problem.tf32 ? " tf32 " : " ") << key_of(window);
  key << " cap " << problem.workspace_cap << " trials " << trials
      << (problem.deterministic ? " deterministic" : "") << (problem.few_channels ? " thin" : "");
  if (problem.epilogue != EpilogueKind::none) {
    key << " tail " << static_cast<int>(problem.epilogue) << (problem.biased ? " biased" : "")
        << (problem.gelu == Gating::tanh ? " tanh" : "");
  }
  if (window.groups > 1) {
    key << " groups " << window.groups;
  }
  if (problem.shortcut) {
    key << " shortcut " << key_of(*problem.shortcut);
  }
  return key.str();
}

/// A stored choice holds only among the candidates that it was made from.
std::string fingerprint(const std::vector<Candidate>& candidates) {
  std::uint64_t sum = 0;
  for (const Candidate& candidate : candidates) {
    sum += random_key(0, candidate.name.c_str());
  }
  return " among " + std::to_string(sum);
}

std::vector<Candidate> joined(const std::vector<std::vector<Candidate>>& lists) {
  std::vector<Candidate> all;
  std::ranges::copy(lists | std::views::join, std::back_inserter(all));
  return all;
}

/// On a large problem a library's worst engines take half a minute for one launch. This rules them
/// out by timing a sixteenth of the batch.
class Pruner {
public:
  Pruner(const Device& device, const std::function<std::vector<Candidate>(const Problem&)>& source,
         Problem problem) {
    constexpr double min_macs = 2e11;
    constexpr std::int64_t parts = 16;
    Window& window = problem.window;
    if (window.x.n >= parts && !problem.shortcut &&
        static_cast<double>(window.y.pixels()) * static_cast<double>(window.filter().elements()) >=
            min_macs) {
      window.x.n = window.y.n = window.x.n / parts;
      candidates_ = source(problem);
      timer_.emplace(device, problem);
    }
  }

  bool is_too_slow(const std::string& name, float best_ms) {
    const auto found = std::ranges::find(candidates_, name, &Candidate::name);
    const Engine engine =
        found != candidates_.end() && std::isfinite(best_ms) ? found->build() : Engine();
    return engine.launch && timer_->time(engine, 0) > best_ms / 2;
  }

private:
  std::vector<Candidate> candidates_;
  std::optional<EngineTimer> timer_;
};

} // namespace

Tuner::Tuner(const Device& device, const Libraries& libraries, TuningCache cache,
             std::string platform)
    : device_(device), libraries_(libraries), cache_(std::move(cache)),
      platform_(std::move(platform)) {}

/// A library's refusal counts only where no other has an engine.
Tuner::CandidateLists Tuner::candidates_for(const Problem& problem) const {
  CandidateLists lists;
  for (const auto& library : libraries_) {
    try {
      lists.push_back(library->candidates(problem));
    } catch (const Error& error) {
      if (error.status() != BH_UNSUPPORTED || (lists.empty() && library == libraries_.back())) {
        throw;
      }
    }
  }
  return lists;
}

const Engine& Tuner::choose(const Problem& problem, int trials, const Engine& fallback) {
  trials = problem.deterministic ? 1 : trials;
  const std::string key = platform_ + " " + key_of(problem, trials) + fallback.name;
  if (const auto known = chosen_.find(key); known != chosen_.end()) {
    return known->second;
  }
  CandidateLists lists = candidates_for(problem);
  if (fallback.launch) {
    lists.push_back({{fallback.name, false, [&] { return fallback; }}});
  }
  const std::vector<Candidate> candidates = joined(lists);
  const std::string stored_key = key + fingerprint(candidates);

  Engine engine;
  const auto cached = std::ranges::find(candidates, cache_.find(stored_key), &Candidate::name);
  if (cached != candidates.end() && !problem.deterministic) {
    engine = cached->build();
  } else if (candidates.size() == 1) {
    engine = candidates[0].build();
  }
  if (!engine.launch) {
    engine = fastest(problem, lists, trials);
    cache_.store(stored_key, engine.name);
  }
  return chosen_[key] = std::move(engine);
}

cuda::AttentionEngine Tuner::attention(const cuda::AttentionProblem& problem) {
  for (const auto& [known, engine] : attentions_) {
    if (known == problem) {
      return engine;
    }
  }
  for (const auto& library : libraries_) {
    if (std::optional<cuda::AttentionEngine> engine = library->attention(problem)) {
      return attentions_.emplace_back(problem, *engine).second;
    }
  }
  return cuda::attention_engine(problem);
}

Engine Tuner::fastest(const Problem& problem, const CandidateLists& lists, int trials) {
  EngineTimer timer(device_, problem);
  Pruner pruner(
      device_, [this](const Problem& smaller) { return joined(candidates_for(smaller)); }, problem);
  Engine best;
  float best_ms = std::numeric_limits<float>::infinity();
  Error last_error("no engine takes this shape and type within the workspace cap", BH_UNSUPPORTED);
  const auto try_out = [&](Engine engine) {
    try {
      const float ms = pruner.is_too_slow(engine.name, best_ms)
                           ? std::numeric_limits<float>::infinity()
                           : timer.time(engine, best_ms) + engine.stall_ms;
      // An engine with more workspace must be faster by more than the noise.
      if (ms < best_ms * (engine.workspace_bytes > best.workspace_bytes ? 0.98F : 1.0F)) {
        best = std::move(engine);
        best_ms = ms;
      }
      return true;
    } catch (const Error& error) {
      last_error = Error(engine.name + ": " + error.what(), error.status());
      if (cudaStreamSynchronize(cuda::native(device_.stream())) != cudaSuccess) {
        throw Error(last_error); // The error is sticky, so no other engine can run either.
      }
      return false;
    }
  };
  for (const std::vector<Candidate>& candidates : lists) {
    int timed = 0;
    for (const Candidate& candidate : candidates) {
      // Compiling an engine takes about a second, so those are a last resort.
      if (best.launch &&
          (timed >= trials || problem.deterministic || candidate.compiled_at_run_time)) {
        break;
      }
      if (Engine engine = candidate.build(); engine.launch && try_out(std::move(engine))) {
        ++timed;
      }
    }
  }
  if (!best.launch) {
    throw Error(last_error);
  }
  return best;
}

} // namespace bh::planning
