add_library(bh_cpu_loops STATIC
  cpu/batch_norm.cpp
  cpu/broadcast.cpp
  cpu/elementwise.cpp
  cpu/half_arrays.cpp
  cpu/indexing.cpp
  cpu/loss.cpp
  cpu/matrix_ops.cpp
  cpu/norms.cpp
  cpu/pooling.cpp
  cpu/staging.cpp)
target_include_directories(bh_cpu_loops PUBLIC ..)
target_link_libraries(bh_cpu_loops PUBLIC bh_sdk OpenMP::OpenMP_CXX)
bh_unite(bh_cpu_loops)

if(NOT BH_NO_CUDA)
  add_library(bh_gpu_planning STATIC
    cuda/activations.cu
    cuda/attention.cu
    cuda/batch_norm_activation.cu
    cuda/batch_norm_backward.cu
    cuda/batch_norm_forward.cu
    cuda/batch_norm_pool.cu
    cuda/bias.cu
    cuda/broadcast.cu
    cuda/copies.cu
    cuda/cross_entropy.cu
    cuda/elementwise.cu
    cuda/embedding.cu
    cuda/group_norm.cu
    cuda/layer_norm.cu
    cuda/matmul.cu
    cuda/permute.cu
    cuda/plain_losses.cu
    cuda/pooling.cu
    cuda/reduce_sum.cu
    cuda/resampling.cu
    cuda/softmax.cu
    planning/activation_patterns.cpp
    planning/cast_patterns.cpp
    planning/fusion.cpp
    planning/gpu_backend.cpp
    planning/lower.cpp
    planning/lower_arithmetic.cpp
    planning/lower_attention.cpp
    planning/lower_batch_norm.cpp
    planning/lower_batch_norm_pool.cpp
    planning/lower_elementwise.cpp
    planning/lower_gemm.cpp
    planning/lower_indexing.cpp
    planning/lower_losses.cpp
    planning/lower_norms.cpp
    planning/lower_pool.cpp
    planning/memory.cpp
    planning/order.cpp
    planning/patterns.cpp
    planning/plan.cpp
    planning/pool_patterns.cpp
    planning/recompute.cpp
    planning/tuner.cpp)
  target_link_libraries(bh_gpu_planning PUBLIC bh_sdk CUDA::cudart_static)
  # Within 2 ulp. A correctly rounded division would keep GELU from memory speed.
  set_source_files_properties(cuda/activations.cu cuda/batch_norm_activation.cu
    PROPERTIES COMPILE_OPTIONS --prec-div=false)
  bh_unite(bh_gpu_planning)
endif()
