// Kernels from a Python file. Each call of one is a plan, and the host gives all else to `rest`.
#include "backends/python/embedded.hpp"
#include "backends/python/installation.hpp"
#include "common/python/interpreter.hpp"
#include "common/python/version.hpp"

#include <bench_host/backend.hpp>

#include <numeric>
#include <set>

namespace bh::python {
namespace {

using Json = nlohmann::json;

/// As text, since JSON has no infinity and `clip` may.
Json attributes_json(const Attributes& attributes) {
  Json all = Json::object();
  for (const auto& [name, values] : attributes) {
    Json& texts = all[name] = Json::array();
    for (const double value : values) {
      std::array<char, 32> text{};
      std::snprintf(text.data(), text.size(), "%.17g", value);
      texts.push_back(text.data());
    }
  }
  return all;
}

Json graph_json(const Graph& graph, std::uint32_t flags) {
  Json tensors = Json::array();
  for (const Tensor& tensor : graph.tensors) {
    const bh_view view = view_of(tensor, nullptr);
    tensors.push_back({{"name", tensor.name},
                       {"shape", view.dims},
                       {"strides", view.strides},
                       {"dtype", tensor.dtype},
                       {"role", tensor.role},
                       {"bytes", tensor.bytes()}});
  }
  Json nodes = Json::array();
  for (const Node& node : graph.nodes) {
    nodes.push_back({{"layer", node.layer},
                     {"op", node.op},
                     {"phase", node.phase},
                     {"inputs", node.inputs},
                     {"outputs", node.outputs},
                     {"attributes", attributes_json(node.attributes)}});
  }
  return {{"tensors", tensors}, {"nodes", nodes}, {"tf32", (flags & BH_ALLOW_TF32) != 0}};
}

class KernelPlan final : public Plan {
public:
  KernelPlan(const Embedded& python, std::string file, Graph graph, const Json& made)
      : python_(python), file_(std::move(file)), graph_(std::move(graph)),
        number_(made["plan"].get<std::int32_t>()) {
    info_.flags = made["capture"].get<bool>() ? BH_PLAN_REPLAYABLE : 0;
    info_.workspace_bytes = made["workspace_bytes"].get<std::uint64_t>();
    Group& group = info_.groups.emplace_back();
    group.engine = made["engine"].get<std::string>();
    group.nodes.resize(graph_.nodes.size());
    std::iota(group.nodes.begin(), group.nodes.end(), 0);
  }

  ~KernelPlan() override {
    bh_error ignored;
    guard(&ignored, [&] { python_.ask("drop_plan", file_, {{"plan", number_}}); });
  }

  const PlanInfo& info() const override { return info_; }

  void run(const bh_run& run) override {
    python_.run(number_, run);
    for (const Node& node : graph_.nodes) {
      signal_gradients(graph_, node, run, run.stream);
    }
  }

  /// Runs it on buffers of its own, where compiling and autotuning, which repeats launches, spoil
  /// nothing. A capture on trial then tells which kernel is at fault, as the step's could not.
  void rehearse(const Device& device) const {
    std::vector<Buffer> owned;
    std::vector<void*> buffers;
    buffers.reserve(graph_.tensors.size());
    const auto allocate = [&](std::uint64_t bytes) {
      return owned.emplace_back(device.allocate_zeroed(bytes)).get();
    };
    for (const Tensor& tensor : graph_.tensors) {
      buffers.push_back(tensor.role != BH_INTERNAL ? allocate(tensor.bytes()) : nullptr);
    }
    bh_run run{};
    run.write_mode = BH_ADD; // It launches all that BH_OVERWRITE does.
    run.buffers = buffers.data();
    run.workspace = allocate(info_.workspace_bytes);
    run.stream = device.stream();
    python_.run(number_, run);
    device.synchronize();
    if ((info_.flags & BH_PLAN_REPLAYABLE) != 0) {
      try_capture(device, run);
    }
  }

private:
  void try_capture(const Device& device, const bh_run& run) const {
    device.call(&bh_device_table::begin_capture, run.stream);
    bh_error inside{};
    const bh_status launched = guard(&inside, [&] { python_.run(number_, run); });
    bh_error at_end{};
    bh_replay replay = nullptr;
    const bh_device& raw = device.raw();
    const bh_status ended = raw.table->end_capture(raw.self, run.stream, &replay, &at_end);
    if (ended == BH_OK) {
      raw.table->destroy_replay(raw.self, replay);
    }
    if (launched != BH_OK || ended != BH_OK) {
      throw Error(info_.groups[0].engine +
                  " cannot be captured in a CUDA graph. It must not wait for the GPU, as .item() "
                  "does; with capture=False, the step runs without a graph. The cause: " +
                  (launched != BH_OK ? inside : at_end).text);
    }
  }

