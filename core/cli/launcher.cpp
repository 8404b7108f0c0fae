#include "cli/launcher.hpp"

#include "base/printed_lines.hpp"

namespace bh::host {

Names default_launcher() {
  // By default, Slurm does not let the job steps of interleaved cells overlap.
  if (std::getenv("SLURM_JOB_ID") != nullptr) {
    return {"srun", "--overlap", "--unbuffered", "--kill-on-bad-exit", "--input=0"};
  }
  // Open MPI would bind each rank to one core, and count no hardware threads. The launcher of
  // MPICH and Intel MPI does neither, and refuses these options.
  const Names version = lines_printed_by({"mpirun", "--version"});
  const bool is_open_mpi = !version.empty() && version[0].find("(Open") != std::string::npos;
  return is_open_mpi ? Names{"mpirun", "--bind-to", "none", "--use-hwthread-cpus"}
                     : Names{"mpirun"};
}

} // namespace bh::host
