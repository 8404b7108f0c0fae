#include "backends/cudnn/library.hpp"

#include "backends/cudnn/engines.hpp"
#include "common/planning/unfused_epilogues.hpp"

#include <bench_host/workspace.hpp>

#include <optional>

namespace bh::cudnn {
namespace {

/// The libraries' kernels let no later one start early, to set up and to prefetch its filter.
constexpr float library_stall_ms = 0.002F;

/// The problem's two operands and its result.
std::array<Tensor, 3> tensors_in(const Problem& problem) {
  const auto tensor = [&](const Shape& shape, std::int32_t kind) {
    return Tensor{"", shape, problem.dtype, kind, BH_INTERNAL, padded_layout(shape, kind)};
  };
  const Tensor x = tensor(problem.window.x, BH_ACTIVATION);
  const Tensor y = tensor(problem.window.y, BH_ACTIVATION);
  const Tensor filter = tensor(problem.window.filter(), BH_FILTER);
  return problem.pass == Pass::forward ? std::array{x, filter, y}
         : problem.pass == Pass::data  ? std::array{y, filter, x}
                                       : std::array{y, x, filter};
}

/// Padding would shift the borders between groups, so a padded operand goes through a copy.
Engine without_padding(Engine engine, const Problem& problem) {
  if (problem.window.groups == 1 || !engine.launch) {
    return engine;
  }
  const std::array<Tensor, 3> tensors = tensors_in(problem);
  std::array<std::optional<std::uint64_t>, 3> offsets;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (const Tensor& tensor = tensors[i]; tensor.layout.extent != tensor.shape.elements()) {
      offsets[i] = aligned(engine.workspace_bytes);
      engine.workspace_bytes = *offsets[i] + tensor.shape.elements() * bh_dtype_bytes(tensor.dtype);
    }
  }
  engine.launch = [=, inner = engine.launch](const Stream& stream, const Operands& given) {
    const std::array padded{given.first, given.second, given.result.data};
    std::array used = padded;
    for (std::size_t i = 0; i < used.size(); ++i) {
      used[i] = offsets[i] ? offset_by(given.workspace, *offsets[i]) : padded[i];
      if (offsets[i] && i < 2) {
        cuda::repitch(tensors[i], padded[i], used[i], /*to_padded=*/false, stream.handle);
      }
    }
    inner(stream, {used[0], used[1], {used[2]}, given.workspace});
    if (offsets[2]) {
      cuda::repitch(tensors[2], used[2], padded[2], /*to_padded=*/true, stream.handle);
    }
  };
  return engine;
}

/// A 1x1 convolution over sequences, or with a bias alone, is a linear layer for each token or
/// pixel, and so goes to cuBLASLt.
Problem with_tokens_as_samples(Problem problem) {
  Window& window = problem.window;
  if ((window.x.h == 1 || problem.epilogue == EpilogueKind::bias) && window.taps() == 1 &&
      window.groups == 1 && window.stride.h * window.stride.w == 1 &&
      window.pad.h + window.pad.w == 0) {
    window.x = {window.x.pixels(), window.x.c};
    window.y = {window.y.pixels(), window.y.c};
    problem.linear = true;
  }
  return problem;
}

class NvidiaLibraries final : public Library {
public:
  NvidiaLibraries(const Device& device, const cudaDeviceProp& gpu)
      : main_{cuda::native(device.stream())}, epilogues_(device, gpu.multiProcessorCount) {}

  Properties describe() const override {
    const auto dotted = [](std::size_t version) {
      return std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) + "." +
             std::to_string(version % 100);
    };
    return {{"cudnn", dotted(cudnnGetVersion())}, {"cublaslt", dotted(cublasLtGetVersion())}};
  }

  /// cuBLASLt widens and adds by itself, which spares a large classifier a copy of its gradient.
  std::vector<Candidate> candidates(const Problem& given) override {
    if (given.shortcut) {
      return {};
    }
    const Problem problem = with_tokens_as_samples(without_gelu(given));
    for (const Tensor& tensor : tensors_in(problem)) {
      // cuDNN takes such a layer, but a step of milliseconds then does not end in half a minute.
      if (tensor.layout.extent >= std::int64_t{1} << 31) {
        throw Unsupported("it has a tensor of 2^31 elements or more");
      }
    }
    const bool direct =
        problem.linear && (problem.result_dtype == problem.dtype || problem.result_dtype == BH_F32);
    Problem unfused = problem;
    unfused.result_dtype = direct ? problem.result_dtype : problem.dtype;
    std::vector<Candidate> found = problem.linear
                                       ? linear_candidates(unfused, handles_)
                                       : convolution_candidates(unfused, handles_, main_);
    for (Candidate& candidate : found) {
      candidate.build = [=, this, build = candidate.build] {
        Engine product = without_padding(build(), problem);
        product.stall_ms = library_stall_ms;
        return with_unfused_gelu(
            problem.linear && problem.epilogue == EpilogueKind::bias
                ? product
                : epilogues_.attach(product, problem, unfused.result_dtype, direct),
            given);
      };
    }
    return found;
  }

  std::optional<cuda::AttentionEngine> attention(const cuda::AttentionProblem& problem) override {
    return fused_attention(problem, handles_, main_);
  }

private:
  Stream main_;
  Handles handles_;
  UnfusedEpilogues epilogues_;
};

} // namespace

std::unique_ptr<Library> open_library(const Device& device, const cudaDeviceProp& gpu) {
  return std::make_unique<NvidiaLibraries>(device, gpu);
}

} // namespace bh::cudnn
