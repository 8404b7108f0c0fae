add_library(bh_reference STATIC
  reference/checker.cpp
  reference/convolution.cpp
  reference/products.cpp
  reference/tile_product.cpp
  reference/view_blocks.cpp)
target_link_libraries(bh_reference PUBLIC bh_cpu_loops)
bh_unite(bh_reference)
bh_add_plugin(reference SOURCES reference/plugin.cpp LINK bh_reference)
set_source_files_properties(reference/tile_product.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

# Found by hand: oneDNN's own CMake package needs OpenCL's development files.
find_path(DNNL_INCLUDE_DIR dnnl.hpp)
find_library(DNNL_LIBRARY dnnl)
if(DNNL_INCLUDE_DIR AND DNNL_LIBRARY)
  bh_add_plugin(onednn
    SOURCES
      onednn/fusion.cpp
      onednn/inference_plan.cpp
      onednn/launches.cpp
      onednn/plugin.cpp
      onednn/products.cpp
    LINK bh_cpu_loops ${DNNL_LIBRARY})
  bh_unite(plugin_onednn)
  target_include_directories(plugin_onednn SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
else()
  bh_omit_plugin(onednn backend onednn cpu "oneDNN (libdnnl-dev) was not found")
endif()

find_package(nlohmann_json 3.10 REQUIRED)
add_library(bh_python_framework STATIC
  ../common/python/framework.cpp
  ../common/python/python.cpp
  ../common/python/transfers.cpp)
target_link_libraries(bh_python_framework PUBLIC
  bh_sdk nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
bh_unite(bh_python_framework)
bh_ship(${PROJECT_SOURCE_DIR}/plugins/common/python/python_framework lib/bench-host/plugins)
bh_add_plugin(pytorch SOURCES pytorch/plugin.cpp LINK bh_python_framework)
bh_ship(${CMAKE_CURRENT_SOURCE_DIR}/pytorch/pytorch_backend lib/bench-host/plugins)
bh_add_plugin(onnxruntime SOURCES onnxruntime/plugin.cpp LINK bh_python_framework OpenMP::OpenMP_CXX)
bh_ship(${CMAKE_CURRENT_SOURCE_DIR}/onnxruntime/onnxruntime_backend lib/bench-host/plugins)

bh_add_plugin(python SOURCES python/embedded.cpp python/installation.cpp python/plugin.cpp
  LINK nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
bh_unite(plugin_python)
bh_optimise_less(-O1 bh_python_framework plugin_pytorch plugin_onnxruntime plugin_python)

if(BH_NO_CUDA)
  bh_omit_plugin(reference_cuda backend reference_cuda cuda "${BH_NO_CUDA}")
  bh_omit_plugin(custom backend custom cuda "${BH_NO_CUDA}")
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

  # wgmma exists on sm_90a alone, whatever cards the rest is built for.
  add_library(bh_wgmma OBJECT
    custom/wgmma_attention.cu
    custom/wgmma_gather.cu
    custom/wgmma_pair.cu
    custom/wgmma_tf32_weights.cu
    custom/wgmma_weights.cu)
  set_target_properties(bh_wgmma PROPERTIES CUDA_ARCHITECTURES 90a-real)
  target_link_libraries(bh_wgmma PRIVATE bh_sdk)
  add_library(bh_custom STATIC
    custom/depthwise.cu
    custom/fma.cu
    custom/geometry.cpp
    custom/grouped.cu
    custom/grouped_mma.cu
    custom/grouped_mma_weights.cu
    custom/library.cpp
    custom/mma.cu
    custom/narrow.cu
    custom/narrow_weights.cu
    custom/partials.cu
    custom/tensor_maps.cpp
    custom/tiling.cpp
    custom/transpose.cu
    custom/warp_tiles.cpp
    custom/wgmma_plans.cpp
    $<TARGET_OBJECTS:bh_wgmma>)
  target_link_libraries(bh_custom PUBLIC bh_gpu_planning ${CMAKE_DL_LIBS})
  bh_unite(bh_custom)
  bh_add_plugin(custom SOURCES custom/plugin.cpp LINK bh_custom)
endif()

if(BH_NO_CUDNN)
  bh_omit_plugin(cudnn backend cudnn cuda "${BH_NO_CUDNN}")
  bh_omit_plugin(hybrid backend hybrid cuda "${BH_NO_CUDNN}")
else()
  add_library(bh_cudnn STATIC
    cudnn/attention.cpp
    cudnn/convolution_engines.cpp
    cudnn/library.cpp
    cudnn/linear_engines.cpp)
  target_link_libraries(bh_cudnn PUBLIC
    bh_gpu_planning ${CUDNN_LIBRARY} CUDA::cublasLt ${CUDA_nvrtc_LIBRARY})
  target_include_directories(bh_cudnn SYSTEM PRIVATE
    ${CUDNN_INCLUDE_DIR} ${CUDNN_FRONTEND_INCLUDE_DIR})
  target_compile_definitions(bh_cudnn PRIVATE CUDNN_FRONTEND_SKIP_JSON_LIB)
  bh_optimise_less(-O1 bh_cudnn) # The headers of cudnn-frontend take a minute even so.
  bh_unite(bh_cudnn)
  bh_add_plugin(cudnn SOURCES cudnn/plugin.cpp LINK bh_cudnn)
  bh_add_plugin(hybrid SOURCES hybrid.cpp LINK bh_cudnn bh_custom)
endif()
