/* The interface between bench-host and its plugins. Plain C99.
 *
 * A plugin is a shared library that exports bh_plugin_entry and imports nothing from the host.
 *
 *  - A released function table never changes: a new revision gets a new name ("backend/2").
 *  - A descriptor begins with its size, has no tail padding and grows only at the end, where zero
 *    means the old behaviour. In an array of descriptors, the first one's size is the stride.
 *  - Unless a call says otherwise, its arguments are borrowed until it returns.
 *  - All calls come from one thread. No exception, exit or abort may cross the boundary.
 *  - A call that takes a stream only enqueues work. It neither allocates nor synchronises, so
 *    that the host can capture it in a graph.
 */
#ifndef BENCH_HOST_ABI_H
#define BENCH_HOST_ABI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-*, performance-enum-size): this is C. */

#define BH_ABI_VERSION 1
#define BH_EXPORT __attribute__((visibility("default")))

/* ---- Errors, options and properties -------------------------------------------------------- */

typedef int32_t bh_status;
enum {
  BH_OK = 0,
  BH_FAILED = 1,
  BH_UNSUPPORTED = 2, /* A valid request that this plugin, or this machine, cannot serve. */
  BH_OUT_OF_MEMORY = 3
};

/* Filled with a NUL-terminated reason by every call that does not return BH_OK. */
typedef struct bh_error {
  char text[1024];
} bh_error;

enum { BH_OPTION_BOOL = 0, BH_OPTION_INT = 1, BH_OPTION_REAL = 2, BH_OPTION_TEXT = 3 };
/* A file that must be given. The plugin gets its absolute path, and results keep its checksum. */
enum { BH_OPTION_FILE = 4 };

/* An option that scenarios may give. The host refuses names and values outside these. */
typedef struct bh_option_spec {
  uint32_t size;
  int32_t type;
  const char* name;
  const char* fallback; /* The default, as text. */
  const char* help;
  double minimum; /* Inclusive bounds, for numbers. */
  double maximum;
  const char* choices; /* The words that a text may be, with spaces between; NULL for any text. */
} bh_option_spec;

/* Every declared option, checked, with defaults filled in. Booleans are "true" or "false". */
typedef struct bh_options {
  uint32_t size;
  uint32_t count;
  const char* const* names;
  const char* const* values;
} bh_options;

/* Receives facts for the results file, such as a library's version. */
typedef struct bh_property_sink {
  void* user;
  void (*put)(void* user, const char* name, const char* value);
} bh_property_sink;

/* ---- The plugin ---------------------------------------------------------------------------- */

/* Lives, with all that it points to, as long as the library. */
typedef struct bh_plugin {
  uint32_t size;
  uint32_t abi_version;
  const char* name;
  const char* version;
  const char* description;
  const char* device; /* The device plugin that it runs on, or NULL for any. */
  const bh_option_spec* options;
  uint64_t option_count;
  const void* (*get_table)(const char* name); /* NULL for a table that it does not have. */
} bh_plugin;

BH_EXPORT const bh_plugin* bh_plugin_entry(void);

/* ---- Data that several kinds of plugin share ----------------------------------------------- */

typedef int32_t bh_dtype;
enum { BH_F32 = 0, BH_F16 = 1, BH_BF16 = 2, BH_F64 = 3, BH_I32 = 4, BH_U8 = 5 };

typedef struct bh_stream_s* bh_stream; /* A cudaStream_t on the cuda device. */
typedef struct bh_event_s* bh_event;
typedef struct bh_replay_s* bh_replay;

/* Device memory, 256-byte aligned. `count` is a multiple of 8; padding holds zeros. */
typedef struct bh_span {
  void* data;
  uint64_t count;
  int64_t dtype;
} bh_span;

/* Where a tensor's elements lie. Dimensions are always N, C, H, W; strides set their order. */
typedef struct bh_layout {
  int64_t strides[4]; /* In elements. */
  int64_t extent;     /* Elements in the buffer. Those that no index reaches are zero. */
} bh_layout;

/* A tensor in device memory. */
typedef struct bh_view {
  void* data;
  int64_t dtype;
  int64_t dims[4];
  int64_t strides[4];
} bh_view;

/* All that changes from step to step. It lives in device memory, because a replayed graph
 * freezes by-value arguments. Only the host allocates it, so it may grow at the end. */
typedef struct bh_step_state {
  double learning_rate;
  float loss_scale;
  uint32_t overflow;     /* Non-zero: a gradient of this step is not finite. */
  uint64_t updates;      /* Optimizer steps applied so far. */
  uint64_t skipped;      /* Optimizer steps skipped so far. */
  uint32_t clean_streak; /* Updates since the scale last changed. */
  uint32_t floor_streak; /* Steps skipped in a row with the scale at its floor. */
  uint64_t cursor;       /* Samples drawn so far; the counter of all randomness. */
  double loss_sum;       /* Sum over samples, since the host last cleared it. */
  uint64_t correct;      /* Likewise, samples, pixels or tokens classified correctly. */
} bh_step_state;

