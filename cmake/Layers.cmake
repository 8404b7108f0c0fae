# Each folder of core/ is a library that may include only those before it.
set(BH_LAYERS base ops graph data loader scenario step verify measure results report sweep check cli)

# Run as a script, this file fails if one of the folder's includes goes against that order.
if(CMAKE_SCRIPT_MODE_FILE)
  cmake_policy(VERSION 3.22)
  cmake_path(GET FOLDER FILENAME layer)
  list(FIND BH_LAYERS ${layer} place)
  list(SUBLIST BH_LAYERS ${place} -1 later)
  list(POP_FRONT later)
  list(JOIN later "|" later)
  file(GLOB_RECURSE sources ${FOLDER}/*pp)
  foreach(source ${sources})
    file(STRINGS ${source} includes REGEX "^ *# *include *[\"<](\\.\\.|${later})/")
    foreach(line ${includes})
      message(SEND_ERROR "${source}: ${line}: ${layer} may include only the layers before it")
    endforeach()
  endforeach()
  return()
endif()

# Makes bh_LAYER from the sources in the folder LAYER, on top of the library `below`.
function(bh_add_layer layer below)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*pp)
  add_custom_command(OUTPUT ${layer}.checked DEPENDS ${sources} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${layer}
      -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMAND ${CMAKE_COMMAND} -E touch ${layer}.checked)
  # As a source of the library, the check would make its files wait for all the libraries below.
  add_custom_target(bh_${layer}_includes DEPENDS ${layer}.checked)
  add_library(bh_${layer} STATIC ${sources})
  add_dependencies(bh_${layer} bh_${layer}_includes)
  target_link_libraries(bh_${layer} PUBLIC ${below})
  bh_unite(bh_${layer})
  if(BH_SANITIZE)
    target_compile_options(bh_${layer} PRIVATE
      -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth)
  endif()
endfunction()
