#include "cudnn/engines.hpp"

namespace bh::cudnn {
namespace {

void check(cudnnStatus_t status, const char* what) {
  if (status != CUDNN_STATUS_SUCCESS) {
    throw Error(std::string(what) + ": " + cudnnGetErrorString(status));
  }
}

} // namespace

Lane::Lane(cudaStream_t stream) {
  cudnnHandle_t cudnn = nullptr;
  check(cudnnCreate(&cudnn), "starting cuDNN");
  cudnn_.reset(cudnn);
  cublasLtHandle_t blas = nullptr;
  if (cublasLtCreate(&blas) != CUBLAS_STATUS_SUCCESS) {
    throw Error("cannot start cuBLASLt");
  }
  blas_.reset(blas);
  use(stream);
}

void Lane::use(cudaStream_t stream) {
  if (stream != stream_) {
    check(cudnnSetStream(cudnn_.get(), stream), "cudnnSetStream");
    stream_ = stream;
  }
}

} // namespace bh::cudnn
