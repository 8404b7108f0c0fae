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