/* ---- device/1 ------------------------------------------------------------------------------ */

#define BH_DEVICE_TABLE "device/1"

enum { BH_BATCH_SHUFFLE = 1, BH_BATCH_FLIP = 2 };

/* Fills a batch with the samples at state->cursor. All pointers are device memory. */
typedef struct bh_batch_request {
  uint32_t size;
  uint32_t flags;
  const uint8_t* images; /* [image_count][C][H][W] */
  const int32_t* labels;
  int64_t image_count;
  const double* mean; /* Per channel: out = (pixel / 255 - mean) / deviation. */
  const double* deviation;
  uint64_t seed;
  int32_t crop_padding; /* Black border from which a random crop is taken; 0 for none. */
  bh_dtype dtype;
  int64_t dims[4];
  bh_layout layout;
  void* out_images; /* Its padding holds zeros, before and after. */
  int32_t* out_labels;
  const bh_step_state* state;
} bh_batch_request;

/* Adds a batch's results to the state's sums and moves its cursor on. */
typedef struct bh_batch_result {
  uint32_t size;
  bh_dtype loss_dtype;
  const void* loss; /* The batch's loss. Like `correct`, NULL if the graph has none. */
  const int32_t* correct;
  int64_t samples;
  /* So many more follow `loss` in memory, and are added to it. 0 on a device without feed/1. */
  int64_t further_losses;
} bh_batch_result;

typedef struct bh_scaler_rule {
  uint32_t size;
  uint32_t window; /* Clean steps after which the scale doubles; 0 keeps it fixed. */
  float floor;
  float ceiling;
} bh_scaler_rule;

typedef struct bh_memory_use {
  uint64_t allocated;
  uint64_t peak;
} bh_memory_use;

typedef struct bh_device_table {
  /* BH_UNSUPPORTED, with the reason, where there is no such device. */
  bh_status (*count)(int32_t* devices, bh_error* error);
  bh_status (*open)(int32_t index, void** self, bh_error* error);
  void (*close)(void* self);
  void (*describe)(void* self, const bh_property_sink* sink); /* At least "name". */

  /* Memory is 256-byte aligned and not cleared. */
  bh_status (*allocate)(void* self, uint64_t bytes, void** memory, bh_error* error);
  void (*release)(void* self, void* memory);
  /* Reports use, with the peak since the previous call. */
  void (*take_memory_use)(void* self, bh_memory_use* use);
  /* Either side may be host memory, which must stay valid until the stream is synchronised. */
  bh_status (*copy)(void* self, void* to, const void* from, uint64_t bytes, bh_stream stream,
                    bh_error* error);
  bh_status (*fill)(void* self, void* to, uint8_t byte, uint64_t bytes, bh_stream stream,
                    bh_error* error);

  bh_status (*create_stream)(void* self, bh_stream* stream, bh_error* error);
  void (*destroy_stream)(void* self, bh_stream stream);
  bh_status (*synchronize)(void* self, bh_stream stream, bh_error* error);
  bh_status (*create_event)(void* self, bh_event* event, bh_error* error);
  void (*destroy_event)(void* self, bh_event event);
  /* Inside a capture, each replay records the event anew. */
  bh_status (*record_event)(void* self, bh_event event, bh_stream stream, bh_error* error);
  /* Waits for `end`. */
  bh_status (*elapsed_ms)(void* self, bh_event begin, bh_event end, double* ms, bh_error* error);

  /* Graph capture. All four are NULL on a device that has none. */
  bh_status (*begin_capture)(void* self, bh_stream stream, bh_error* error);
  bh_status (*end_capture)(void* self, bh_stream stream, bh_replay* replay, bh_error* error);
  bh_status (*launch_replay)(void* self, bh_replay replay, bh_stream stream, bh_error* error);
  void (*destroy_replay)(void* self, bh_replay replay);

  bh_status (*load_batch)(void* self, const bh_batch_request* request, bh_stream stream,
                          bh_error* error);
  bh_status (*finish_batch)(void* self, const bh_batch_result* result, bh_step_state* state,
                            bh_stream stream, bh_error* error);
  /* Sets state->overflow if `values` holds an infinity or a NaN. */
  bh_status (*find_overflow)(void* self, const bh_span* values, bh_step_state* state,
                             bh_stream stream, bh_error* error);
  /* Zeroes `values` if state->overflow is set. */
  bh_status (*clear_on_overflow)(void* self, const bh_span* values, const bh_step_state* state,
                                 bh_stream stream, bh_error* error);
  /* Counts the step as applied or skipped, adjusts the scale and clears the flag. */
  bh_status (*finish_step)(void* self, const bh_scaler_rule* rule, bh_step_state* state,
                           bh_stream stream, bh_error* error);
} bh_device_table;

/* An open device, which outlives every object that is given it. All memory comes from it. */
typedef struct bh_device {
  uint32_t size;
  int32_t index;
  const bh_device_table* table;
  void* self;
  bh_stream stream; /* The stream that the host runs steps on. */
} bh_device;

