#pragma once

#include "common/planning/engine.hpp"
#include "common/planning/tuning_cache.hpp"

#include <bench_host/device.hpp>

namespace bh::planning {

/// Chooses an engine for each problem by timing, and always the same one for the same problem.
class Tuner {
public:
  /// `platform` names all that a choice depends on besides the problem: the GPU and libraries.
  Tuner(const Device& device, const Libraries& libraries, TuningCache cache, std::string platform);

  /// Times up to `trials` engines of each library. A deterministic problem takes the first choice,
  /// because timings differ from run to run. `fallback` competes too, after them.
  const Engine& choose(const Problem& problem, int trials, const Engine& fallback = {});
  /// That of the first library that has one, or else the kernels that all backends share.
  cuda::AttentionEngine attention(const cuda::AttentionProblem& problem);

private:
  using CandidateLists = std::vector<std::vector<Candidate>>; ///< By library.

  CandidateLists candidates_for(const Problem& problem) const;
  Engine fastest(const Problem& problem, const CandidateLists& lists, int trials);

  Device device_;
  const Libraries& libraries_;
  TuningCache cache_;
  std::string platform_;
  std::map<std::string, Engine> chosen_;
  std::vector<std::pair<cuda::AttentionProblem, cuda::AttentionEngine>> attentions_;
};

} // namespace bh::planning
