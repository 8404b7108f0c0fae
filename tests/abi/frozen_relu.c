/* A backend in plain C, built against the first version of the header, as a third party's was. It
 * takes graphs of one fp32 ReLU, and leaves the rest to `reference`. */
#include "abi_1.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct relu_plan {
  int32_t node;
  int32_t x;
  int32_t y;
  int64_t count;
  bh_group group;
} relu_plan;

static bh_status create(const bh_device* device, const bh_options* options, void** self,
                        bh_error* error) {
  (void)device, (void)options, (void)error;
  *self = NULL;
  return BH_OK;
}

static bh_status compile(void* self, const bh_graph* graph, uint32_t flags, void** made,
                         bh_error* error) {
  const bh_node* node = graph->nodes;
  const bh_tensor* x = (const bh_tensor*)((const char*)graph->tensors +
                                          (size_t)node->inputs[0] * graph->tensors->size);
  relu_plan* plan = NULL;
  (void)self, (void)flags;
  if (graph->node_count != 1 || strcmp(node->op, "relu") != 0 || node->attribute_count != 0 ||
      x->dtype != BH_F32) {
    snprintf(error->text, sizeof error->text, "it takes one fp32 relu");
    return BH_UNSUPPORTED;
  }
  *made = plan = calloc(1, sizeof *plan);
  if (plan == NULL) {
    return BH_OUT_OF_MEMORY;
  }
  *plan = (relu_plan){0,
                      node->inputs[0],
                      node->outputs[0],
                      x->layout.extent,
                      {sizeof(bh_group), 0, "a loop in C", &plan->node, 1}};
  return BH_OK;
}

static void describe_plan(void* plan, bh_plan_info* info) {
  info->groups = &((relu_plan*)plan)->group;
  info->group_count = 1;
}

static bh_status run(void* given, const bh_run* one, bh_error* error) {
  const relu_plan* plan = given;
  const float* x = one->buffers[plan->x];
  float* y = one->buffers[plan->y];
  (void)error;
  for (int64_t i = 0; i < plan->count; ++i) {
    y[i] = x[i] <= 0 ? 0 : x[i];
  }
  return BH_OK;
}

static const void* get_table(const char* name) {
  static const bh_backend_table table = {create,  NULL, NULL,          NULL,
                                         compile, free, describe_plan, run};
  return strcmp(name, BH_BACKEND_TABLE) == 0 ? &table : NULL;
}

const bh_plugin* bh_plugin_entry(void) {
  static const bh_option_spec rest = {sizeof rest, BH_OPTION_TEXT, "rest", "reference", "", 0, 0,
                                      NULL};
  static const bh_plugin plugin = {
      sizeof plugin, BH_ABI_VERSION, "frozen_relu", "1", "", "cpu", &rest, 1, get_table};
  return &plugin;
}