/* ---- feed/1 -------------------------------------------------------------------------------- */

/* Optional, beside device/1, whose `self` it takes. It draws all of a batch that is not an image or
 * an image's label: tokens, masks, values, labels and targets. */
#define BH_FEED_TABLE "feed/1"

/* Copies the samples at state->cursor from one column of a data set. They are those that a
 * bh_batch_request with these flags, this seed and as many images draws. All in device memory. */
typedef struct bh_feed_request {
  uint32_t size;
  uint32_t flags; /* Only BH_BATCH_SHUFFLE counts. */
  uint64_t seed;
  bh_view from; /* All the samples, in fp32 or int32: dense, with channels innermost. */
  bh_view to;   /* The batch: int32 if `from` is. Its padding is left alone. */
  const bh_step_state* state;
} bh_feed_request;

typedef struct bh_feed_table {
  bh_status (*load_column)(void* self, const bh_feed_request* request, bh_stream stream,
                           bh_error* error);
} bh_feed_table;

/* ---- recipe/1 ------------------------------------------------------------------------------ */

/* Optional, beside device/1, whose `self` it takes. It gives each parameter group a step state of
 * its own, so that any optimizer follows a schedule and clips without knowing of either. */
#define BH_RECIPE_TABLE "recipe/1"

enum { BH_DECAY_NONE = 0, BH_DECAY_LINEAR = 1, BH_DECAY_COSINE = 2 };
enum { BH_PARTIAL_SUMS = 512 };

/* A factor of the learning rate at the step t = (updates + skipped) % period. It goes linearly from
 * `start` to 1 while t < warmup, and then decays to `end` at t = length, where it stays. The decay
 * sees t rounded down to a multiple of `stride`. All of it is multiplied by `gain`. */
typedef struct bh_schedule {
  int64_t decay;
  uint64_t warmup;
  uint64_t length; /* Above `warmup`. */
  uint64_t stride;
  uint64_t period;
  double start;
  double end;
  double gain;
} bh_schedule;

/* All pointers are device memory. */
typedef struct bh_group_states {
  uint32_t size;
  uint32_t group_count;
  const bh_schedule* schedules;
  const double* squares; /* They add up to the squared norm of the scaled gradients. */
  uint64_t square_count; /* 0 without clipping. */
  double max_norm;
  const bh_step_state* state;
  /* Copies of `state`, each with its schedule's rate. Their loss scale is multiplied by
   * (the unscaled norm + 1e-6) / max_norm, where that is above 1. */
  bh_step_state* states;
} bh_group_states;

typedef struct bh_recipe_table {
  /* Writes BH_PARTIAL_SUMS values that add up to the sum of the squares, alike in every run. */
  bh_status (*sum_squares)(void* self, const bh_span* values, double* sums, bh_stream stream,
                           bh_error* error);
  bh_status (*write_states)(void* self, const bh_group_states* request, bh_stream stream,
                            bh_error* error);
} bh_recipe_table;

/* ---- augment/1 ----------------------------------------------------------------------------- */

/* Optional, beside device/1, whose `self` it takes. input_pipeline.hpp has the exact rules. */
#define BH_AUGMENT_TABLE "augment/1"

enum {
  BH_AUGMENT_REFLECT = 1,   /* The border reflects the image, without repeating its edge. */
  BH_AUGMENT_ALTERNATE = 2, /* Each image is mirrored in every second epoch. */
  BH_AUGMENT_MIRROR = 4     /* Every crop is mirrored. */
};

typedef struct bh_augmentation {
  uint32_t size;
  uint32_t flags;
  int32_t shift_y; /* Added to each crop's own. */
  int32_t shift_x;
  double weight; /* Of a test view's scores. A device ignores it. */
} bh_augmentation;

typedef struct bh_augment_table {
  bh_status (*load_batch)(void* self, const bh_batch_request* request,
                          const bh_augmentation* augmentation, bh_stream stream, bh_error* error);
} bh_augment_table;

/* ---- Graphs -------------------------------------------------------------------------------- */

enum {
  BH_ACTIVATION = 0, /* N, C, H, W */
  BH_FILTER = 1,     /* Output channels, input channels, H, W */
  BH_CHANNELS = 2,   /* One value per channel: 1, C, 1, 1 */
  BH_PLAIN = 3       /* Labels, tokens, masks, scalars and saved statistics; always dense */
};

enum {
  BH_INTERNAL = 0, /* The plan's own; it need not exist at all. */
  BH_INPUT = 1,
  BH_OUTPUT = 2,
  BH_STATE = 3,   /* Read, then written in place. */
  BH_GRADIENT = 4 /* An output that is overwritten or added to, as each run says. */
};

enum { BH_FORWARD = 0, BH_BACKWARD = 1 };
enum { BH_OVERWRITE = 0, BH_ADD = 1 };

