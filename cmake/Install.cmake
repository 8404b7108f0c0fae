# The build folder is laid out like an installation: the program finds the rest from its own path,
# so either can be moved.
include(CMakePackageConfigHelpers)

set(BH_PLUGIN_DIR ${PROJECT_BINARY_DIR}/lib/bench-host/plugins)
file(MAKE_DIRECTORY ${BH_PLUGIN_DIR})
if(NOT SKBUILD)
  # CUDA's libraries are usually outside the dynamic loader's search path.
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()

# Links a file or a folder into `destination` in the build folder, and installs it there.
function(bh_ship source destination)
  cmake_path(GET source FILENAME name)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${destination})
  file(RELATIVE_PATH target ${PROJECT_BINARY_DIR}/${destination} ${source})
  file(CREATE_LINK ${target} ${PROJECT_BINARY_DIR}/${destination}/${name} SYMBOLIC)
  if(IS_DIRECTORY ${source})
    install(DIRECTORY ${source} DESTINATION ${destination} PATTERN __pycache__ EXCLUDE)
  else()
    install(FILES ${source} DESTINATION ${destination})
  endif()
endfunction()

foreach(folder models scenarios share/conformance share/report share/templates)
  bh_ship(${PROJECT_SOURCE_DIR}/${folder} share/bench-host)
endforeach()
foreach(entry LICENSE README.md CHANGELOG.md docs)
  bh_ship(${PROJECT_SOURCE_DIR}/${entry} share/doc/bench-host)
endforeach()
bh_ship(${PROJECT_SOURCE_DIR}/core/sdk/bench_host include)
bh_ship(${PROJECT_SOURCE_DIR}/python/bench_host lib/bench-host/python)
foreach(name Config Plugin)
  bh_ship(${PROJECT_SOURCE_DIR}/cmake/package/BenchHost${name}.cmake lib/cmake/BenchHost)
endforeach()
set(version_file ${PROJECT_BINARY_DIR}/lib/cmake/BenchHost/BenchHostConfigVersion.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY AnyNewerVersion)
install(FILES ${version_file} DESTINATION lib/cmake/BenchHost)
