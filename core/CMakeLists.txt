find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)
find_package(fmt REQUIRED)
find_package(JPEG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(yaml-cpp REQUIRED)
if(NOT TARGET yaml-cpp::yaml-cpp) # Before version 0.8.
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

include(../cmake/Layers.cmake)
set(below bh_sdk)
foreach(layer ${BH_LAYERS})
  bh_add_layer(${layer} ${below})
  set(below bh_${layer})
endforeach()

bh_optimise_less(-O1 bh_base bh_graph bh_measure)
bh_optimise_less(-Og bh_ops bh_loader bh_scenario bh_results bh_report bh_sweep bh_check bh_cli)

target_include_directories(bh_base PUBLIC .)
target_link_libraries(bh_base
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Boost::headers OpenMP::OpenMP_CXX
  PRIVATE yaml-cpp::yaml-cpp ZLIB::ZLIB)
target_link_libraries(bh_data
  PRIVATE JPEG::JPEG LibArchive::LibArchive OpenSSL::Crypto PNG::PNG ZLIB::ZLIB)
target_link_libraries(bh_loader PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(bh_cli PRIVATE Boost::program_options)

add_executable(bench-host main.cpp)
target_link_libraries(bench-host PRIVATE bh_cli)
set_target_properties(bench-host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_executable(BenchHost::bench-host ALIAS bench-host)
install(TARGETS bench-host DESTINATION bin)
include(../cmake/ShellSupport.cmake)
