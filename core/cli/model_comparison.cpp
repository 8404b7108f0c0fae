#include "cli/model_comparison.hpp"

#include "base/yaml.hpp"
#include "scenario/cells.hpp"
#include "step/workload.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

namespace bh::host {
namespace {

/// Multiply-adds of a step that a CPU's oracle checks in seconds.
constexpr double most_cpu_step_macs = 3e10;

struct ModelSize {
  double macs = 1;        ///< Of one sample's forward pass.
  double activations = 1; ///< Of one sample, in elements.
};

/// What the comparison has where the user has not said otherwise.
struct Defaults {
  std::string name = "model";
  bool on_gpu = false; ///< All the cells are.
  bool infers = false;
  std::int64_t batch = 2;
  bool oracle_is_quick = true;
};

/// The values or names that the user has given the setting `key`, alone or as an axis.
Names asked_values(const Scenario& asked, const std::string& key) {
  std::vector<Value> maps = asked.cases;
  maps.insert(maps.end(), {asked.settings, asked.matrix});
  Names names;
  for (const Value& map : maps) {
    if (const Value* given = map.find(key)) {
      for (const Value& item : given->as_list()) {
        add_once(names, lower_case(item.is_map() ? item.optional_text("name") : item.text));
      }
    }
  }
  return names;
}

bool asks_for(const Scenario& asked, const std::string& key, const std::string& value) {
  return std::ranges::count(asked_values(asked, key), value) != 0;
}

/// Whether the user has given a setting that only training takes.
bool asks_for_training(const Scenario& asked) {
  const auto differs = [&](const char* key, const std::string& usual) {
    return std::ranges::any_of(asked_values(asked, key),
                               [&](const std::string& value) { return value != usual; });
  };
  return differs("epochs", "0") || differs("ranks", "1");
}

/// Frameworks come first, so that they are the baseline. Oracles are too slow to be rivals, and
/// `python` needs a file of kernels.
Names rivals_on(const GpuChoice& gpu, const Catalog& catalog, bool infers) {
  const std::string device = gpu.why_none.empty() ? "cuda" : "cpu";
  Names rivals;
  for (const std::string& name : catalog.names("backend")) {
    const PluginEntry& entry = *catalog.find("backend", name);
    const bool fits = entry.device.empty()
                          ? (entry.framework ? !gpu.is_exclusive() : device == "cpu")
                          : entry.device == device;
    if (fits && catalog.why_unavailable(entry).empty() && !name.starts_with("reference") &&
        name != "python" && (infers || name != "onnxruntime")) {
      rivals.insert(entry.framework ? rivals.begin() : rivals.end(), name);
    }
  }
  return rivals;
}

std::string folder_name_for(std::string name) {
  std::ranges::replace_if(name, [](char c) { return c == '/' || c == ':'; }, '_');
  name.erase(0, name.find_first_not_of('.'));
  return name.empty() ? "model" : name;
}

Value comparison_file(const Value& model, const Defaults& defaults, Names backends) {
  const bool on_gpu = defaults.on_gpu;
  if (backends.empty() || (backends.size() == 1 && !on_gpu && defaults.oracle_is_quick)) {
    backends.insert(backends.begin(), "reference");
  }
  for (std::string& backend : backends) { // torch.compile would take minutes.
    backend = backend == "pytorch"
                  ? fmt::format("{{name: pytorch, mode: {}}}", on_gpu ? "graph" : "eager")
                  : write_json(backend);
  }
  Value file = parse_yaml_argument(
      fmt::format("{{task: {}, batch: {}, measure: {{max_time: 1}}, matrix: {{backend: [{}]{}}}}}",
                  defaults.infers ? "inference" : "train", defaults.batch,
                  fmt::join(backends, ", "), on_gpu ? ", amp: [O0, O1]" : ""),
      "bench-host");
  file.items.insert(file.items.begin(), model)->key = "model";
  file.set(to_value(folder_name_for(defaults.name), "name"));
  file.set(
      to_value(fmt::format("Which backend runs {} fastest here?", defaults.name), "description"));
  return file;
}

ModelSize largest_of(const std::vector<Cell>& cells) {
  ModelSize size;
  for (const Cell& cell : cells) {
    if (cell.model_fault.empty()) {
      const Graph graph = workload_of(cell.settings).forward(2).graph;
      double elements = 0;
      for (const Node& node : graph.nodes) {
        elements += static_cast<double>(graph.output(node, 0).shape.elements());
      }
      size.macs = std::max(size.macs, static_cast<double>(count_macs(graph)) / 2);
      size.activations = std::max(size.activations, elements / 2);
    }
  }
  return size;
}

/// Enough work to fill the device, and little enough to verify quickly. The CPU's free memory plays
/// no part, since --resume needs the same batch again.
std::int64_t quick_batch(const ModelSize& size, const GpuChoice& gpu, bool on_gpu, bool infers) {
  constexpr double bytes_per_activation = 32; // With its gradient, and the oracle's in fp64.
  const double bytes = on_gpu && gpu.least_memory() > 0 ? gpu.least_memory() : 4e9;
  const double batch =
      std::min({(on_gpu ? 2.5e11 : 5e9) / size.macs,
                bytes / bytes_per_activation / size.activations, on_gpu ? 128.0 : 32.0});
  // In training, batch norm may need two samples.
  return std::max<std::int64_t>(
      static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(batch))), infers ? 1 : 2);
}

} // namespace

Scenario compare_backends_on(const Value& model, const Names& sets, const GpuChoice& gpu,
                             Catalog& catalog, Progress& progress) {
  const Scenario asked = read_scenario({.kind = Value::Kind::map}, sets, gpu.why_none);
  const Names tasks = asked_values(asked, "task");
  const bool may_infer = tasks.empty() && !asks_for_training(asked);
  const bool is_onnx = lower_case(brief(model)).find(".onnx") != std::string::npos;
  Defaults defaults{.on_gpu = gpu.why_none.empty(),
                    .infers = may_infer && (is_onnx || asks_for(asked, "backend", "onnxruntime"))};
  const auto rivals = [&] {
    return rivals_on(gpu, catalog, defaults.infers || asks_for(asked, "task", "inference"));
  };
  const auto scenario = [&] {
    return read_scenario(comparison_file(model, defaults, rivals()), sets, gpu.why_none);
  };

  // The model's size depends on the settings too, so a first draft has to be expanded.
  const std::vector<Cell> cells = expand(scenario(), catalog, &progress).cells;
  const ModelSize size = largest_of(cells);
  const double training_macs = 6 * size.macs; // Forward and backward, on two samples.
  defaults.name = cells[0].settings.model.name.text;
  defaults.on_gpu &= std::ranges::count(cells, "cpu", &Cell::device) == 0;
  const bool too_large_to_train =
      may_infer && !defaults.infers && !defaults.on_gpu && training_macs > most_cpu_step_macs;
  defaults.infers |= too_large_to_train;
  const bool only_infers = defaults.infers || tasks == Names{"inference"};
  defaults.batch = quick_batch(size, gpu, defaults.on_gpu, only_infers);
  defaults.oracle_is_quick = (only_infers ? size.macs : training_macs) <= most_cpu_step_macs;

  Scenario comparison = scenario();
  if (too_large_to_train) {
    comparison.notes.push_back(fmt::format(
        "{} is slow to train on a CPU, so this times inference. --task train times training.",
        defaults.name));
  }
  if (asked_values(asked, "backend").empty() && rivals().size() < 2) {
    comparison.notes.emplace_back(
        "Few backends are available here. bench-host doctor says how to get more.");
  }
  return comparison;
}

} // namespace bh::host
