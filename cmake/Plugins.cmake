# bench_host_add_plugin for a plugin that is shipped.
function(bh_add_plugin name)
  bench_host_add_plugin(${name} FOLDER ${BH_PLUGIN_DIR} ${ARGN})
  install(TARGETS plugin_${name} DESTINATION lib/bench-host/plugins)
  file(REMOVE ${BH_PLUGIN_DIR}/${name}.missing)
  set_property(GLOBAL APPEND PROPERTY BH_PLUGIN_TARGETS plugin_${name})
endfunction()

# Leaves a note in the plugin's place, so that the program can say why it is unavailable.
function(bh_omit_plugin file kind name device reason)
  message(STATUS "Leaving out the ${file} plugin: ${reason}")
  file(REMOVE ${BH_PLUGIN_DIR}/${file}.so)
  file(WRITE ${BH_PLUGIN_DIR}/${file}.missing "${kind}\n${name}\n${device}\nnot built: ${reason}\n")
  install(FILES ${BH_PLUGIN_DIR}/${file}.missing DESTINATION lib/bench-host/plugins)
endfunction()
