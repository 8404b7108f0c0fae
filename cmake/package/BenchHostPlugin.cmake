# bench_host_add_plugin(NAME SOURCES file... [LINK library...] [FOLDER dir])
#
# Makes the target plugin_NAME, which builds NAME.so in FOLDER: by default "plugins" in the
# project's build folder. The sources may be C, C++ or CUDA.
function(bench_host_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER" "SOURCES;LINK")
  if(NOT arg_SOURCES OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: bench_host_add_plugin(NAME SOURCES file... [LINK library...])")
  endif()
  if(NOT arg_FOLDER)
    set(arg_FOLDER ${PROJECT_BINARY_DIR}/plugins)
  endif()
  set(target plugin_${name})
  add_library(${target} MODULE ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE BenchHost::sdk ${arg_LINK})
  target_link_options(${target} PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
  # Hidden, or two plugins would share the statics of inline functions.
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${arg_FOLDER}
    C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
  # A flag instead of cxx_std_20, from which CMake 3.25 would derive a CUDA standard that it lacks.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX,CUDA>:-std=c++20>"
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>")
endfunction()