typedef struct bh_tensor {
  uint32_t size;
  bh_dtype dtype;
  int32_t kind; /* A gradient has the kind of the tensor that it belongs to. */
  int32_t role;
  const char* name;
  int64_t dims[4];
  bh_layout layout; /* Binding for every role but BH_INTERNAL. */
  /* NULL, or a gradient's buffer, if every run gives this one and overwrites it. Until the plan
   * writes the gradient, it may keep other data there. */
  void* spare;
} bh_tensor;

typedef struct bh_attribute {
  const char* name;
  const double* values;
  uint64_t count;
} bh_attribute;

/* docs/ops.md lists the ops. A backend refuses an op or an attribute that it does not know. */
typedef struct bh_node {
  uint32_t size;
  int32_t phase;
  const char* layer; /* Shared by a forward node and its backward nodes. */
  const char* op;
  const int32_t* inputs; /* Indices of tensors. */
  const int32_t* outputs;
  const bh_attribute* attributes;
  uint32_t input_count;
  uint32_t output_count;
  uint64_t attribute_count;
} bh_node;

/* Nodes come in an order in which they can run. Any subgraph of a graph is a graph. */
typedef struct bh_graph {
  uint32_t size;
  uint32_t tensor_count;
  const bh_tensor* tensors;
  const bh_node* nodes;
  uint64_t node_count;
} bh_graph;

/* ---- backend/1 ----------------------------------------------------------------------------- */

#define BH_BACKEND_TABLE "backend/1"

enum {
  BH_ALLOW_TF32 = 1,     /* Without it, fp32 products keep all their bits. */
  BH_DETERMINISTIC = 2,  /* The same bits in every run and every process. */
  BH_UNTIMED = 4,        /* This plan's speed is not measured: tune it lightly. */
  BH_CHECK_OVERFLOW = 8, /* The loss scale is dynamic; see BH_PLAN_SETS_OVERFLOW. */
  BH_UNFUSED = 16,       /* Reserved: the host does not set it. */
  /* Inference: weights seldom change, so they are worth preparing. See weights_version. */
  BH_CONSTANT_WEIGHTS = 32
};

enum {
  BH_PLAN_REPLAYABLE = 1,   /* The host should capture the step and replay it. */
  BH_PLAN_EMULATED = 2,     /* A type is emulated: timings say nothing about that type. */
  BH_PLAN_SETS_OVERFLOW = 4 /* Sets state->overflow for gradients that it leaves not finite. */
};

enum {
  BH_GROUP_TENSOR_CORES = 1,
  BH_GROUP_VIEW = 2 /* Launches nothing, and so writes nothing: its readers go to its inputs. */
};

/* Nodes that are launched together. Every node is in exactly one group. The host may compile a
 * group's nodes alone, to check or to time them. */
typedef struct bh_group {
  uint32_t size;
  uint32_t flags;
  const char* engine;
  const int32_t* nodes;
  uint64_t node_count;
} bh_group;

/* What it points to lives as long as the plan. */
typedef struct bh_plan_info {
  uint32_t size; /* Set by the host. */
  uint32_t flags;
  uint64_t workspace_bytes;
  const bh_group* groups; /* In launch order. */
  uint64_t group_count;
} bh_plan_info;

typedef struct bh_run {
  uint32_t size;
  int32_t write_mode;
  void* const* buffers; /* By tensor index; NULL for BH_INTERNAL. */
  void* workspace;      /* Shared between plans: it holds anything before the first group. */
  bh_step_state* state;
  bh_stream stream;
  uint64_t first_group; /* A pass may be split over several calls, in order. */
  uint64_t group_count;
  /* If set, called once for each BH_GRADIENT tensor, with a stream on which it is complete. The
   * rest of the run must leave that gradient alone, since a collective may be changing it. */
  void (*gradient_ready)(void* user, int32_t tensor, bh_stream stream);
  void* user;
  /* Under BH_CONSTANT_WEIGHTS, a plan's runs with one version find the same values in the inputs of
   * the kinds BH_FILTER and BH_CHANNELS, so it may keep what it has made of them. 0 promises
   * nothing. A replay is not told of a change, so a BH_PLAN_REPLAYABLE plan must ignore this. */
  uint64_t weights_version;
} bh_run;

typedef struct bh_backend_table {
  bh_status (*create)(const bh_device* device, const bh_options* options, void** self,
                      bh_error* error);
  void (*destroy)(void* self); /* After its plans. */
  void (*describe)(void* self, const bh_property_sink* sink);
  /* May change `layout`, which arrives dense with channels innermost. Tensors of one kind and
   * shape must get one layout, whatever their type. Given another layout, `compile` may refuse.
   * NULL keeps it as it is. */
  bh_status (*choose_layout)(void* self, const bh_tensor* tensor, bh_layout* layout,
                             bh_error* error);
  /* May allocate, tune and synchronise. */
  bh_status (*compile)(void* self, const bh_graph* graph, uint32_t flags, void** plan,
                       bh_error* error);
  void (*destroy_plan)(void* plan);
  void (*describe_plan)(void* plan, bh_plan_info* info);
  /* Joins any other stream that it uses to run->stream before it returns. */
  bh_status (*run)(void* plan, const bh_run* run, bh_error* error);
} bh_backend_table;

