// The shipped plugin that BH_WRAPPED names, with the fault that BH_FAULT names. They are variables
// of the environment because a device has no options.
#include "shipped.hpp"

#include <cstdlib>
#include <vector>

namespace {

const bh_plugin& wrapped() {
  const char* name = std::getenv("BH_WRAPPED");
  return bh::shipped_plugin(name != nullptr ? name : "cpu");
}

bool has_fault(std::string_view name) {
  const char* fault = std::getenv("BH_FAULT");
  return fault != nullptr && fault == name;
}

bh_status write_states(void* self, const bh_group_states* given, bh_stream stream,
                       bh_error* error) {
  bh_group_states request = *given;
  bh_step_state state = *given->state;
  std::vector schedules(given->schedules, given->schedules + given->group_count);
  request.state = &state;
  request.schedules = schedules.data();
  request.square_count *= has_fault("no_clipping") ? 0 : 1;
  request.square_count /= has_fault("partial_norm") ? 2 : 1;
  request.max_norm /= has_fault("scaled_norm") ? state.loss_scale : 1;
  state.skipped += has_fault("step_ahead") ? 1 : 0;
  for (bh_schedule& schedule : schedules) {
    schedule.gain = has_fault("one_rate") ? schedules[0].gain : schedule.gain;
    schedule.start = has_fault("no_warmup") ? 1 : schedule.start;
    schedule.decay = has_fault("linear") ? std::int64_t{BH_DECAY_LINEAR} : schedule.decay;
  }
  return bh::table_of<bh_recipe_table>(wrapped()).write_states(self, &request, stream, error);
}

/// Its gradient is not smoothed. Attributes come in the order of their names.
bh_status compile(void* self, const bh_graph* given, std::uint32_t flags, void** plan,
                  bh_error* error) {
  bh_graph graph = *given;
  std::vector nodes(given->nodes, given->nodes + given->node_count);
  graph.nodes = nodes.data();
  for (bh_node& node : nodes) {
    if (node.op == std::string_view("cross_entropy_backward") && node.attribute_count == 2) {
      ++node.attributes;
      --node.attribute_count;
    }
  }
  return bh::table_of<bh_backend_table>(wrapped()).compile(self, &graph, flags, plan, error);
}

/// The option that the fault names is read as 1, or false, by the step and by the rule.
bh_status create(const bh_device* device, const bh_options* given, const bh_trainables* trainables,
                 void** self, bh_error* error) {
  std::vector values(given->values, given->values + given->count);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = has_fault(given->names[i]) ? "1" : values[i];
  }
  const bh_options options{sizeof options, given->count, given->names, values.data()};
  return bh::table_of<bh_optimizer_table>(wrapped()).create(device, &options, trainables, self,
                                                            error);
}

template <class Table, class Function>
const void* with_entry(const void* table, Function Table::* entry, Function instead) {
  static Table changed = *static_cast<const Table*>(table);
  changed.*entry = instead;
  return &changed;
}

const void* get_table(const char* given) {
  const std::string_view name = given;
  const void* table = wrapped().get_table(given);
  if (table == nullptr || (name == BH_RECIPE_TABLE && has_fault("no_table"))) {
    return nullptr;
  }
  return name == BH_RECIPE_TABLE ? with_entry(table, &bh_recipe_table::write_states, write_states)
         : name == BH_BACKEND_TABLE   ? with_entry(table, &bh_backend_table::compile, compile)
         : name == BH_OPTIMIZER_TABLE ? with_entry(table, &bh_optimizer_table::create, create)
                                      : table;
}

} // namespace

const bh_plugin* bh_plugin_entry() {
  static bh_plugin plugin = wrapped();
  plugin.name = has_fault("renamed") ? "renamed" : plugin.name;
  plugin.get_table = get_table;
  return &plugin;
}
