#include "common/planning/gpu_backend.hpp"

#include "common/planning/plan.hpp"
#include "common/planning/recompute.hpp"

namespace bh::planning {
namespace {

constexpr int untimed_trials = 2;

cudaDeviceProp select_gpu(const Device& device) {
  cuda::check(cudaSetDevice(device.raw().index), "selecting the GPU");
  return cuda::device_properties(device.raw().index);
}

std::vector<Fusion> one_by_one(const Graph& graph) {
  std::vector<Fusion> fusions(graph.nodes.size());
  for (std::int32_t i = 0; i < std::ssize(fusions); ++i) {
    fusions[i].core = i;
  }
  return fusions;
}

} // namespace

GpuBackend::GpuBackend(const Device& device, Options options, LowerProduct lower_product)
    : device_(device), options_(std::move(options)), lower_product_(lower_product),
      gpu_(select_gpu(device)), counters_(device.allocate_zeroed(cuda::Reducer::counter_bytes)) {}

/// Tensor cores want channel counts that are multiples of 8.
bh_layout GpuBackend::choose_layout(const Tensor& tensor) const {
  Shape shape = tensor.shape;
  shape.c = tensor.kind != BH_PLAIN ? cuda::padded(shape.c) : shape.c;
  shape.n = tensor.kind == BH_FILTER ? cuda::padded(shape.n) : shape.n;
  return channels_last(shape);
}

std::unique_ptr<Plan> GpuBackend::compile(Graph graph, std::uint32_t flags) {
  if ((flags & BH_ALLOW_TF32) != 0 && gpu_.major < 8) {
    throw Unsupported("TF32 needs compute capability 8.0 or later");
  }
  for (Tensor& tensor : graph.tensors) {
    accept(tensor);
  }
  const bool fused = (flags & BH_UNFUSED) == 0;
  const int trials = static_cast<int>(options_.number("trials"));
  Lowering lowering{.graph = graph,
                    .tuner = tuner(),
                    .reducer = {gpu_.multiProcessorCount, static_cast<unsigned*>(counters_.get())},
                    .flags = flags,
                    .workspace_cap = bytes("workspace_mib"),
                    .trials = (flags & BH_UNTIMED) != 0 ? std::min(trials, untimed_trials) : trials,
                    .lower_product = lower_product_,
                    .consumers = graph.consumers(),
                    .views = fused ? find_views(graph) : Views(),
                    .masks = {}};
  const std::vector<Fusion> fusions = fused ? find_fusions(graph, flags) : one_by_one(graph);
  const auto recomputed = find_recomputed(graph, fusions, lowering.views, bytes("recompute_mib"));
  std::vector<Launch> launches;
  launches.reserve(fusions.size());
  for (const Fusion& fusion : fusions) {
    const auto norm = recomputed.find(fusion.core);
    launches.push_back(norm != recomputed.end() ? lower_recomputing(lowering, fusion, norm->second)
                                                : lower(lowering, fusion));
  }
  const std::uint32_t plan_flags = (options_.flag("cuda_graph") ? BH_PLAN_REPLAYABLE : 0) |
                                   ((flags & BH_CHECK_OVERFLOW) != 0 ? BH_PLAN_SETS_OVERFLOW : 0);
  cudaStream_t side = fused && options_.flag("side_stream") ? side_stream_.get() : nullptr;
  return std::make_unique<StreamPlan>(std::move(graph), fusions, std::move(launches), side,
                                      plan_flags);
}

std::vector<Fusion> GpuBackend::find_fusions(const Graph& graph, std::uint32_t /*flags*/) const {
  return fuse(graph);
}

Tuner& GpuBackend::tuner() {
  if (!tuner_) {
    std::string platform = gpu_.name + (" x" + std::to_string(gpu_.multiProcessorCount));
    for (const auto& [library, version] : describe()) {
      platform.append(" ").append(library).append(" ").append(version);
    }
    tuner_.emplace(
        device_, [this](const Problem& problem) { return candidates(problem); },
        TuningCache(options_.flag("cache") ? cache_folder("tuning") : ""), platform);
  }
  return *tuner_;
}

std::uint64_t GpuBackend::bytes(const std::string& mib_option) const {
  return static_cast<std::uint64_t>(options_.number(mib_option)) << 20;
}

void GpuBackend::accept(Tensor& tensor) const {
  const bh_layout wanted = choose_layout(tensor);
  if (tensor.role != BH_INTERNAL && !same_layout(tensor.layout, wanted)) {
    throw Unsupported(tensor.name + " is not NHWC with channels padded to a multiple of 8");
  }
  if (tensor.dtype == BH_BF16 && gpu_.major < 8) {
    throw Unsupported("bf16 needs compute capability 8.0 or later");
  }
  tensor.layout = wanted;
}

} // namespace bh::planning