/* ---- inspect/1 ----------------------------------------------------------------------------- */

/* Optional, beside backend/1. It shows a plan's own tensors, so that the host can hold each group
 * of the very plan that it times to the oracle. */
#define BH_INSPECT_TABLE "inspect/1"

typedef struct bh_inspect_table {
  const bh_backend_table* backend; /* Whose plans it takes. The host ignores it beside another. */
  /* Where a BH_INTERNAL tensor lies when the group that writes it has just run, in a pass with the
   * buffers and the workspace of `run`. `view` arrives zeroed, and stays so for one not stored.
   * It may show a copy, which is good until the next call, where no strides fit the layout. */
  void (*locate)(void* plan, const bh_run* run, int32_t tensor, bh_view* view);
} bh_inspect_table;

/* ---- partial/1 ----------------------------------------------------------------------------- */

/* Optional, beside backend/1, for a backend that only replaces some ops of another, on any device.
 * It declares the options "rest" and "device", in which the host replaces "auto". */
#define BH_PARTIAL_TABLE "partial/1"

typedef struct bh_claim_sink {
  void* user;
  /* Consecutive nodes of one phase, which the host will compile as a graph of their own. */
  void (*take)(void* user, uint64_t first_node, uint64_t node_count);
  /* A kernel that takes nothing: its ops, joined by " + ", and why, or "" if there are none. */
  void (*idle)(void* user, const char* ops, const char* why);
} bh_claim_sink;

typedef struct bh_partial_table {
  /* Before a worker starts: BH_UNSUPPORTED, with the reason, if `create` is bound to fail. It may
   * put "preload", the libraries that the worker must start with, as in LD_PRELOAD, and "checksum",
   * of what it reads besides the files in its options. */
  bh_status (*probe)(const bh_options* options, const bh_property_sink* sink, bh_error* error);
  /* Every tensor of `graph` has the layout that it would be compiled with. */
  bh_status (*claim)(void* self, const bh_graph* graph, uint32_t flags, const bh_claim_sink* sink,
                     bh_error* error);
} bh_partial_table;

/* ---- checker/1 ----------------------------------------------------------------------------- */

/* Beside the backend/1 of an oracle: makes and compares values where they lie. All of its work goes
 * to device->stream. An element's index counts in the order N, H, W, C, whatever the strides. */
#define BH_CHECKER_TABLE "checker/1"

/* to = keep * to + from * (gain + relative_noise * r) + offset + absolute_noise * r, in fp64, where
 * r is bh::random_signed(key, index). A `keep` of 0 does not read `to`. */
typedef struct bh_conversion {
  uint64_t size;
  bh_view from; /* With the dims of `to`. Without data, it is all zeros. */
  bh_view to;
  double keep;
  double gain;
  double relative_noise;
  double offset;
  double absolute_noise;
  uint64_t key;
} bh_conversion;

/* Sums over the elements, where error = actual - expected. */
typedef struct bh_comparison {
  uint64_t size; /* Set by the host. */
  double expected_squares;
  double error_squares;
  double error_times_expected;
  /* The first element with the largest |error| / max(|expected|, the root mean square of expected,
   * 1e-300). That is infinite where either value is not finite. */
  double worst;
  int64_t worst_index;
  double worst_actual;
  double worst_expected;
} bh_comparison;

typedef struct bh_element {
  const void* address;
  int64_t dtype;
} bh_element;

/* A few elements of each step's results, to be copied to row state->cursor / samples_per_row % rows
 * of `log`. All pointers are device memory. */
typedef struct bh_evidence {
  uint64_t size;
  const bh_element* elements;
  uint64_t element_count;
  float* log; /* [rows][element_count] */
  uint64_t rows;
  uint64_t samples_per_row;
  const bh_step_state* state;
} bh_evidence;

typedef struct bh_checker_table {
  bh_status (*create)(const bh_device* device, void** self, bh_error* error);
  void (*destroy)(void* self);
  /* Both only enqueue. `record` is part of every timed step, and may be captured. */
  bh_status (*convert)(void* self, const bh_conversion* conversion, bh_error* error);
  bh_status (*record)(void* self, const bh_evidence* evidence, bh_error* error);
  /* Waits for the result. `actual` has the dims of `expected`; without data, it is all zeros. */
  bh_status (*compare)(void* self, const bh_view* actual, const bh_view* expected,
                       bh_comparison* result, bh_error* error);
  /* Waits for all that this process has given the device, on any stream. */
  bh_status (*drain)(void* self, bh_error* error);
} bh_checker_table;

/* ---- optimizer/1 and grad_reset/1 ---------------------------------------------------------- */

#define BH_OPTIMIZER_TABLE "optimizer/1"
#define BH_GRAD_RESET_TABLE "grad_reset/1"

