#include "backends/custom/library.hpp"

#include "backends/custom/engines.hpp"
#include "common/planning/unfused_epilogues.hpp"

namespace bh::custom {
namespace {

class CustomKernels final : public Library {
public:
  CustomKernels(const cudaDeviceProp& gpu, Preferences preferences)
      : preferences_(std::move(preferences)),
        multiprocessors_(preferences_.multiprocessors > 0 ? preferences_.multiprocessors
                                                          : gpu.multiProcessorCount),
        max_shared_bytes_(static_cast<int>(gpu.sharedMemPerBlockOptin)) {
    const std::string& wanted = preferences_.kernels;
    const bool hopper = gpu.major == 9;
    const bool ampere = gpu.major >= 8;
    if ((wanted == "wgmma" && !hopper) || (wanted == "mma" && !ampere)) {
      throw Unsupported(wanted + " needs compute capability " +
                        (wanted == "mma" ? "8.0 or later" : "9.0"));
    }
    if (wanted == "auto" && ampere) {
      direct_ = {narrow_engines, narrow_wgrad_engines};
    }
    if (hopper && (wanted == "auto" || wanted == "wgmma")) {
      general_.push_back(wgmma_engines);
    }
    if (ampere && wanted != "fma") {
      general_.push_back(mma_engines);
    }
    general_.push_back(fma_engines);
    if (wanted != "mma") {
      for_groups_.push_back(depthwise_engines);
    }
    if (ampere && wanted != "fma") {
      for_groups_.push_back(grouped_mma_engines);
    }
    for_groups_.push_back(grouped_engines);
  }

  Properties describe() const override {
    Properties properties{{"custom", BH_VERSION}, {"kernels", preferences_.kernels}};
    for (const auto& [name, value] : {std::pair{"candidate", preferences_.candidate},
                                      {"multiprocessors", preferences_.multiprocessors}}) {
      if (value > 0) {
        properties[name] = std::to_string(value);
      }
    }
    return properties;
  }

  /// The direct kernels where they apply, then the first general family that does.
  std::vector<Candidate> candidates(const Problem& problem) override {
    const Task task{problem, geometry_of(problem.window, problem.pass), multiprocessors_,
                    max_shared_bytes_};
    std::vector<Candidate> found;
    const auto add = [&](Family* family) {
      Engines engines;
      family(task, engines);
      std::ranges::sort(engines, {}, &RankedEngine::cycles);
      for (RankedEngine& ranked : engines) {
        if (family != wgmma_engines) {
          ranked.engine = with_unfused_gelu(std::move(ranked.engine), problem);
        }
        found.push_back({ranked.engine.name, false, [engine = ranked.engine] { return engine; }});
      }
      return !engines.empty();
    };
    if (problem.shortcut) {
      if (general_.front() == wgmma_engines) {
        add(wgmma_pair_engines);
      }
      return preferred(std::move(found));
    }
    const bool grouped = problem.window.groups > 1;
    if (!grouped) {
      std::ranges::for_each(direct_, add);
    }
    for (Family* family : grouped ? for_groups_ : general_) {
      // wgmma's transposed copies can cost tf32 more than they gain.
      if (add(family) && !(family == wgmma_engines && problem.tf32)) {
        break;
      }
    }
    return preferred(std::move(found));
  }

  std::optional<cuda::AttentionEngine> attention(const cuda::AttentionProblem& problem) override {
    return general_.front() == wgmma_engines ? wgmma_attention(problem) : std::nullopt;
  }

private:
  std::vector<Candidate> preferred(std::vector<Candidate> all) const {
    const auto chosen = static_cast<std::size_t>(preferences_.candidate);
    return chosen > 0 && !all.empty() ? std::vector{all[(chosen - 1) % all.size()]} : all;
  }

  Preferences preferences_;
  int multiprocessors_;
  int max_shared_bytes_;
  std::vector<Family*> direct_;
  std::vector<Family*> general_;
  std::vector<Family*> for_groups_;
};

} // namespace

std::unique_ptr<Library> open_library(const cudaDeviceProp& gpu, const Preferences& preferences) {
  return std::make_unique<CustomKernels>(gpu, preferences);
}

} // namespace bh::custom
