// Linear layers through cuBLASLt, which is column-major: it sees each tensor as its transpose.
#include "backends/cudnn/engines.hpp"

namespace bh::cudnn {
namespace {

using Matrix = cuda::Handle<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

/// One column for each of the tensor's first dimension.
Matrix matrix_of(const Shape& shape, bh_dtype dtype) {
  const std::int64_t rows = shape.c * shape.h * shape.w;
  const cudaDataType type = dtype == BH_F32   ? CUDA_R_32F
                            : dtype == BH_F16 ? CUDA_R_16F
                                              : CUDA_R_16BF;
  cublasLtMatrixLayout_t layout = nullptr;
  check(cublasLtMatrixLayoutCreate(&layout, type, rows, shape.n, rows), "describing a matrix");
  return Matrix(layout);
}

/// result = second * first, where forward transposes `second` and the weight gradient `first`.
struct Product {
  explicit Product(const Problem& problem) : adds_bias(problem.epilogue == EpilogueKind::bias) {
    const Window& window = problem.window;
    const Pass pass = problem.pass;
    first = matrix_of(pass == Pass::forward ? window.x : window.y, problem.dtype);
    second = matrix_of(pass == Pass::weights ? window.x : window.filter(), problem.dtype);
    result = matrix_of(pass == Pass::forward ? window.y
                       : pass == Pass::data  ? window.x
                                             : window.filter(),
                       problem.result_dtype);
    cublasLtMatmulDesc_t raw = nullptr;
    check(cublasLtMatmulDescCreate(
              &raw, problem.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F),
          "describing a product");
    operation.reset(raw);
    if (pass != Pass::data) {
      set(pass == Pass::forward ? CUBLASLT_MATMUL_DESC_TRANSA : CUBLASLT_MATMUL_DESC_TRANSB,
          CUBLAS_OP_T);
    }
    if (adds_bias) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    }
  }

  void set(cublasLtMatmulDescAttributes_t name, const auto& value) const {
    check(cublasLtMatmulDescSetAttribute(operation.get(), name, static_cast<const void*>(&value),
                                         sizeof value),
          "describing a product");
  }

  bool adds_bias;
  cuda::Handle<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation;
  Matrix first;
  Matrix second;
  Matrix result;
};

std::vector<cublasLtMatmulHeuristicResult_t>
suggestions(const Problem& problem, const Product& gemm, const Handles& handles) {
  cublasLtMatmulPreference_t raw = nullptr;
  check(cublasLtMatmulPreferenceCreate(&raw), "cublasLtMatmulPreferenceCreate");
  const cuda::Handle<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> preference(raw);
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    check(cublasLtMatmulPreferenceSetAttribute(raw, name, &value, sizeof value), "a preference");
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
         std::min<std::uint64_t>(problem.workspace_cap, 32 << 20));
  // Split sums are kept in fp32 and added in a fixed order.
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
         std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});

  std::vector<cublasLtMatmulHeuristicResult_t> found(8);
  int count = 0;
  check(cublasLtMatmulAlgoGetHeuristic(handles.blas({}), gemm.operation.get(), gemm.second.get(),
                                       gemm.first.get(), gemm.result.get(), gemm.result.get(), raw,
                                       static_cast<int>(found.size()), found.data(), &count),
        "asking cuBLASLt for engines");
  found.resize(count);
  return found;
}

Engine build(const std::shared_ptr<Product>& gemm, const cublasLtMatmulHeuristicResult_t& choice,
             const std::string& name, const Handles& handles) {
  std::uint64_t features = 0;
  std::size_t written = 0;
  check(cublasLtMatmulAlgoCapGetAttribute(&choice.algo, CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS,
                                          &features, sizeof features, &written),
        "describing an engine");
  return {name, choice.workspaceSize,
          (features & CUBLASLT_NUMERICAL_IMPL_FLAGS_TENSOR_OP_MASK) != 0,
          [gemm, choice, &handles](const Stream& stream, const Operands& operands) {
            const float one = 1;
            const float keep = operands.result.add ? 1 : 0;
            if (gemm->adds_bias) {
              gemm->set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, operands.epilogue.bias);
            }
            check(cublasLtMatmul(handles.blas(stream), gemm->operation.get(), &one, operands.second,
                                 gemm->second.get(), operands.first, gemm->first.get(), &keep,
                                 operands.result.data, gemm->result.get(), operands.result.data,
                                 gemm->result.get(), &choice.algo, operands.workspace,
                                 choice.workspaceSize, stream.handle),
                  "cublasLtMatmul");
          }};
}

} // namespace

std::vector<Candidate> linear_candidates(const Problem& problem, const Handles& handles) {
  const auto gemm = std::make_shared<Product>(problem);
  std::vector<Candidate> candidates;
  for (const auto& choice : suggestions(problem, *gemm, handles)) {
    const std::string name = "cuBLASLt suggestion " + std::to_string(candidates.size());
    candidates.push_back(
        {name, false, [=, &handles] { return build(gemm, choice, name, handles); }});
  }
  return candidates;
}

} // namespace bh::cudnn
