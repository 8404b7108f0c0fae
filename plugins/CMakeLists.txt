include_directories(.)

add_library(bh_cpu_loops STATIC
  common/cpu/batch_norm.cpp
  common/cpu/elementwise.cpp
  common/cpu/half_arrays.cpp
  common/cpu/loss.cpp
  common/cpu/pooling.cpp
  common/cpu/staging.cpp)
target_include_directories(bh_cpu_loops PUBLIC .)
target_link_libraries(bh_cpu_loops PUBLIC bh_sdk OpenMP::OpenMP_CXX)

bh_unite(bh_cpu_loops)

bh_add_plugin(cpu SOURCES cpu/plugin.cpp LINK OpenMP::OpenMP_CXX)
foreach(method sgd adam adamw)
  bh_add_plugin(${method}_cpu SOURCES ${method}_cpu/plugin.cpp LINK OpenMP::OpenMP_CXX)
  if(BH_NO_CUDA)
    bh_omit_plugin(${method}_cuda optimizer ${method} cuda "${BH_NO_CUDA}")
  else()
    bh_add_plugin(${method}_cuda SOURCES ${method}_cuda/plugin.cu LINK CUDA::cudart_static)
  endif()
endforeach()
add_library(bh_reference STATIC
  reference/checker.cpp
  reference/convolution.cpp
  reference/tile_product.cpp
  reference/view_blocks.cpp)
