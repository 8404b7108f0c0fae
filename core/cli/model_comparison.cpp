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
  std::string name;
  double macs = 1;        ///< Of one sample's forward pass.
  double activations = 1; ///< Of one sample, in elements.
};

struct Defaults {
  bool infers = false;
  std::int64_t batch = 2;
  bool oracle_is_quick = true;
};

/// The names that the user has given the setting `key`, alone or as an axis.
Names asked_values(const Scenario& asked, const std::string& key) {
  std::vector<Value> maps = asked.cases;
  maps.insert(maps.end(), {asked.settings, asked.matrix});
  Names names;
  for (const Value& map : maps) {
    for (const Value& item : map.find(key) != nullptr ? map.find(key)->as_list() : map.items) {
      if (item.key == key) {
        names.push_back(lower_case(item.is_map() ? item.optional_text("name") : item.text));
      }
    }
  }
  return names;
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

Value comparison_file(const Value& model, const Defaults& defaults, const Scenario& asked,
                      const GpuChoice& gpu, const Catalog& catalog) {
  const bool on_gpu = gpu.why_none.empty();
  const Names tasks = asked_values(asked, "task");
  Names backends = rivals_on(
      gpu, catalog, tasks.empty() ? defaults.infers : std::ranges::count(tasks, "inference") != 0);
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
  return file;
}

ModelSize largest_of(const std::vector<Cell>& cells) {
  ModelSize size{cells[0].settings.model.name.text};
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
std::int64_t quick_batch(const ModelSize& size, const GpuChoice& gpu, bool infers) {
  constexpr double bytes_per_activation = 32; // With its gradient, and the oracle's in fp64.
  const bool on_gpu = gpu.why_none.empty();
  const double bytes = on_gpu && gpu.least_memory() > 0 ? gpu.least_memory() : 4e9;
  const double batch =
      std::min({(on_gpu ? 2.5e11 : 5e9) / size.macs,
                bytes / bytes_per_activation / size.activations, on_gpu ? 128.0 : 32.0});
  // In training, batch norm may need two samples.
  return std::max<std::int64_t>(
      static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(batch))), infers ? 1 : 2);
}

std::string folder_name_for(std::string name) {
  std::ranges::replace_if(name, [](char c) { return c == '/' || c == ':'; }, '_');
  name.erase(0, name.find_first_not_of('.'));
  return name.empty() ? "model" : name;
}

} // namespace

Scenario compare_backends_on(const Value& model, const Names& sets, const GpuChoice& gpu,
                             Catalog& catalog) {
  const Scenario asked = read_scenario({.kind = Value::Kind::map}, sets, gpu.why_none);
  const Names tasks = asked_values(asked, "task");
  const bool for_inference = lower_case(brief(model)).find(".onnx") != std::string::npos ||
                             std::ranges::count(asked_values(asked, "backend"), "onnxruntime") != 0;
  const Value* epochs = asked.settings.find("epochs");
  const bool trains = (epochs != nullptr && epochs->text != "0") ||
                      !asked_values(asked, "ranks").empty() ||
                      asked.matrix.find("epochs") != nullptr;
  Defaults defaults{.infers = for_inference && !trains};
  const auto scenario_with = [&](const Names& all_sets, const Value& heading) {
    Value file = comparison_file(model, defaults, asked, gpu, catalog);
    file.items.insert(file.items.begin(), heading.items.begin(), heading.items.end());
    return read_scenario(std::move(file), all_sets, gpu.why_none);
  };

  Names untrained = sets;
  untrained.emplace_back("epochs=0");
  const ModelSize size = largest_of(expand(scenario_with(untrained, {}), catalog).cells);
  constexpr double least_passes = 6; // Forward and backward, on two samples.
  const bool too_large_to_train = !gpu.why_none.empty() && tasks.empty() && !trains &&
                                  !defaults.infers && least_passes * size.macs > most_cpu_step_macs;
  defaults.infers |= too_large_to_train;
  const bool only_infers = tasks.empty() ? defaults.infers : tasks == Names{"inference"};
  defaults.batch = quick_batch(size, gpu, only_infers);
  defaults.oracle_is_quick = (only_infers ? 1 : least_passes) * size.macs <= most_cpu_step_macs;

  Scenario scenario = scenario_with(
      sets, to_value(Properties{
                {"name", folder_name_for(size.name)},
                {"description", fmt::format("Which backend runs {} fastest here?", size.name)}}));
  if (too_large_to_train) {
    scenario.notes.push_back(fmt::format(
        "{} is slow to train on a CPU, so this times inference. --task train times training.",
        size.name));
  }
  if (asked_values(asked, "backend").empty() && rivals_on(gpu, catalog, only_infers).size() < 2) {
    scenario.notes.emplace_back(
        "Few backends are available here. bench-host doctor says how to get more.");
  }
  return scenario;
}

} // namespace bh::host