/* The three spans have one layout and one count. */
typedef struct bh_parameter {
  uint64_t size;
  bh_span weight;   /* What the optimizer updates. */
  bh_span gradient; /* Still multiplied by the loss scale. */
  bh_span copy;     /* If it has data: the weight, rounded, which the optimizer must rewrite. */
  int64_t dims[4];  /* As in bh_view. Zeros from a host that does not give them. */
  int64_t strides[4];
} bh_parameter;

/* Stays valid, at fixed addresses, for as long as the object that is given it. */
typedef struct bh_trainables {
  uint32_t size;
  uint32_t parameter_count;
  const bh_parameter* parameters;
  const bh_span* gradient_arenas; /* One per type; together they hold every gradient. */
  uint64_t gradient_arena_count;
} bh_trainables;

/* One update of one tensor, in host memory. */
typedef struct bh_rule_step {
  uint64_t size;
  uint64_t count;
  uint64_t updates; /* Applied before this one. */
  double learning_rate;
  double* weight;
  const double* gradient; /* Unscaled. */
  double* state;          /* state_per_weight * count values, zero at first. */
  uint64_t rows;          /* The first dimension, which is outermost; 0 if it is not given. */
} bh_rule_step;

/* An optimizer declares the option "lr". The host schedules it and passes it in the state. */
typedef struct bh_optimizer_table {
  bh_status (*create)(const bh_device* device, const bh_options* options,
                      const bh_trainables* trainables, void** self, bh_error* error);
  void (*destroy)(void* self);
  /* Returns to the state that `create` left. */
  bh_status (*restart)(void* self, bh_stream stream, bh_error* error);
  /* Unscales and updates. Changes nothing if state->overflow is set. */
  bh_status (*step)(void* self, const bh_step_state* state, bh_stream stream, bh_error* error);
  /* The update stated plainly in fp64. The host holds `step` to it. */
  void (*rule)(void* self, const bh_rule_step* step);
  uint64_t state_per_weight;
} bh_optimizer_table;

/* BH_ADD with no `reset` lets gradients pile up. Any of the functions may be NULL. */
typedef struct bh_grad_reset_table {
  int64_t write_mode; /* For the first backward pass of each step. */
  bh_status (*create)(const bh_device* device, const bh_options* options,
                      const bh_trainables* trainables, void** self, bh_error* error);
  void (*destroy)(void* self);
  bh_status (*reset)(void* self, const bh_device* device, const bh_trainables* trainables,
                     bh_stream stream, bh_error* error);
} bh_grad_reset_table;

/* ---- collective/1 -------------------------------------------------------------------------- */

/* Connects the processes of a data-parallel cell, its ranks. All make the same calls in the same
 * order. */
#define BH_COLLECTIVE_TABLE "collective/1"

/* This process's place among all the ranks, and among those on its machine. */
typedef struct bh_team {
  uint32_t size; /* Set by the host. */
  int32_t rank;
  int32_t ranks;
  int32_t local_rank;
  int32_t local_ranks;
} bh_team;

enum { BH_SUM = 0, BH_MAX = 1 };

typedef struct bh_collective_table {
  /* Once in a process, before all other calls. One that no launcher started is a team of one. */
  bh_status (*join)(bh_team* team, bh_error* error);
  void (*leave)(void); /* Last, and not at all after a fault. */
  /* Both work on host memory, and wait. Rank 0 may keep the others in `broadcast` while another
   * cell is timed, so they must sleep there. */
  bh_status (*broadcast)(void* bytes, uint64_t count, bh_error* error);
  bh_status (*combine)(int32_t how, double* values, uint64_t count, bh_error* error);

  bh_status (*create)(const bh_device* device, const bh_options* options, void** self,
                      bh_error* error);
  void (*destroy)(void* self);
  void (*describe)(void* self, const bh_property_sink* sink);
  /* Starts to replace `bucket` by its mean over the ranks, once the work so far on the streams
   * `after` is done. Every rank must get the same bits, and an infinity or a NaN must survive. */
  bh_status (*average)(void* self, const bh_span* bucket, const bh_stream* after,
                       uint64_t after_count, bh_error* error);
  /* Makes `stream` wait for all the buckets that were started. */
  bh_status (*finish)(void* self, bh_stream stream, bh_error* error);
} bh_collective_table;

/* ---- framework/1 --------------------------------------------------------------------------- */

/* A backend that owns the whole step: input, loss, gradients, scaler and optimizer. All pointers
 * are host memory, and every call waits for its work. */
#define BH_FRAMEWORK_TABLE "framework/1"

