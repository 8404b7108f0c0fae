// cuDNN's graph API for convolutions, cuBLASLt for linear layers, and fused kernels between them.
#include "cudnn/plan.hpp"
#include "cudnn/recompute.hpp"

namespace bh::cudnn {
namespace {

constexpr std::array declared_options{
    option(BH_OPTION_BOOL, "cuda_graph", "true", "Replay the whole step as one CUDA graph"),
    option(BH_OPTION_BOOL, "side_stream", "true", "Compute weight gradients on a second stream"),
    option(BH_OPTION_INT, "workspace_mib", "1024",
           "Most workspace for one engine; a layer may always use twice its own size", 0, 1 << 20),
    option(BH_OPTION_INT, "recompute_mib", "1024",
           "Kept activations above which some are recomputed instead", 0, 1 << 30),
    option(BH_OPTION_INT, "trials", "32", "Engines timed for each pass of a layer", 1, 1000),
    option(BH_OPTION_BOOL, "cache", "true", "Keep tuning results on disk")};

constexpr int untimed_trials = 2;

cudaDeviceProp select_gpu(const Device& device) {
  cuda::check(cudaSetDevice(device.raw().index), "selecting the GPU");
  return cuda::device_properties(device.raw().index);
}

Properties library_versions() {
  const auto dotted = [](std::size_t version) {
    return std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) + "." +
           std::to_string(version % 100);
  };
  return {{"cudnn", dotted(cudnnGetVersion())}, {"cublaslt", dotted(cublasLtGetVersion())}};
}

std::string platform_of(const cudaDeviceProp& gpu) {
  std::string platform = gpu.name + (" x" + std::to_string(gpu.multiProcessorCount));
  for (const auto& [library, version] : library_versions()) {
    platform.append(" ").append(library).append(" ").append(version);
  }
  return platform;
}

std::vector<Fusion> one_by_one(const Graph& graph) {
  std::vector<Fusion> fusions(graph.nodes.size());
  for (std::int32_t i = 0; i < std::ssize(fusions); ++i) {
    fusions[i].core = i;
  }
  return fusions;
}

class Cudnn : public Backend {
public:
  Cudnn(const Device& device, Options given)
      : options_(std::move(given)), gpu_(select_gpu(device)), main_(cuda::native(device.stream())),
        side_(side_stream_.get()), counters_(device.allocate_zeroed(cuda::Reducer::counter_bytes)),
        tuner_(device, main_, TuningCache(options_.flag("cache") ? cache_folder("tuning") : ""),
               platform_of(gpu_)) {}

  Properties describe() const override { return library_versions(); }

  /// Tensor cores want channel counts that are multiples of 8.
  bh_layout choose_layout(const Tensor& tensor) const override {
    Shape shape = tensor.shape;
    shape.c = tensor.kind != BH_PLAIN ? cuda::padded(shape.c) : shape.c;
    shape.n = tensor.kind == BH_FILTER ? cuda::padded(shape.n) : shape.n;
    return channels_last(shape);
  }

  std::unique_ptr<Plan> compile(Graph graph, std::uint32_t flags) override {
    if ((flags & BH_ALLOW_TF32) != 0 && gpu_.major < 8) {
      throw Unsupported("TF32 needs compute capability 8.0 or later");
    }
    for (Tensor& tensor : graph.tensors) {
      accept(tensor);
    }
    const bool fused = (flags & BH_UNFUSED) == 0;
    const int trials = static_cast<int>(options_.number("trials"));
    Lowering lowering{
        .graph = graph,
        .tuner = tuner_,
        .reducer = {gpu_.multiProcessorCount, static_cast<unsigned*>(counters_.get())},
        .flags = flags,
        .workspace_cap = bytes("workspace_mib"),
        .trials = (flags & BH_UNTIMED) != 0 ? std::min(trials, untimed_trials) : trials,
        .consumers = graph.consumers(),
        .views = fused ? find_views(graph) : Views(),
        .masks = {}};
    const std::vector<Fusion> fusions = fused ? fuse(graph) : one_by_one(graph);
    const auto recomputed = find_recomputed(graph, fusions, lowering.views, bytes("recompute_mib"));
    std::vector<Launch> launches;
    launches.reserve(fusions.size());
    for (const Fusion& fusion : fusions) {
      const auto norm = recomputed.find(fusion.core);
      launches.push_back(norm != recomputed.end()
                             ? lower_recomputing(lowering, fusion, norm->second)
                             : lower(lowering, fusion));
    }
    const std::uint32_t plan_flags = (options_.flag("cuda_graph") ? BH_PLAN_REPLAYABLE : 0) |
                                     ((flags & BH_CHECK_OVERFLOW) != 0 ? BH_PLAN_SETS_OVERFLOW : 0);
    const Lanes lanes{&main_, fused && options_.flag("side_stream") ? &side_ : nullptr};
    return std::make_unique<StreamPlan>(std::move(graph), fusions, std::move(launches), lanes,
                                        plan_flags);
  }

private:
  std::uint64_t bytes(const std::string& mib_option) const {
    return static_cast<std::uint64_t>(options_.number(mib_option)) << 20;
  }

  void accept(Tensor& tensor) const {
    const bh_layout wanted = choose_layout(tensor);
    if (tensor.role != BH_INTERNAL && !same_layout(tensor.layout, wanted)) {
      throw Unsupported(tensor.name + " is not NHWC with channels padded to a multiple of 8");
    }
    if (tensor.dtype == BH_BF16 && gpu_.major < 8) {
      throw Unsupported("bf16 needs compute capability 8.0 or later");
    }
    tensor.layout = wanted;
  }

  Options options_;
  cudaDeviceProp gpu_;
  cuda::Stream side_stream_ = cuda::make_stream(cuda::Priority::low);
  Lane main_;
  Lane side_;
  Buffer counters_;
  Tuner tuner_;
};

} // namespace
} // namespace bh::cudnn

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::backend_table<bh::cudnn::Cudnn>>(
      {.name = "cudnn",
       .version = BH_VERSION,
       .description = "cuDNN and cuBLASLt, tuned by timing",
       .device = "cuda",
       .options = bh::cudnn::declared_options});
}
