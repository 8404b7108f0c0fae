#pragma once

#include "common/planning/engine.hpp"

#include <bench_host/device.hpp>

namespace bh::cudnn {

/// cuDNN's graph API for convolutions and cuBLASLt for linear layers.
std::unique_ptr<planning::Library> open_library(const Device& device, const cudaDeviceProp& gpu);

} // namespace bh::cudnn