typedef struct bh_framework_job {
  uint32_t size;
  uint32_t flags;        /* BH_ALLOW_TF32 and BH_DETERMINISTIC. */
  const bh_graph* graph; /* Forward, in fp32, without a loss. Tensor 0 is the input. */
  int64_t output;        /* The tensor that the loss is taken of. */
  /* task, amp, precision, loss, loss_scale (0 is dynamic), input_grad, accumulate_steps, epochs,
   * grad_reset, optimizer, and each of its options as optimizer.NAME. */
  const bh_options* settings;
  /* The data, and how to draw from it. Their types, layouts, outputs and states are not set. */
  const bh_batch_request* train;
  const bh_batch_request* test;
  /* The tensors of all the model's inputs and outputs; the first are 0 and `output`. Cross entropy
   * has one output. The losses mse and sum add up those of all. */
  const int32_t* inputs;
  uint64_t input_count;
  const int32_t* outputs;
  uint64_t output_count;
  /* The data besides `images` and `labels`, as bh_feed_request's `from`: each input that is no
   * image, and then the labels or each output's target. The requests' `images` are NULL unless the
   * first input is an image, and their `labels` count only if no column replaces them. */
  const bh_view* train_columns;
  const bh_view* test_columns;
  uint64_t column_count;
  /* NULL, or the settings of a training recipe, which docs/training.md lists. */
  const bh_options* recipe;
} bh_framework_job;

/* Optional, beside framework/1. A framework without it gets no job with a column or with several
 * outputs, which it would misread: the host refuses such a cell. */
#define BH_FRAMEWORK_FEED_TABLE "framework_feed/1"

typedef struct bh_framework_feed_table {
  uint64_t job_size; /* It honours all the fields in so many bytes of a bh_framework_job. */
} bh_framework_feed_table;

/* Optional, beside framework/1, whose `self` it takes. A framework without it gets no cell that
 * needs a bh_augmentation, and is not asked to stream. */
#define BH_FRAMEWORK_INPUT_TABLE "framework_input/1"

typedef struct bh_framework_input {
  uint32_t size;
  uint32_t streams; /* Non-zero: the data is too large for the device, and is to stay in `file`. */
  const bh_augmentation* augmentation; /* Of the training batches. */
  /* A test batch's scores are the weighted sum of those of these views. The first is the image. */
  const bh_augmentation* test_views;
  uint64_t test_view_count;
  /* NULL, or a file that is mapped at `file_start`, and holds the job's images and columns. */
  const char* file;
  const void* file_start;
} bh_framework_input;

typedef struct bh_framework_input_table {
  /* Once, before `load`. */
  bh_status (*prepare)(void* self, const bh_framework_input* input, bh_error* error);
  /* How many training batches it has streamed so far, and how long the device waited for them. */
  void (*waited)(void* self, double* ms, int64_t* batches);
} bh_framework_input_table;

/* Steps that run with no pause between them. */
typedef struct bh_burst {
  uint32_t size;
  uint32_t evaluate;      /* Non-zero: a step scores test batches, and changes no weight. */
  const int64_t* batches; /* The sizes of one step's batches. */
  uint64_t batch_count;
  int64_t lead_in;       /* Steps that are not timed. */
  const int64_t* counts; /* Then so many for each time. */
  uint64_t count;
  double* ms; /* `count` times, by the device's clock. */
  /* count + 1 states: before each time's steps, and at the end. The first arrives as the state to
   * start from. */
  bh_step_state* states;
  double enqueue_ms; /* Set by the plugin: the host's time to enqueue one step. */
  double wall_ms;    /* Likewise: from the first launch to the end of the last step. */
} bh_burst;

enum { BH_READ_VALUE = 0, BH_READ_GRADIENT = 1 };

typedef struct bh_framework_table {
  /* BH_UNSUPPORTED, with the reason, if `create` is bound to fail. It must be quick. */
  bh_status (*probe)(const bh_options* options, bh_error* error);
  /* `device_name` is "cpu" or "cuda". */
  bh_status (*create)(const char* device_name, int32_t index, const bh_options* options,
                      void** self, bh_error* error);
  void (*destroy)(void* self);
  void (*describe)(void* self, const bh_property_sink* sink);
  /* Once. Builds, compiles and tunes the step, and gives BH_PLAN_ flags for it. */
  bh_status (*load)(void* self, const bh_framework_job* job, uint32_t* flags, bh_error* error);
  /* Sets a parameter or a running statistic. Values are dense, with channels innermost. */
  bh_status (*write)(void* self, int32_t tensor, const float* values, bh_error* error);
  /* Those again (the master, where there is one), an output, or a gradient without the loss
   * scale, as the last step left it. */
  bh_status (*read)(void* self, int32_t tensor, int32_t what, float* values, bh_error* error);
  /* Clears the optimizer's state. */
  bh_status (*restart)(void* self, bh_error* error);
  bh_status (*run)(void* self, bh_burst* burst, bh_error* error);
  /* All that it holds on the device, and a step's peak without the data set. 0 if not known. */
  void (*memory_use)(void* self, bh_memory_use* use);
} bh_framework_table;

/* ---- importer/1 ---------------------------------------------------------------------------- */

/* Reads the model files whose extension is the plugin's name. */
#define BH_IMPORTER_TABLE "importer/1"

typedef struct bh_model_sink {
  void* user;
  /* Once: the model as docs/models.md describes it, without blocks. Names may hold dots. */
  void (*model)(void* user, const char* yaml);
  /* LAYER.weight, .bias, .running_mean, .running_var or .value, in the order N, C, H, W. */
  void (*values)(void* user, const char* name, const float* values, uint64_t count);
  void (*note)(void* user, const char* text); /* For the user. */
} bh_model_sink;

