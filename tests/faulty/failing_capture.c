/* The CPU's device plugin BH_REAL_PLUGIN, with graph captures that all end in an error. */
#include <bench_host/abi.h>

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static bh_plugin real;

static bh_status begin_capture(void* self, bh_stream stream, bh_error* error) {
  (void)self, (void)stream, (void)error;
  return BH_OK;
}

static bh_status end_capture(void* self, bh_stream stream, bh_replay* replay, bh_error* error) {
  (void)self, (void)stream, (void)replay;
  snprintf(error->text, sizeof error->text, "the capture was invalidated");
  return BH_FAILED;
}

static const void* get_table(const char* name) {
  static bh_device_table device;
  if (strcmp(name, BH_DEVICE_TABLE) != 0) {
    return real.get_table(name);
  }
  device = *(const bh_device_table*)real.get_table(name);
  device.begin_capture = begin_capture;
  device.end_capture = end_capture;
  return &device;
}

const bh_plugin* bh_plugin_entry(void) {
  static bh_plugin plugin;
  const bh_plugin* (*entry)(void) = NULL;
  *(void**)&entry = dlsym(dlopen(BH_REAL_PLUGIN, RTLD_NOW), "bh_plugin_entry");
  plugin = real = *entry();
  plugin.get_table = get_table;
  return &plugin;
}
