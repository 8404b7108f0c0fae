/* An optimizer in plain C that states a rule and then updates nothing. Built with
 * BH_CLAIMED_VERSION, it also stands for a plugin from a later release. */
#include <bench_host/abi.h>

#include <string.h>

#ifndef BH_CLAIMED_VERSION
#define BH_CLAIMED_VERSION BH_ABI_VERSION
#endif

static bh_status restart(void* self, bh_stream stream, bh_error* error) {
  (void)self, (void)stream, (void)error;
  return BH_OK;
}

static bh_status step(void* self, const bh_step_state* state, bh_stream stream, bh_error* error) {
  (void)state;
  return restart(self, stream, error);
}

static void rule(void* self, const bh_rule_step* one) {
  (void)self;
  for (uint64_t i = 0; i < one->count; ++i) {
    one->weight[i] -= one->learning_rate * one->gradient[i];
  }
}

static const void* get_table(const char* name) {
  static const bh_optimizer_table table = {NULL, NULL, restart, step, rule, 0};
  return strcmp(name, BH_OPTIMIZER_TABLE) == 0 ? &table : NULL;
}

const bh_plugin* bh_plugin_entry(void) {
  static const bh_option_spec rate = {sizeof rate, BH_OPTION_REAL, "lr", "0.01", "", 0, 1, NULL};
  static const bh_plugin plugin = {
      sizeof plugin, BH_CLAIMED_VERSION, "idle", "1", "", NULL, &rate, 1, get_table};
  return &plugin;
}
