cmake_minimum_required(VERSION 3.25)
project(BenchHost VERSION 0.1.0 LANGUAGES C CXX)

option(BH_TESTS "Build the tests" ON)
option(BH_CUDA "Build the GPU plugins, if the CUDA toolkit is found" ON)
option(BH_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Otherwise two plugins would share the statics of inline functions.
foreach(language C CXX CUDA)
  set(CMAKE_${language}_VISIBILITY_PRESET hidden)
endforeach()
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ 12 and 13 see faults in the standard library's own string and vector code.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>")
endif()
set(CMAKE_COMPILE_WARNING_AS_ERROR ${BH_WERROR})
add_compile_definitions(BH_VERSION="${PROJECT_VERSION}")

# The build folder is laid out like an installation: the program finds the rest from its own path.
set(BH_PLUGIN_DIR ${PROJECT_BINARY_DIR}/lib/bench-host/plugins)
set(BH_SHARE_DIR ${PROJECT_BINARY_DIR}/share/bench-host)
file(MAKE_DIRECTORY ${BH_PLUGIN_DIR} ${BH_SHARE_DIR})
foreach(folder models scenarios)
  file(RELATIVE_PATH source ${BH_SHARE_DIR} ${PROJECT_SOURCE_DIR}/${folder})
  file(CREATE_LINK ${source} ${BH_SHARE_DIR}/${folder} SYMBOLIC)
endforeach()

find_package(OpenMP REQUIRED COMPONENTS CXX)
include(cmake/Plugins.cmake)
include(cmake/Cuda.cmake)

add_subdirectory(core)
add_subdirectory(plugins)
get_property(plugin_targets GLOBAL PROPERTY BH_PLUGIN_TARGETS)
add_custom_target(product)
add_dependencies(product bench-host ${plugin_targets})

if(BH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
