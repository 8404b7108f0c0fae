// The backend table, made from C++ classes.
#pragma once

#include <bench_host/device.hpp>
#include <bench_host/graph.hpp>
#include <bench_host/plugin.hpp>

namespace bh {

struct Group {
  std::vector<std::int32_t> nodes;
  std::string engine;
  std::uint32_t flags = 0;
};

struct PlanInfo {
  std::uint32_t flags = 0;
  std::uint64_t workspace_bytes = 0;
  std::vector<Group> groups;
};

class Plan {
public:
  virtual ~Plan() = default;
  virtual const PlanInfo& info() const = 0;
  virtual void run(const bh_run& run) = 0;
  /// As in bh_inspect_table. A plan that shows its tensors is checked more tightly, and sooner.
  virtual bh_view locate(std::int32_t /*tensor*/, const bh_run& /*run*/) const { return {}; }
};

/// Derive from this, with a constructor that takes (const Device&, const Options&).
class Backend {
public:
  virtual ~Backend() = default;
  virtual Properties describe() const { return {}; }
  virtual bh_layout choose_layout(const Tensor& tensor) const {
    return channels_last(tensor.shape);
  }
  virtual std::unique_ptr<Plan> compile(Graph graph, std::uint32_t flags) = 0;
};

/// Tells the host about the gradients among `node`'s outputs.
inline void signal_gradients(const Graph& graph, const Node& node, const bh_run& run,
                             bh_stream stream) {
  for (const std::int32_t tensor : node.outputs) {
    if (run.gradient_ready != nullptr && graph.tensors[tensor].role == BH_GRADIENT) {
      run.gradient_ready(run.user, tensor, stream);
    }
  }
}

namespace detail {

struct ExportedPlan {
  explicit ExportedPlan(std::unique_ptr<Plan> compiled) : plan(std::move(compiled)) {
    for (const Group& group : plan->info().groups) {
      groups.push_back({sizeof(bh_group), group.flags, group.engine.c_str(), group.nodes.data(),
                        group.nodes.size()});
    }
  }

  std::unique_ptr<Plan> plan;
  std::vector<bh_group> groups;
};

inline Backend& backend_of(void* self) { return *static_cast<Backend*>(self); }
inline ExportedPlan& plan_of(void* plan) { return *static_cast<ExportedPlan*>(plan); }

inline bh_status compile_plan(void* self, const bh_graph* graph, std::uint32_t flags, void** plan,
                              bh_error* error) {
  return guard(
      error, [&] { *plan = new ExportedPlan(backend_of(self).compile(read_graph(graph), flags)); });
}

template <> struct Companion<bh_backend_table> {
  /// A table that was written by hand has plans of its own kind.
  static const void* find(const bh_backend_table& table, const char* name) {
    static const bh_inspect_table inspect{
        &table, [](void* plan, const bh_run* run, std::int32_t tensor, bh_view* view) {
          bh_error ignored;
          guard(&ignored,
                [&] { *view = plan_of(plan).plan->locate(tensor, read_descriptor(run)); });
        }};
    return table.compile == compile_plan && std::strcmp(name, BH_INSPECT_TABLE) == 0 ? &inspect
                                                                                     : nullptr;
  }
};

} // namespace detail

template <class Derived> constexpr bh_backend_table make_backend_table() {
  return {.create =
              [](const bh_device* device, const bh_options* options, void** self, bh_error* error) {
                return guard(error, [&] {
                  *self = static_cast<Backend*>(new Derived(Device(device), Options(options)));
                });
              },
          .destroy = [](void* self) { delete static_cast<Backend*>(self); },
          .describe =
              [](void* self, const bh_property_sink* sink) {
                bh_error ignored;
                guard(&ignored,
                      [&] { send_properties(detail::backend_of(self).describe(), sink); });
              },
          .choose_layout =
              [](void* self, const bh_tensor* tensor, bh_layout* layout, bh_error* error) {
                return guard(error, [&] {
                  *layout =
                      detail::backend_of(self).choose_layout(read_tensor(read_descriptor(tensor)));
                });
              },
          .compile = detail::compile_plan,
          .destroy_plan = [](void* plan) { delete static_cast<detail::ExportedPlan*>(plan); },
          .describe_plan =
              [](void* plan, bh_plan_info* info) {
                const detail::ExportedPlan& exported = detail::plan_of(plan);
                info->flags = exported.plan->info().flags;
                info->workspace_bytes = exported.plan->info().workspace_bytes;
                info->groups = exported.groups.data();
                info->group_count = exported.groups.size();
              },
          .run =
              [](void* plan, const bh_run* run, bh_error* error) {
                return guard(error, [&] { detail::plan_of(plan).plan->run(read_descriptor(run)); });
              }};
}

// Through a function, since nvcc 12 crashes on designated lambdas in a variable template.
template <class Derived>
inline constexpr bh_backend_table backend_table = make_backend_table<Derived>();

} // namespace bh
