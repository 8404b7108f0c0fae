#pragma once

#include "sweep/job.hpp"

namespace bh::host {

/// Runs the model, with its own or its initial weights, on the array in the job's first file, and
/// writes its output to the second. The cell's task is inference, and its shape that of the array.
void predict(const Job& job);

} // namespace bh::host