  const Embedded& python_;
  std::string file_;
  Graph graph_;
  std::int32_t number_;
  PlanInfo info_;
};

class KernelBackend final : public Backend {
public:
  KernelBackend(const Device& device, const Options& options)
      : device_(device), python_(Embedded::start(options.text("python"))),
        file_(options.text("file")),
        gpu_(options.text("device") == "cuda" ? Json(device.raw().index) : Json()),
        versions_(python_.ask("load", file_, Json::object()).get<Properties>()) {}

  Properties describe() const override { return versions_; }

  void claim(const Graph& graph, std::uint32_t flags, const bh_claim_sink& sink) const {
    const Json reply = ask_about("claim", graph, flags);
    for (const Json& run : reply["runs"]) {
      sink.take(sink.user, run[0].get<std::uint64_t>(), run[1].get<std::uint64_t>());
    }
    for (const auto& [ops, why] : reply["idle"].get<Properties>()) {
      sink.idle(sink.user, ops.c_str(), why.c_str());
    }
  }

  std::unique_ptr<Plan> compile(Graph graph, std::uint32_t flags) override {
    const Json made = ask_about("make_plan", graph, flags);
    auto plan = std::make_unique<KernelPlan>(python_, file_, std::move(graph), made);
    if (const auto signature = made["signature"].get<std::string>();
        device_.raw().table->begin_capture != nullptr && !rehearsed_.contains(signature)) {
      plan->rehearse(device_);
      rehearsed_.insert(signature);
    }
    return plan;
  }

private:
  Json ask_about(const char* action, const Graph& graph, std::uint32_t flags) const {
    return python_.ask(action, file_, {{"gpu", gpu_}, {"graph", graph_json(graph, flags)}});
  }

  Device device_;
  const Embedded& python_;
  std::string file_;
  Json gpu_; // Its index, or null on the CPU.
  Properties versions_;
  std::set<std::string> rehearsed_;
};

constexpr bh_partial_table partial_table{
    .probe =
        [](const bh_options* options, const bh_property_sink* sink, bh_error* error) {
          return guard(error, [&] {
            const Options given(options);
            const Installation found = find_installation(given.text("python"), given.text("file"));
            send_properties({{"preload", found.preload}, {"checksum", found.imports_checksum}},
                            sink);
          });
        },
    .claim =
        [](void* self, const bh_graph* graph, std::uint32_t flags, const bh_claim_sink* sink,
           bh_error* error) {
          return guard(error, [&] {
            static_cast<KernelBackend*>(static_cast<Backend*>(self))
                ->claim(read_graph(graph), flags, *sink);
          });
        }};

constexpr std::array options{
    option(BH_OPTION_FILE, "file", "", "The Python file that declares the kernels"),
    option(BH_OPTION_TEXT, "rest", "auto", "The backend for the other ops; auto is the fastest"),
    choice("device", "auto", "auto cpu cuda", "auto is that of rest, or the GPU if one is in use"),
    interpreter_option};

} // namespace
} // namespace bh::python

const bh_plugin* bh_plugin_entry() {
  using namespace bh::python;
  static const std::string version =
      version_with_sources(BH_VERSION, {package_root() / "bench_host/kernels"});
  return bh::describe_plugin<bh::backend_table<KernelBackend>, partial_table>(
      {.name = "python",
       .version = version.c_str(),
       .description = "Your kernels in NumPy, torch or Triton, beside another backend",
       .options = options});
}
