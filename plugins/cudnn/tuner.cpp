#include "cudnn/tuner.hpp"

#include "common/cuda/kernels.hpp"

#include <limits>
#include <sstream>

namespace bh::cudnn {
namespace {

std::string key_of(const Problem& problem, int trials) {
  const Window& window = problem.window;
  std::ostringstream key;
  key << (problem.linear ? "linear" : "conv") << " pass " << static_cast<int>(problem.pass) << ' '
      << dtype_name(problem.dtype) << '>' << dtype_name(problem.result_dtype)
      << (problem.tf32 ? " tf32 " : " ") << to_string(window.x) << ' '
      << to_string(window.filter());
  for (const Pair& pair : {window.stride, window.pad, window.dilation}) {
    key << ' ' << pair.h << ',' << pair.w;
  }
  key << " cap " << problem.workspace_cap << " trials " << trials
      << (problem.deterministic ? " deterministic" : "");
  return key.str();
}

/// Random operands, since zeros draw less power and so run faster than real data.
class Bench {
public:
  Bench(const Device& device, const Lane& lane, const Problem& problem)
      : device_(device), lane_(lane) {
    const auto make = [&](const Shape& shape, Pass result_of) {
      const bh_dtype dtype = problem.pass == result_of ? problem.result_dtype : problem.dtype;
      const auto count = static_cast<std::uint64_t>(shape.elements());
      void* data = buffers_.emplace_back(device.allocate(count * bh_dtype_bytes(dtype))).get();
      cuda::fill_random({data, count, dtype}, lane.stream());
      return data;
    };
    void* x = make(problem.window.x, Pass::data);
    void* y = make(problem.window.y, Pass::forward);
    void* filter = make(problem.window.filter(), Pass::weights);
    operands_ = problem.pass == Pass::forward ? Operands{x, filter, y}
                : problem.pass == Pass::data  ? Operands{y, filter, x}
                                              : Operands{y, x, filter};
  }

  /// Milliseconds per launch. Gives up early on an engine that is far behind `best`.
  float time(const Engine& engine, float best) {
    if (workspace_ == nullptr || engine.workspace_bytes > workspace_bytes_) {
      workspace_.reset();
      workspace_ = device_.allocate(engine.workspace_bytes);
      workspace_bytes_ = engine.workspace_bytes;
      operands_.workspace = workspace_.get();
    }
    const auto launch = [&] { engine.launch(lane_, operands_); };
    launch(); // Loads its kernels.
    const float rough = measure(launch);
    if (rough > 2 * best + 0.1F) {
      return rough;
    }
    // Replayed, or a kernel of 10 us would be hidden behind the cost of launching it.
    const int launches = rough < 0.5F ? 4 : 1;
    const cuda::Replay replay = capture(launch, launches);
    float least = std::numeric_limits<float>::max();
    for (int round = 0; round < 5; ++round) {
      least =
          std::min(least, measure([&] {
                     cuda::check(cudaGraphLaunch(replay.get(), lane_.stream()), "cudaGraphLaunch");
                   }));
    }
    return least / static_cast<float>(launches);
  }

private:
  float measure(const auto& work) {
    cuda::check(cudaEventRecord(begin_.get(), lane_.stream()), "cudaEventRecord");
    work();
    cuda::check(cudaEventRecord(end_.get(), lane_.stream()), "cudaEventRecord");
    return cuda::elapsed_ms(begin_.get(), end_.get());
  }

  cuda::Replay capture(const auto& launch, int launches) {
    cuda::begin_capture(lane_.stream());
    try {
      for (int i = 0; i < launches; ++i) {
        launch();
      }
    } catch (const Error&) {
      cuda::end_capture(lane_.stream());
      throw;
    }
    return cuda::end_capture(lane_.stream());
  }

  const Device& device_;
  const Lane& lane_;
  std::vector<Buffer> buffers_;
  Buffer workspace_;
  std::uint64_t workspace_bytes_ = 0;
  Operands operands_;
  cuda::Event begin_ = cuda::make_event();
  cuda::Event end_ = cuda::make_event();
};

} // namespace

Tuner::Tuner(const Device& device, const Lane& lane, TuningCache cache, std::string platform)
    : device_(device), lane_(lane), cache_(std::move(cache)), platform_(std::move(platform)) {}

const Engine& Tuner::choose(const Problem& problem, int trials) {
  trials = problem.deterministic ? 1 : trials;
  const std::string key = platform_ + " " + key_of(problem, trials);
  if (const auto known = chosen_.find(key); known != chosen_.end()) {
    return known->second;
  }
  const auto candidates =
      problem.linear ? linear_candidates(problem, lane_) : convolution_candidates(problem, lane_);

  Engine engine;
  const auto cached = std::ranges::find(candidates, cache_.find(key), &Candidate::name);
  if (cached != candidates.end() && !problem.deterministic) {
    engine = cached->build();
  }
  if (!engine.launch) {
    engine = fastest(problem, candidates, trials);
    cache_.store(key, engine.name);
  }
  return chosen_[key] = std::move(engine);
}

Engine Tuner::fastest(const Problem& problem, const std::vector<Candidate>& candidates,
                      int trials) {
  Bench bench(device_, lane_, problem);
  Engine best;
  float best_ms = std::numeric_limits<float>::infinity();
  Error last_error("no engine takes this shape and type within the workspace cap", BH_UNSUPPORTED);
  for (const Candidate& candidate : candidates) {
    // Compiling an engine takes about a second, so those are a last resort.
    if (best.launch && (trials == 0 || candidate.compiled_at_run_time)) {
      break;
    }
    Engine engine = candidate.build();
    if (!engine.launch) {
      continue;
    }
    try {
      const float ms = bench.time(engine, best_ms);
      trials = std::max(trials - 1, 0);
      // More memory must buy more than noise.
      if (ms < best_ms * (engine.workspace_bytes > best.workspace_bytes ? 0.98F : 1.0F)) {
        best = std::move(engine);
        best_ms = ms;
      }
    } catch (const Error& error) {
      last_error = Error(engine.name + ": " + error.what(), error.status());
      if (cudaStreamSynchronize(lane_.stream()) != cudaSuccess) {
        throw Error(last_error); // The fault has spoilt the context for every engine.
      }
    }
  }
  if (!best.launch) {
    throw Error(last_error);
  }
  return best;
}

} // namespace bh::cudnn
