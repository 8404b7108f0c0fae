/* The declarations of version 1 of bench_host/abi.h. Plugins were built against these, so this
 * copy never changes. */
#ifndef BENCH_HOST_ABI_H
#define BENCH_HOST_ABI_H
#include <stdint.h>
#ifdef __cplusplus
extern "C" {
#endif
#define BH_ABI_VERSION 1
#define BH_EXPORT __attribute__((visibility("default")))
typedef int32_t bh_status;
enum { BH_OK = 0, BH_FAILED = 1, BH_UNSUPPORTED = 2, BH_OUT_OF_MEMORY = 3 };
typedef struct bh_error {
  char text[1024];
} bh_error;
enum { BH_OPTION_BOOL = 0, BH_OPTION_INT = 1, BH_OPTION_REAL = 2, BH_OPTION_TEXT = 3 };
typedef struct bh_option_spec {
  uint32_t size;
  int32_t type;
  const char* name;
  const char* fallback;
  const char* help;
  double minimum;
  double maximum;
  const char* choices;
} bh_option_spec;
typedef struct bh_options {
  uint32_t size;
  uint32_t count;
  const char* const* names;
  const char* const* values;
} bh_options;
typedef struct bh_property_sink {
  void* user;
  void (*put)(void* user, const char* name, const char* value);
} bh_property_sink;
typedef struct bh_plugin {
  uint32_t size;
  uint32_t abi_version;
  const char* name;
  const char* version;
  const char* description;
  const char* device;
  const bh_option_spec* options;
  uint64_t option_count;
  const void* (*get_table)(const char* name);
} bh_plugin;
BH_EXPORT const bh_plugin* bh_plugin_entry(void);
typedef int32_t bh_dtype;
enum { BH_F32 = 0, BH_F16 = 1, BH_BF16 = 2, BH_F64 = 3, BH_I32 = 4, BH_U8 = 5 };
typedef struct bh_stream_s* bh_stream;
typedef struct bh_event_s* bh_event;
typedef struct bh_replay_s* bh_replay;
typedef struct bh_span {
  void* data;
  uint64_t count;
  int64_t dtype;
} bh_span;
typedef struct bh_layout {
  int64_t strides[4];
  int64_t extent;
} bh_layout;
typedef struct bh_step_state {
  double learning_rate;
  float loss_scale;
  uint32_t overflow;
  uint64_t updates;
  uint64_t skipped;
  uint32_t clean_streak;
  uint32_t floor_streak;
  uint64_t cursor;
  double loss_sum;
  uint64_t correct;
} bh_step_state;
#define BH_DEVICE_TABLE "device/1"
enum { BH_BATCH_SHUFFLE = 1, BH_BATCH_FLIP = 2 };
typedef struct bh_batch_request {
  uint32_t size;
  uint32_t flags;
  const uint8_t* images;
  const int32_t* labels;
  int64_t image_count;
  const double* mean;
  const double* deviation;
  uint64_t seed;
  int32_t crop_padding;
  bh_dtype dtype;
  int64_t dims[4];
  bh_layout layout;
  void* out_images;
  int32_t* out_labels;
  const bh_step_state* state;
} bh_batch_request;
typedef struct bh_batch_result {
  uint32_t size;
  bh_dtype loss_dtype;
  const void* loss;
  const int32_t* correct;
  int64_t samples;
} bh_batch_result;
typedef struct bh_scaler_rule {
  uint32_t size;
  uint32_t window;
  float floor;
  float ceiling;
} bh_scaler_rule;
typedef struct bh_memory_use {
  uint64_t allocated;
  uint64_t peak;
} bh_memory_use;
typedef struct bh_device_table {
  bh_status (*count)(int32_t* devices, bh_error* error);
  bh_status (*open)(int32_t index, void** self, bh_error* error);
  void (*close)(void* self);
  void (*describe)(void* self, const bh_property_sink* sink);
  bh_status (*allocate)(void* self, uint64_t bytes, void** memory, bh_error* error);
  void (*release)(void* self, void* memory);
  void (*take_memory_use)(void* self, bh_memory_use* use);
  bh_status (*copy)(void* self, void* to, const void* from, uint64_t bytes, bh_stream stream,
                    bh_error* error);
  bh_status (*fill)(void* self, void* to, uint8_t byte, uint64_t bytes, bh_stream stream,
                    bh_error* error);
  bh_status (*create_stream)(void* self, bh_stream* stream, bh_error* error);
  void (*destroy_stream)(void* self, bh_stream stream);
  bh_status (*synchronize)(void* self, bh_stream stream, bh_error* error);
  bh_status (*create_event)(void* self, bh_event* event, bh_error* error);
  void (*destroy_event)(void* self, bh_event event);
  bh_status (*record_event)(void* self, bh_event event, bh_stream stream, bh_error* error);
  bh_status (*elapsed_ms)(void* self, bh_event begin, bh_event end, double* ms, bh_error* error);
  bh_status (*begin_capture)(void* self, bh_stream stream, bh_error* error);
  bh_status (*end_capture)(void* self, bh_stream stream, bh_replay* replay, bh_error* error);
  bh_status (*launch_replay)(void* self, bh_replay replay, bh_stream stream, bh_error* error);
  void (*destroy_replay)(void* self, bh_replay replay);
  bh_status (*load_batch)(void* self, const bh_batch_request* request, bh_stream stream,
                          bh_error* error);
  bh_status (*finish_batch)(void* self, const bh_batch_result* result, bh_step_state* state,
                            bh_stream stream, bh_error* error);
  bh_status (*find_overflow)(void* self, const bh_span* values, bh_step_state* state,
                             bh_stream stream, bh_error* error);
  bh_status (*clear_on_overflow)(void* self, const bh_span* values, const bh_step_state* state,
                                 bh_stream stream, bh_error* error);
  bh_status (*finish_step)(void* self, const bh_scaler_rule* rule, bh_step_state* state,
                           bh_stream stream, bh_error* error);
} bh_device_table;
typedef struct bh_device {
  uint32_t size;
  int32_t index;
  const bh_device_table* table;
  void* self;
  bh_stream stream;
} bh_device;
enum { BH_ACTIVATION = 0, BH_FILTER = 1, BH_CHANNELS = 2, BH_PLAIN = 3 };
enum { BH_INTERNAL = 0, BH_INPUT = 1, BH_OUTPUT = 2, BH_STATE = 3, BH_GRADIENT = 4 };
enum { BH_FORWARD = 0, BH_BACKWARD = 1 };
enum { BH_OVERWRITE = 0, BH_ADD = 1 };
typedef struct bh_tensor {
  uint32_t size;
  bh_dtype dtype;
  int32_t kind;
  int32_t role;
  const char* name;
  int64_t dims[4];
  bh_layout layout;
  void* spare;
} bh_tensor;
typedef struct bh_attribute {
  const char* name;
  const double* values;
  uint64_t count;
} bh_attribute;
typedef struct bh_node {
  uint32_t size;
  int32_t phase;
  const char* layer;
  const char* op;
  const int32_t* inputs;
  const int32_t* outputs;
  const bh_attribute* attributes;
  uint32_t input_count;
  uint32_t output_count;
  uint64_t attribute_count;
} bh_node;
typedef struct bh_graph {
  uint32_t size;
  uint32_t tensor_count;
  const bh_tensor* tensors;
  const bh_node* nodes;
  uint64_t node_count;
} bh_graph;
#define BH_BACKEND_TABLE "backend/1"
enum {
  BH_ALLOW_TF32 = 1,
  BH_DETERMINISTIC = 2,
  BH_UNTIMED = 4,
  BH_CHECK_OVERFLOW = 8,
  BH_UNFUSED = 16
};
enum { BH_PLAN_REPLAYABLE = 1, BH_PLAN_EMULATED = 2, BH_PLAN_SETS_OVERFLOW = 4 };
enum { BH_GROUP_TENSOR_CORES = 1, BH_GROUP_VIEW = 2 };
typedef struct bh_group {
  uint32_t size;
  uint32_t flags;
  const char* engine;
  const int32_t* nodes;
  uint64_t node_count;
} bh_group;
typedef struct bh_plan_info {
  uint32_t size;
  uint32_t flags;
  uint64_t workspace_bytes;
  const bh_group* groups;
  uint64_t group_count;
} bh_plan_info;
typedef struct bh_run {
  uint32_t size;
  int32_t write_mode;
  void* const* buffers;
  void* workspace;
  bh_step_state* state;
  bh_stream stream;
  uint64_t first_group;
  uint64_t group_count;
  void (*gradient_ready)(void* user, int32_t tensor, bh_stream stream);
  void* user;
} bh_run;
typedef struct bh_backend_table {
  bh_status (*create)(const bh_device* device, const bh_options* options, void** self,
                      bh_error* error);
  void (*destroy)(void* self);
  void (*describe)(void* self, const bh_property_sink* sink);
  bh_status (*choose_layout)(void* self, const bh_tensor* tensor, bh_layout* layout,
                             bh_error* error);
  bh_status (*compile)(void* self, const bh_graph* graph, uint32_t flags, void** plan,
                       bh_error* error);
  void (*destroy_plan)(void* plan);
  void (*describe_plan)(void* plan, bh_plan_info* info);
  bh_status (*run)(void* plan, const bh_run* run, bh_error* error);
} bh_backend_table;
#define BH_OPTIMIZER_TABLE "optimizer/1"
#define BH_GRAD_RESET_TABLE "grad_reset/1"
typedef struct bh_parameter {
  uint64_t size;
  bh_span weight;
  bh_span gradient;
  bh_span copy;
} bh_parameter;
typedef struct bh_trainables {
  uint32_t size;
  uint32_t parameter_count;
  const bh_parameter* parameters;
  const bh_span* gradient_arenas;
  uint64_t gradient_arena_count;
} bh_trainables;
typedef struct bh_rule_step {
  uint64_t size;
  uint64_t count;
  uint64_t updates;
  double learning_rate;
  double* weight;
  const double* gradient;
  double* state;
} bh_rule_step;
typedef struct bh_optimizer_table {
  bh_status (*create)(const bh_device* device, const bh_options* options,
                      const bh_trainables* trainables, void** self, bh_error* error);
  void (*destroy)(void* self);
  bh_status (*restart)(void* self, bh_stream stream, bh_error* error);
  bh_status (*step)(void* self, const bh_step_state* state, bh_stream stream, bh_error* error);
  void (*rule)(void* self, const bh_rule_step* step);
  uint64_t state_per_weight;
} bh_optimizer_table;
typedef struct bh_grad_reset_table {
  int64_t write_mode;
  bh_status (*create)(const bh_device* device, const bh_options* options,
                      const bh_trainables* trainables, void** self, bh_error* error);
  void (*destroy)(void* self);
  bh_status (*reset)(void* self, const bh_device* device, const bh_trainables* trainables,
                     bh_stream stream, bh_error* error);
} bh_grad_reset_table;
#define BH_COLLECTIVE_TABLE "collective/1"
typedef struct bh_team {
  uint32_t size;
  int32_t rank;
  int32_t ranks;
  int32_t local_rank;
  int32_t local_ranks;
} bh_team;
enum { BH_SUM = 0, BH_MAX = 1 };
typedef struct bh_collective_table {
  bh_status (*join)(bh_team* team, bh_error* error);
  void (*leave)(void);
  bh_status (*broadcast)(void* bytes, uint64_t count, bh_error* error);
  bh_status (*combine)(int32_t how, double* values, uint64_t count, bh_error* error);
  bh_status (*create)(const bh_device* device, const bh_options* options, void** self,
                      bh_error* error);
  void (*destroy)(void* self);
  void (*describe)(void* self, const bh_property_sink* sink);
  bh_status (*average)(void* self, const bh_span* bucket, const bh_stream* after,
                       uint64_t after_count, bh_error* error);
  bh_status (*finish)(void* self, bh_stream stream, bh_error* error);
} bh_collective_table;
#define BH_FRAMEWORK_TABLE "framework/1"
typedef struct bh_framework_job {
  uint32_t size;
  uint32_t flags;
  const bh_graph* graph;
  int64_t output;
  const bh_options* settings;
  const bh_batch_request* train;
  const bh_batch_request* test;
} bh_framework_job;
typedef struct bh_burst {
  uint32_t size;
  uint32_t evaluate;
  const int64_t* batches;
  uint64_t batch_count;
  int64_t lead_in;
  const int64_t* counts;
  uint64_t count;
  double* ms;
  bh_step_state* states;
  double enqueue_ms;
  double wall_ms;
} bh_burst;
enum { BH_READ_VALUE = 0, BH_READ_GRADIENT = 1 };
typedef struct bh_framework_table {
  bh_status (*probe)(const bh_options* options, bh_error* error);
  bh_status (*create)(const char* device_name, int32_t index, const bh_options* options,
                      void** self, bh_error* error);
  void (*destroy)(void* self);
  void (*describe)(void* self, const bh_property_sink* sink);
  bh_status (*load)(void* self, const bh_framework_job* job, uint32_t* flags, bh_error* error);
  bh_status (*write)(void* self, int32_t tensor, const float* values, bh_error* error);
  bh_status (*read)(void* self, int32_t tensor, int32_t what, float* values, bh_error* error);
  bh_status (*restart)(void* self, bh_error* error);
  bh_status (*run)(void* self, bh_burst* burst, bh_error* error);
  void (*memory_use)(void* self, bh_memory_use* use);
} bh_framework_table;
#define BH_IMPORTER_TABLE "importer/1"
typedef struct bh_model_sink {
  void* user;
  void (*model)(void* user, const char* yaml);
  void (*values)(void* user, const char* name, const float* values, uint64_t count);
  void (*note)(void* user, const char* text);
} bh_model_sink;
typedef struct bh_importer_table {
  bh_status (*read)(const char* path, const bh_model_sink* sink, bh_error* error);
} bh_importer_table;
#define BH_PROFILER_TABLE "profiler/1"
enum { BH_KERNEL = 0, BH_COPY = 1, BH_FILL = 2 };
typedef struct bh_activity {
  uint32_t size;
  int32_t kind;
  const char* name;
  int64_t begin_ns;
  int64_t end_ns;
  uint64_t range;
  uint64_t stream;
} bh_activity;
typedef struct bh_activity_sink {
  void* user;
  void (*put)(void* user, const bh_activity* activity);
} bh_activity_sink;
typedef struct bh_profiler_table {
  bh_status (*create)(const bh_device* device, void** self, bh_error* error);
  void (*destroy)(void* self);
  bh_status (*start)(void* self, bh_error* error);
  void (*begin_range)(void* self, uint64_t range, const char* name);
  void (*end_range)(void* self);
  bh_status (*collect)(void* self, const bh_activity_sink* sink, uint64_t* lost, bh_error* error);
} bh_profiler_table;
#define BH_MONITOR_TABLE "monitor/1"
enum { BH_THROTTLED_BY_POWER = 1, BH_THROTTLED_BY_HEAT = 2, BH_THROTTLED_BY_HARDWARE = 4 };
typedef struct bh_reading {
  uint32_t size;
  uint32_t throttled;
  double clock_mhz;
  double watts;
  double joules;
  int64_t processes;
} bh_reading;
typedef struct bh_monitor_table {
  bh_status (*create)(const bh_device* device, void** self, bh_error* error);
  void (*destroy)(void* self);
  void (*describe)(void* self, const bh_property_sink* sink);
  bh_status (*read)(void* self, bh_reading* reading, bh_error* error);
} bh_monitor_table;
static inline uint64_t bh_dtype_bytes(int64_t dtype) {
  switch (dtype) {
  case BH_F64:
    return 8;
  case BH_F16:
  case BH_BF16:
    return 2;
  case BH_U8:
    return 1;
  default:
    return 4;
  }
}
#ifdef __cplusplus
}
#endif
#endif
