cmake_minimum_required(VERSION 3.22)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75 80 90)
endif()
project(my_plugin LANGUAGES @LANGUAGES@)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(BenchHost REQUIRED HINTS "@PREFIX@")
bench_host_add_plugin(my_plugin SOURCES @SOURCE@)

enable_testing()
add_test(NAME check COMMAND BenchHost::bench-host check $<TARGET_FILE:plugin_my_plugin>)
