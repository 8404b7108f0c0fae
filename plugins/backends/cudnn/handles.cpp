#include "backends/cudnn/engines.hpp"

namespace bh::cudnn {
namespace {

void check(cudnnStatus_t status, const char* what) {
  if (status != CUDNN_STATUS_SUCCESS) {
    throw Error(std::string(what) + ": " + cudnnGetErrorString(status));
  }
}

} // namespace

Handles::Handles() {
  for (Pair& pair : pairs_) {
    cudnnHandle_t cudnn = nullptr;
    check(cudnnCreate(&cudnn), "starting cuDNN");
    pair.cudnn.reset(cudnn);
    cublasLtHandle_t blas = nullptr;
    if (cublasLtCreate(&blas) != CUBLAS_STATUS_SUCCESS) {
      throw Error("cannot start cuBLASLt");
    }
    pair.blas.reset(blas);
  }
}

cudnnHandle_t Handles::cudnn(const Lane& lane) {
  Pair& pair = pairs_[lane.side ? 1 : 0];
  if (lane.stream != pair.stream) {
    check(cudnnSetStream(pair.cudnn.get(), lane.stream), "cudnnSetStream");
    pair.stream = lane.stream;
  }
  return pair.cudnn.get();
}

} // namespace bh::cudnn
