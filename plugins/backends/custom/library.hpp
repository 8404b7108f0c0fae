#pragma once

#include "common/planning/engine.hpp"

namespace bh::custom {

/// As the options of the custom backend.
struct Preferences {
  std::string kernels = "auto";
  int candidate = 0;
  int multiprocessors = 0;
};

/// The project's own kernels for convolutions and linear layers.
std::unique_ptr<planning::Library> open_library(const cudaDeviceProp& gpu,
                                                const Preferences& preferences = {});

} // namespace bh::custom
