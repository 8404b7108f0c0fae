# find_package(BenchHost) gives the targets BenchHost::sdk and BenchHost::bench-host, and the
# function bench_host_add_plugin.
if(NOT TARGET BenchHost::sdk)
  get_filename_component(BenchHost_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(BenchHost::sdk INTERFACE IMPORTED)
  target_include_directories(BenchHost::sdk INTERFACE "${BenchHost_PREFIX}/include")
  add_executable(BenchHost::bench-host IMPORTED)
  set_target_properties(BenchHost::bench-host PROPERTIES
    IMPORTED_LOCATION "${BenchHost_PREFIX}/bin/bench-host")
endif()
include("${CMAKE_CURRENT_LIST_DIR}/BenchHostPlugin.cmake")