target_link_libraries(bh_reference PUBLIC bh_cpu_loops)
bh_add_plugin(reference SOURCES reference/plugin.cpp LINK bh_reference)
set_source_files_properties(reference/tile_product.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
if(BH_NO_CUDA)
  bh_omit_plugin(reference_cuda backend reference_cuda cuda "${BH_NO_CUDA}")
else()
  bh_add_plugin(reference_cuda
    SOURCES
      reference_cuda/checker.cu
      reference_cuda/convolution.cpp
      reference_cuda/plugin.cu
      reference_cuda/product_kernels.cu
      reference_cuda/staging.cpp
    LINK CUDA::cudart_static)
  target_compile_options(plugin_reference_cuda PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
  bh_unite(plugin_reference_cuda)
endif()
foreach(strategy zero zero_flat set_to_none never)
  bh_add_plugin(${strategy} SOURCES ${strategy}/plugin.cpp)
endforeach()

# Found by hand: oneDNN's own CMake package needs OpenCL's development files.
find_path(DNNL_INCLUDE_DIR dnnl.hpp)
find_library(DNNL_LIBRARY dnnl)
if(DNNL_INCLUDE_DIR AND DNNL_LIBRARY)
  bh_add_plugin(onednn SOURCES onednn/convolution.cpp onednn/plugin.cpp
    LINK bh_cpu_loops ${DNNL_LIBRARY})
  target_include_directories(plugin_onednn SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
else()
  bh_omit_plugin(onednn backend onednn cpu "oneDNN (libdnnl-dev) was not found")
endif()

find_package(nlohmann_json 3.11 REQUIRED)
find_package(Threads REQUIRED)
bh_add_plugin(pytorch SOURCES pytorch/plugin.cpp pytorch/python.cpp pytorch/transfers.cpp
  LINK nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
bh_unite(plugin_pytorch)
bh_ship(${CMAKE_CURRENT_SOURCE_DIR}/pytorch/pytorch_backend lib/bench-host/plugins)

find_package(Protobuf QUIET)
find_path(ONNX_INCLUDE_DIR onnx/onnx-ml.pb.h)
find_library(ONNX_PROTO_LIBRARY onnx_proto)
if(Protobuf_FOUND AND ONNX_INCLUDE_DIR AND ONNX_PROTO_LIBRARY)
  bh_add_plugin(onnx
    SOURCES
      onnx_importer/constants.cpp
      onnx_importer/folding.cpp
      onnx_importer/layers.cpp
      onnx_importer/ops.cpp
      onnx_importer/plugin.cpp
    LINK ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
  target_include_directories(plugin_onnx SYSTEM PRIVATE ${ONNX_INCLUDE_DIR})
  target_compile_definitions(plugin_onnx PRIVATE ONNX_ML ONNX_NAMESPACE=onnx)
  bh_unite(plugin_onnx)
else()
  bh_omit_plugin(onnx importer onnx "" "protobuf or ONNX (libonnx-dev) was not found")
endif()

if(BH_NO_CUDA)
  bh_omit_plugin(cuda device cuda "" "${BH_NO_CUDA}")
else()
  bh_add_plugin(cuda SOURCES cuda/plugin.cpp cuda/step_kernels.cu LINK CUDA::cudart_static)
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND)
  bh_add_plugin(mpi SOURCES mpi/plugin.cpp LINK MPI::MPI_CXX Threads::Threads)
else()
  set(no_mpi "MPI (libopenmpi-dev) was not found")
  bh_omit_plugin(mpi collective mpi cpu "${no_mpi}")
endif()
if(BH_NO_NCCL)
  bh_omit_plugin(nccl collective nccl cuda "${BH_NO_NCCL}")
elseif(no_mpi)
  bh_omit_plugin(nccl collective nccl cuda "${no_mpi}")
else()
  bh_add_plugin(nccl SOURCES nccl/plugin.cpp LINK MPI::MPI_CXX ${NCCL_LIBRARY} CUDA::cudart_static)
  target_include_directories(plugin_nccl SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
endif()

bh_add_plugin(nvml SOURCES nvml/plugin.cpp LINK ${CMAKE_DL_LIBS})

if(BH_NO_CUPTI)
  bh_omit_plugin(cupti profiler cupti cuda "${BH_NO_CUPTI}")
else()
  bh_add_plugin(cupti SOURCES cupti/plugin.cpp LINK CUDA::cupti ${CMAKE_DL_LIBS})
endif()

if(BH_NO_CUDA)
  bh_omit_plugin(custom backend custom cuda "${BH_NO_CUDA}")
else()
  add_library(bh_gpu_planning STATIC
    common/cuda/batch_norm_backward.cu
    common/cuda/batch_norm_forward.cu
    common/cuda/bias.cu
    common/cuda/copies.cu
    common/cuda/cross_entropy.cu
    common/cuda/elementwise.cu
    common/cuda/gating.cu
    common/cuda/pooling.cu
    common/cuda/softmax.cu
    common/cuda/sum.cu
    common/planning/absorb.cpp
    common/planning/bench.cpp
    common/planning/fusion.cpp
    common/planning/gpu_backend.cpp
    common/planning/lower.cpp
    common/planning/lower_batch_norm.cpp
    common/planning/lower_products.cpp
    common/planning/memory.cpp
    common/planning/order.cpp
    common/planning/plan.cpp
    common/planning/recompute.cpp
    common/planning/tails.cpp
    common/planning/tuner.cpp)
  target_link_libraries(bh_gpu_planning PUBLIC bh_sdk CUDA::cudart_static)

  # wgmma exists on sm_90a alone, whatever cards the rest is built for.
  add_library(bh_wgmma OBJECT
    custom/wgmma_gather.cu
    custom/wgmma_tf32_weights.cu
    custom/wgmma_weights.cu)
  set_target_properties(bh_wgmma PROPERTIES CUDA_ARCHITECTURES 90a-real)
  target_link_libraries(bh_wgmma PRIVATE bh_sdk)
  add_library(bh_custom STATIC
    custom/fma.cu
    custom/geometry.cpp
    custom/grouped.cu
    custom/library.cpp
    custom/mma.cu
    custom/narrow.cu
    custom/narrow_weights.cu
    custom/partials.cu
    custom/tensor_maps.cpp
    custom/tiling.cpp
    custom/transpose.cu
    custom/wgmma_plans.cpp
    $<TARGET_OBJECTS:bh_wgmma>)
  target_link_libraries(bh_custom PUBLIC bh_gpu_planning ${CMAKE_DL_LIBS})
  bh_unite(bh_gpu_planning bh_custom)
  bh_add_plugin(custom SOURCES custom/plugin.cpp LINK bh_custom)
endif()

if(BH_NO_CUDNN)
  bh_omit_plugin(cudnn backend cudnn cuda "${BH_NO_CUDNN}")
  bh_omit_plugin(hybrid backend hybrid cuda "${BH_NO_CUDNN}")
else()
  add_library(bh_cudnn STATIC
    cudnn/convolution_engines.cpp
    cudnn/handles.cpp
    cudnn/library.cpp
    cudnn/linear_engines.cpp)
  target_link_libraries(bh_cudnn PUBLIC
    bh_gpu_planning ${CUDNN_LIBRARY} CUDA::cublasLt ${CUDA_nvrtc_LIBRARY})
  target_include_directories(bh_cudnn SYSTEM PRIVATE
    ${CUDNN_INCLUDE_DIR} ${CUDNN_FRONTEND_INCLUDE_DIR})
  target_compile_definitions(bh_cudnn PRIVATE CUDNN_FRONTEND_SKIP_JSON_LIB)
  set_source_files_properties(cudnn/convolution_engines.cpp PROPERTIES COMPILE_OPTIONS -O1)
  bh_unite(bh_cudnn)
  bh_add_plugin(cudnn SOURCES cudnn/plugin.cpp LINK bh_cudnn)
  bh_add_plugin(hybrid SOURCES hybrid/plugin.cpp LINK bh_cudnn bh_custom)
endif()
