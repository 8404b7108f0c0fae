/* A plugin that hangs as it is loaded. */
#include <bench_host/abi.h>

#include <unistd.h>

const bh_plugin* bh_plugin_entry(void) {
  pause();
  return NULL;
}
