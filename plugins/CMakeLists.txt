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

bh_add_plugin(cpu SOURCES cpu/plugin.cpp LINK OpenMP::OpenMP_CXX)
foreach(method sgd adam adamw)
  bh_add_plugin(${method}_cpu SOURCES ${method}_cpu/plugin.cpp LINK OpenMP::OpenMP_CXX)
  if(BH_NO_CUDA)
    bh_omit_plugin(${method}_cuda optimizer ${method} cuda "${BH_NO_CUDA}")
  else()
    bh_add_plugin(${method}_cuda SOURCES ${method}_cuda/plugin.cu LINK CUDA::cudart_static)
  endif()
endforeach()
add_library(bh_reference STATIC reference/convolution.cpp reference/tile_product.cpp)
target_link_libraries(bh_reference PUBLIC bh_cpu_loops)
bh_add_plugin(reference SOURCES reference/plugin.cpp LINK bh_reference)
set_source_files_properties(reference/tile_product.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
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

if(BH_NO_CUDA)
  bh_omit_plugin(cuda device cuda "" "${BH_NO_CUDA}")
else()
  bh_add_plugin(cuda SOURCES cuda/plugin.cpp cuda/step_kernels.cu LINK CUDA::cudart_static)
endif()

if(BH_NO_CUPTI)
  bh_omit_plugin(cupti profiler cupti cuda "${BH_NO_CUPTI}")
else()
  bh_add_plugin(cupti SOURCES cupti/plugin.cpp LINK CUDA::cupti ${CMAKE_DL_LIBS})
endif()

if(BH_NO_CUDNN)
  bh_omit_plugin(cudnn backend cudnn cuda "${BH_NO_CUDNN}")
else()
  add_library(bh_cuda_kernels STATIC
    common/cuda/batch_norm_backward.cu
    common/cuda/batch_norm_forward.cu
    common/cuda/bias.cu
    common/cuda/copies.cu
    common/cuda/cross_entropy.cu
    common/cuda/elementwise.cu
    common/cuda/pooling.cu
    common/cuda/softmax.cu
    common/cuda/sum.cu)
  target_link_libraries(bh_cuda_kernels PUBLIC bh_sdk CUDA::cudart_static)
  bh_add_plugin(cudnn
    SOURCES
      cudnn/convolution_engines.cpp
      cudnn/fusion.cpp
      cudnn/lane.cpp
      cudnn/linear_engines.cpp
      cudnn/lower.cpp
      cudnn/lower_batch_norm.cpp
      cudnn/lower_products.cpp
      cudnn/plan.cpp
      cudnn/plugin.cpp
      cudnn/recompute.cpp
      cudnn/tuner.cpp
    LINK bh_cuda_kernels ${CUDNN_LIBRARY} CUDA::cublasLt ${CUDA_nvrtc_LIBRARY})
  target_include_directories(plugin_cudnn SYSTEM PRIVATE
    ${CUDNN_INCLUDE_DIR} ${CUDNN_FRONTEND_INCLUDE_DIR})
  target_compile_definitions(plugin_cudnn PRIVATE CUDNN_FRONTEND_SKIP_JSON_LIB)
  set_source_files_properties(cudnn/convolution_engines.cpp PROPERTIES COMPILE_OPTIONS -O1)
endif()
