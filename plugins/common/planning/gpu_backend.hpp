// All of a GPU backend but the engines for its convolutions and linear layers.
#pragma once

#include "common/planning/launch.hpp"

#include <optional>

namespace bh::planning {

/// The options that GpuBackend reads, followed by `own`.
constexpr auto with_gpu_options(const auto&... own) {
  return std::array{
      option(BH_OPTION_BOOL, "cuda_graph", "true", "Replay the whole step as one CUDA graph"),
      option(BH_OPTION_BOOL, "side_stream", "true", "Compute weight gradients on a second stream"),
      option(BH_OPTION_INT, "workspace_mib", "1024",
             "Most workspace for one engine; a layer may always use 2 to 4 times its own size", 0,
             1 << 20),
      option(BH_OPTION_INT, "recompute_mib", "512",
             "Kept activations above which some are recomputed instead", 0, 1 << 30),
      option(BH_OPTION_INT, "trials", "32", "Engines timed for each pass of a layer", 1, 1000),
      option(BH_OPTION_BOOL, "cache", "true", "Keep tuning results on disk"),
      own...};
}

class GpuBackend : public Backend {
public:
  Properties describe() const override;
  bh_layout choose_layout(const Tensor& tensor) const override;
  std::unique_ptr<Plan> compile(Graph graph, std::uint32_t flags) override;

protected:
  GpuBackend(const Device& device, Options options, FusionLevel level);

  /// A deterministic plan takes the first library's engines where it has any.
  void add(std::unique_ptr<Library> library) { libraries_.push_back(std::move(library)); }
  const cudaDeviceProp& gpu() const { return gpu_; }

private:
  std::vector<Fusion> schedule(Graph& graph, Views& views, std::uint32_t flags) const;
  Tuner& tuner();
  std::uint64_t bytes(const std::string& mib_option) const;
  void accept(Tensor& tensor) const;

  Device device_;
  Options options_;
  FusionLevel level_;
  cudaDeviceProp gpu_;
  cuda::Stream side_stream_ = cuda::make_stream(cuda::Priority::low);
  Buffer counters_;
  Libraries libraries_;
  std::optional<Tuner> tuner_; // Made on first use, since its key comes from `describe`.
};

} // namespace bh::planning
