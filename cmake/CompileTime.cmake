# Most compile time goes to the headers of the standard library, JSON and Boost. With BH_UNITY,
# the C++ files of each folder of these targets are compiled as one, so their private names must differ.
function(bh_unite)
  foreach(target ${ARGN})
    set_target_properties(${target} PROPERTIES UNITY_BUILD ${BH_UNITY} UNITY_BUILD_MODE GROUP)
    # g++ treats an included source file as a header, and warns of its anonymous namespace.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    foreach(source ${sources})
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endforeach()
endfunction()

# For targets that do little work at run time. They compile in two thirds of the time at -O1, and in
# half at -Og.
function(bh_optimise_less level)
  foreach(target ${ARGN})
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:${level}>)
  endforeach()
endfunction()

# Collecting its garbage less often saves g++ a tenth of its time, within 1 GB.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=786432>)
