// The command that starts the ranks of a cell.
#pragma once

#include "base/value.hpp"

namespace bh::host {

/// srun in a Slurm job, and otherwise mpirun, with the options that its MPI needs.
Names default_launcher();

} // namespace bh::host
