include_directories(.)
find_package(Threads REQUIRED)

add_subdirectory(common)
add_subdirectory(backends)

bh_add_plugin(cpu SOURCES devices/cpu.cpp LINK OpenMP::OpenMP_CXX)
if(BH_NO_CUDA)
  bh_omit_plugin(cuda device cuda "" "${BH_NO_CUDA}")
else()
  bh_add_plugin(cuda SOURCES devices/cuda/plugin.cpp devices/cuda/recipe.cu devices/cuda/step_kernels.cu
    LINK CUDA::cudart_static)
endif()

foreach(method Sgd Adam AdamW)
  string(TOLOWER ${method} name)
  bh_add_plugin(${name}_cpu SOURCES optimizers/cpu.cpp LINK OpenMP::OpenMP_CXX)
  target_compile_definitions(plugin_${name}_cpu PRIVATE BH_METHOD=${method})
  if(BH_NO_CUDA)
    bh_omit_plugin(${name}_cuda optimizer ${name} cuda "${BH_NO_CUDA}")
  else()
    bh_add_plugin(${name}_cuda SOURCES optimizers/cuda.cu LINK CUDA::cudart_static)
    target_compile_definitions(plugin_${name}_cuda PRIVATE BH_METHOD=${method})
  endif()
endforeach()

add_library(bh_muon_rule OBJECT optimizers/muon/rule.cpp)
target_link_libraries(bh_muon_rule PRIVATE bh_sdk)
bh_add_plugin(muon_cpu SOURCES optimizers/muon/cpu.cpp LINK bh_muon_rule OpenMP::OpenMP_CXX)
if(BH_NO_CUDA)
  bh_omit_plugin(muon_cuda optimizer muon cuda "${BH_NO_CUDA}")
else()
  bh_add_plugin(muon_cuda SOURCES optimizers/muon/cuda.cu LINK bh_muon_rule bh_gpu_planning)
endif()

foreach(strategy zero zero_flat set_to_none never)
  bh_add_plugin(${strategy} SOURCES resets/${strategy}.cpp)
endforeach()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND)
  bh_add_plugin(mpi SOURCES collectives/mpi.cpp LINK MPI::MPI_CXX Threads::Threads)
else()
  set(no_mpi "MPI (libopenmpi-dev) was not found")
  bh_omit_plugin(mpi collective mpi cpu "${no_mpi}")
endif()
if(BH_NO_NCCL)
  bh_omit_plugin(nccl collective nccl cuda "${BH_NO_NCCL}")
elseif(no_mpi)
  bh_omit_plugin(nccl collective nccl cuda "${no_mpi}")
else()
  bh_add_plugin(nccl SOURCES collectives/nccl.cpp
    LINK MPI::MPI_CXX ${NCCL_LIBRARY} CUDA::cudart_static)
  target_include_directories(plugin_nccl SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
endif()

find_package(Protobuf QUIET)
find_path(ONNX_INCLUDE_DIR onnx/onnx-ml.pb.h)
find_library(ONNX_PROTO_LIBRARY onnx_proto)
if(Protobuf_FOUND AND ONNX_INCLUDE_DIR AND ONNX_PROTO_LIBRARY)
  bh_add_plugin(onnx
    SOURCES
      importers/onnx/file.cpp
      importers/onnx/inputs.cpp
      importers/onnx/model/notes.cpp
      importers/onnx/model/outputs.cpp
      importers/onnx/model/sending.cpp
      importers/onnx/model/sources.cpp
      importers/onnx/model/weights.cpp
      importers/onnx/ops/attention.cpp
      importers/onnx/ops/call.cpp
      importers/onnx/ops/constants.cpp
      importers/onnx/ops/logic.cpp
      importers/onnx/ops/masking.cpp
      importers/onnx/ops/masks.cpp
      importers/onnx/ops/normalisations.cpp
      importers/onnx/ops/pointwise.cpp
      importers/onnx/ops/products.cpp
      importers/onnx/ops/reductions.cpp
      importers/onnx/ops/resizing.cpp
      importers/onnx/ops/rules.cpp
      importers/onnx/ops/shapes.cpp
      importers/onnx/ops/translation.cpp
      importers/onnx/ops/windows.cpp
      importers/onnx/patterns/attentions.cpp
      importers/onnx/patterns/gates.cpp
      importers/onnx/patterns/norms.cpp
      importers/onnx/plugin.cpp
      importers/onnx/subgraphs.cpp
      importers/onnx/tensors/activation.cpp
      importers/onnx/tensors/arithmetic.cpp
      importers/onnx/tensors/constant.cpp
      importers/onnx/tensors/indexing.cpp
      importers/onnx/tensors/layers.cpp
      importers/onnx/tensors/sizes.cpp
      importers/onnx/tensors/view.cpp
      importers/onnx/translate.cpp
    LINK ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
  target_include_directories(plugin_onnx SYSTEM PRIVATE ${ONNX_INCLUDE_DIR})
  target_compile_definitions(plugin_onnx PRIVATE ONNX_ML ONNX_NAMESPACE=onnx)
  bh_unite(plugin_onnx)
  set_target_properties(plugin_onnx PROPERTIES UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 0)
  bh_optimise_less(-Og plugin_onnx)
  bh_ship(${CMAKE_CURRENT_SOURCE_DIR}/importers/torch_export lib/bench-host/plugins)
else()
  bh_omit_plugin(onnx importer onnx "" "protobuf or ONNX (libonnx-dev) was not found")
endif()

bh_add_plugin(nvml SOURCES monitors/nvml.cpp LINK ${CMAKE_DL_LIBS})
if(BH_NO_CUPTI)
  bh_omit_plugin(cupti profiler cupti cuda "${BH_NO_CUPTI}")
else()
  bh_add_plugin(cupti SOURCES monitors/cupti.cpp LINK CUDA::cupti ${CMAKE_DL_LIBS})
endif()
