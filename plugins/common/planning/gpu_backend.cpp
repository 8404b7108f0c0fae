#include "common/planning/gpu_backend.hpp"

#include "common/planning/order.hpp"
#include "common/planning/plan.hpp"
#include "common/planning/recompute.hpp"

namespace bh::planning {
namespace {

constexpr int untimed_trials = 2;

cudaDeviceProp select_gpu(const Device& device) {
  cuda::check(cudaSetDevice(device.raw().index), "selecting the GPU");
  return cuda::device_properties(device.raw().index);
}

} // namespace

GpuBackend::GpuBackend(const Device& device, Options options, FusionLevel level)
    : device_(device), options_(std::move(options)), level_(level), gpu_(select_gpu(device)),
      counters_(device.allocate_zeroed(cuda::Reducer::counter_bytes)) {}

Properties GpuBackend::describe() const {
  Properties properties;
  for (const auto& library : libraries_) {
    properties.merge(library->describe());
  }
  return properties;
}

bh_layout GpuBackend::choose_layout(const Tensor& tensor) const {
  return padded_layout(tensor.shape, tensor.kind);
}

std::unique_ptr<Plan> GpuBackend::compile(Graph graph, std::uint32_t flags) {
  if ((flags & BH_ALLOW_TF32) != 0 && gpu_.major < 8) {
    throw Unsupported("TF32 needs compute capability 8.0 or later");
  }
  for (Tensor& tensor : graph.tensors) {
    accept(tensor);
  }
  const int trials = static_cast<int>(options_.number("trials"));
  Views views = find_views(graph);
  const std::vector<Fusion> fusions = schedule(graph, views, flags);
  Lowering lowering{.graph = graph,
                    .tuner = tuner(),
                    .reducer = {gpu_.multiProcessorCount, static_cast<unsigned*>(counters_.get())},
                    .flags = flags,
                    .workspace_cap = bytes("workspace_mib"),
                    .trials = (flags & BH_UNTIMED) != 0 ? std::min(trials, untimed_trials) : trials,
                    .consumers = graph.consumers(),
                    .views = views};
  std::vector<Launch> launches;
  launches.reserve(fusions.size());
  for (const Fusion& fusion : fusions) {
    launches.push_back(lower(lowering, fusion));
  }
  const std::uint32_t plan_flags = (options_.flag("cuda_graph") ? BH_PLAN_REPLAYABLE : 0) |
                                   ((flags & BH_CHECK_OVERFLOW) != 0 ? BH_PLAN_SETS_OVERFLOW : 0);
  cudaStream_t side = options_.flag("side_stream") ? side_stream_.get() : nullptr;
  return make_plan(std::move(graph), fusions, std::move(launches), side, plan_flags);
}

std::vector<Fusion> GpuBackend::schedule(Graph& graph, Views& views, std::uint32_t flags) const {
  const FusionLevel level =
      (flags & BH_DETERMINISTIC) != 0 ? std::min(level_, FusionLevel::epilogues) : level_;
  const std::vector<Fusion> fusions = fuse(graph, level);
  add_cast_views(graph, fusions, views);
  return reorder(graph, recompute(graph, fusions, views, bytes("recompute_mib")));
}

Tuner& GpuBackend::tuner() {
  if (!tuner_) {
    std::string platform = gpu_.name + (" x" + std::to_string(gpu_.multiProcessorCount));
    for (const auto& [library, version] : describe()) {
      platform.append(" ").append(library).append(" ").append(version);
    }
    tuner_.emplace(device_, libraries_,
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
