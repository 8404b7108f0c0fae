#pragma once

#include <bench_host/device.hpp>

namespace bh::reference_cuda {

/// checker/1 for the GPU's memory.
extern const bh_checker_table checker_table;

/// Throws Unsupported unless `device` is a GPU that this plugin has kernels for.
void require_gpu(const Device& device);

/// Enqueues checker/1's `convert`.
void convert_view(const bh_conversion& rule, bh_stream stream);

} // namespace bh::reference_cuda