typedef struct bh_importer_table {
  bh_status (*read)(const char* path, const bh_model_sink* sink, bh_error* error);
} bh_importer_table;

/* ---- importer/2 ---------------------------------------------------------------------------- */

/* Optional, beside importer/1. The host then reads a file once for each use that it has for it. */
#define BH_IMPORTER_2_TABLE "importer/2"

enum {
  BH_IMPORT_TRAINING = 1,     /* Batch norm is to use the batch's statistics, and dropout is on. */
  BH_IMPORT_CROSS_ENTROPY = 2 /* That loss will score the first output, so it must be logits. */
};

/* An input or an output of the file, and where its elements lie in the model's tensor. */
typedef struct bh_array {
  uint32_t size;
  uint32_t inverted;   /* If not 0, it is a mask that has 0 where the model's has 1. */
  const char* name;    /* Of the model's input or layer. Empty for an input that nothing reads. */
  int64_t batch;       /* The tensor's N. */
  const int64_t* dims; /* The array's own shape. */
  uint64_t rank;
  /* Nested loops, the outermost first, that visit the array in row-major order. Each steps through
   * the tensor, taken as dense in the order N, C, H, W, by its stride. */
  const int64_t* counts;
  const int64_t* strides;
  uint64_t loop_count;
  uint64_t number; /* Of an output: its place among the file's, those left out included. */
} bh_array;

typedef struct bh_import_request {
  uint32_t size;
  uint32_t flags;
  const int64_t* input; /* A scenario's `input`. Without sizes, the file decides. */
  uint64_t input_rank;
  int64_t classes; /* Unless 0, the channels that the first output should have. */
  /* None, or the dims of all the file's inputs, which then take the place of `input`. */
  const bh_array* arrays;
  uint64_t array_count;
} bh_import_request;

/* Once for each of the file's inputs, in the file's order, and for each of the model's outputs. */
typedef struct bh_array_sink {
  void* user;
  void (*input)(void* user, const bh_array* array);
  void (*output)(void* user, const bh_array* array);
} bh_array_sink;

typedef struct bh_importer_2_table {
  bh_status (*read)(const char* path, const bh_import_request* request, const bh_model_sink* sink,
                    const bh_array_sink* arrays, bh_error* error);
} bh_importer_2_table;

/* ---- profiler/1 ---------------------------------------------------------------------------- */

#define BH_PROFILER_TABLE "profiler/1"

enum { BH_KERNEL = 0, BH_COPY = 1, BH_FILL = 2 };

/* Something that the device did, whichever plugin asked for it. */
typedef struct bh_activity {
  uint32_t size;
  int32_t kind;
  const char* name; /* May be mangled. */
  int64_t begin_ns; /* On CLOCK_MONOTONIC. */
  int64_t end_ns;
  uint64_t range; /* The range that was open when it was enqueued, or 0. */
  uint64_t stream;
} bh_activity;

typedef struct bh_activity_sink {
  void* user;
  void (*put)(void* user, const bh_activity* activity);
} bh_activity_sink;

/* A process has one profiler at a time. */
typedef struct bh_profiler_table {
  bh_status (*create)(const bh_device* device, void** self, bh_error* error);
  void (*destroy)(void* self);
  /* Starts recording. Ranges can be used even if this fails, since other tools may show them. */
  bh_status (*start)(void* self, bh_error* error);
  /* Ranges do not nest. `range` is not 0. */
  void (*begin_range)(void* self, uint64_t range, const char* name);
  void (*end_range)(void* self);
  /* Once the device is idle: hands over what it did since the last call, and counts the rest. */
  bh_status (*collect)(void* self, const bh_activity_sink* sink, uint64_t* lost, bh_error* error);
} bh_profiler_table;

/* ---- monitor/1 ----------------------------------------------------------------------------- */

#define BH_MONITOR_TABLE "monitor/1"

enum { BH_THROTTLED_BY_POWER = 1, BH_THROTTLED_BY_HEAT = 2, BH_THROTTLED_BY_HARDWARE = 4 };

/* The device's condition now. It arrives zeroed, and what is not known stays zero. */
typedef struct bh_reading {
  uint32_t size; /* Set by the host. */
  uint32_t throttled;
  double clock_mhz;
  double watts;
  double joules;     /* Since any fixed moment. It may move in jumps. */
  int64_t processes; /* That compute on the device, this one included. */
} bh_reading;

typedef struct bh_monitor_table {
  bh_status (*create)(const bh_device* device, void** self, bh_error* error);
  void (*destroy)(void* self);
  void (*describe)(void* self, const bh_property_sink* sink);
  /* May come from another thread while steps run, but never twice at once. */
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

/* NOLINTEND(modernize-*, performance-enum-size) */

#ifdef __cplusplus
}
#endif

#endif
