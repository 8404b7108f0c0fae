# Run by CPack, with `program` and `plugins` set. CPack's own scan would make NVIDIA's libraries a
# condition of installing, though a plugin that lacks them is only unavailable.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
function(depends_of result)
  set(scratch ${CPACK_PACKAGE_DIRECTORY}/_CPack_Packages/depends)
  file(WRITE ${scratch}/debian/control "")
  execute_process(COMMAND dpkg-shlibdeps -O --ignore-missing-info ${ARGN}
    WORKING_DIRECTORY ${scratch} OUTPUT_VARIABLE found ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "^shlibs:Depends=|\n" "" found "${found}")
  set(${result} "${found}" PARENT_SCOPE)
endfunction()
include(${CMAKE_CURRENT_LIST_DIR}/CpuPlugins.cmake)
bh_cpu_plugins(cpu_plugins ${plugins})
depends_of(CPACK_DEBIAN_PACKAGE_DEPENDS ${program} ${cpu_plugins})
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "curl, openmpi-bin")
