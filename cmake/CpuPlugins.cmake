# The plugins in `folder` that need neither NVIDIA's libraries nor MPI.
function(bh_cpu_plugins result folder)
  file(GLOB plugins ${folder}/*.so)
  list(FILTER plugins EXCLUDE REGEX "/(cu[a-z]*|[a-z]*_cuda|hybrid|nccl|mpi)\\.so$")
  set(${result} ${plugins} PARENT_SCOPE)
endfunction()
