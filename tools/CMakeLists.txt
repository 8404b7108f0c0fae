add_executable(schemas schemas.cpp)
target_link_libraries(schemas PRIVATE bh_results)
target_compile_options(schemas PRIVATE -O0)
set(folder ${CMAKE_CURRENT_BINARY_DIR}/made/schemas)
set(model ${PROJECT_SOURCE_DIR}/share/schemas/model.schema.json)
file(MAKE_DIRECTORY ${folder})
add_custom_command(OUTPUT ${folder}/scenario.schema.json WORKING_DIRECTORY ${folder}
  COMMAND ${CMAKE_COMMAND} -E copy ${model} .
  COMMAND schemas ${CMAKE_CURRENT_SOURCE_DIR}/scenario_keys.json
  DEPENDS schemas scenario_keys.json ${model})
add_custom_target(make_schemas ALL DEPENDS ${folder}/scenario.schema.json)
bh_ship(${folder} share/bench-host)

if(BH_TESTS)
  add_executable(op_tables op_tables.cpp)
  target_link_libraries(op_tables PRIVATE bh_ops)
  target_compile_options(op_tables PRIVATE -O0)
  add_custom_target(update_op_tables COMMAND op_tables write ${PROJECT_SOURCE_DIR})
  add_test(NAME op_tables COMMAND op_tables check ${PROJECT_SOURCE_DIR})
endif()
