#include "check/plugin_under_test.hpp"

#include "base/json.hpp"
#include "base/shipped.hpp"
#include "base/yaml.hpp"
#include "scenario/cells.hpp"

#include <fmt/format.h>

namespace bh::host {

SmallRun::SmallRun(Cell resolved, const OpenDevice& device, const Communicator& comm)
    : cell(std::move(resolved)), data(load_dataset(cell)) {
  constexpr std::int64_t samples = 100;
  data.train.keep_first(samples);
  data.test.keep_first(samples);
  if (cell.framework) {
    framework.emplace(device, cell, workload_of(cell.settings), data);
  } else {
    backend.emplace(device, plugin_spec(cell, cell.settings.backend), rest_spec(cell));
    trainer.emplace(executor.emplace(*backend, workload_of(cell.settings, comm), data), cell);
  }
  runner().restart();
}

Values SmallRun::weights() {
  Values all;
  for (std::size_t i = 0; i < runner().network().variables.size(); ++i) {
    std::ranges::copy(runner().value(i), std::back_inserter(all));
  }
  return all;
}

Cell cell_to_check(const CheckRequest& request, Catalog& catalog, const Names& sets) {
  const PluginEntry& entry = catalog.at(request.kind, request.file);
  const bool on_gpu = (entry.kind == "device" ? entry.name : entry.device) == "cuda";
  Json scenario{{"model", {{"name", "resnet18_cifar"}, {"width", 8}}},
                {"input", {3, 32, 32}},
                {"batch", 8},
                {"backend", on_gpu ? "custom" : "reference"},
                {"optimizer", {{"name", "sgd"}, {"lr", 0.1}, {"momentum", 0.9}}}};
  if (entry.partial && request.sets_model()) {
    scenario.erase("input");
  }
  if (choice_member(entry.kind) != nullptr) {
    scenario[entry.kind] = {{"path", entry.file}};
  }
  Names all = sets;
  all.insert(all.end(), request.sets.begin(), request.sets.end());
  Cell made = expand(read_scenario(parse_yaml_argument(to_line(scenario), "check"), all,
                                   request.gpu ? "" : "none"),
                     catalog)
                  .cells.at(0);
  if (entry.kind == "device") {
    made.plugins["device"] = entry.file;
  }
  return made;
}

PluginUnderTest::PluginUnderTest(CheckRequest request)
    : request_(std::move(request)),
      catalog_(Catalog::discover({request_.plugin_dirs.begin(), request_.plugin_dirs.end()})),
      entry_(catalog_.at(request_.kind, request_.file)) {
  if (const std::string why_unavailable = cell().why_unavailable; !why_unavailable.empty()) {
    throw Unsupported(why_unavailable);
  }
  if (entry_.kind == "collective") {
    comm_.emplace(entry_.file);
  }
}

const OpenDevice& PluginUnderTest::device() {
  if (!device_) {
    const Cell usual = cell();
    device_.emplace(usual.plugins.at("device"), usual.device_index(request_.gpu_index));
  }
  return *device_;
}

Oracle& PluginUnderTest::oracle() {
  if (!oracle_) {
    const PluginEntry* cpu = catalog_.find("device", "cpu");
    const PluginEntry* backend = catalog_.find("backend", "reference");
    if (cpu == nullptr || backend == nullptr) {
      throw Error("checking needs the cpu and reference plugins");
    }
    oracle_.emplace(cpu_.emplace(cpu->file, 0), backend->file);
  }
  return *oracle_;
}

Names every_layer(int channels) {
  const Json model{{"path", shipped_file("conformance/every_layer.yaml").string()},
                   {"channels", channels}};
  return {"model=" + to_line(model), fmt::format("input=[{}, 13, 11]", channels)};
}

Names sequences(const std::string& loss) {
  return {"model=" + to_line({{"path", shipped_file("conformance/sequences.yaml").string()}}),
          "input=[11]", "loss=" + loss};
}

} // namespace bh::host
