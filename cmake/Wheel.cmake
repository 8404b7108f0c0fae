# A wheel carries the libraries of the program and of its CPU plugins. NVIDIA's come from their own
# wheels or else from the system, and so does MPI, which must match its launcher.

set(carried lib/bench-host/libraries)
set(search $ORIGIN/../${carried})
foreach(wheel cu13 cublas cuda_cupti cuda_nvrtc cudnn nccl)
  list(APPEND search $ORIGIN/../../../nvidia/${wheel}/lib)
endforeach()
foreach(library CUDA_cublasLt CUDA_cupti CUDNN NCCL)
  if(${library}_LIBRARY)
    cmake_path(GET ${library}_LIBRARY PARENT_PATH folder)
    list(APPEND search ${folder})
  endif()
endforeach()
list(REMOVE_DUPLICATES search)
# Unlike a RUNPATH, the program's RPATH also serves its plugins, and the libraries' own libraries.
set_target_properties(bench-host PROPERTIES INSTALL_RPATH "${search}")
target_link_options(bench-host PRIVATE LINKER:--disable-new-dtags)

install(CODE "
  include(\"${CMAKE_CURRENT_LIST_DIR}/CpuPlugins.cmake\")
  bh_cpu_plugins(plugins \"${BH_PLUGIN_DIR}\")
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES \"$<TARGET_FILE:bench-host>\" MODULES \${plugins}
    RESOLVED_DEPENDENCIES_VAR libraries
    PRE_EXCLUDE_REGEXES ^ld-linux \"^lib(c|dl|gcc_s|m|pthread|rt|stdc..|z)[.]so\")
  foreach(library \${libraries})
    # A wheel holds no links, so each file takes the name that the loader asks for.
    cmake_path(GET library FILENAME name)
    file(REAL_PATH \${library} library)
    file(INSTALL \${library} DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${carried}\" RENAME \${name})
  endforeach()")
