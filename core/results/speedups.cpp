#include "results/json.hpp"
#include "results/results.hpp"

namespace bh::host {
namespace {

/// A cell that is wrong, or that did less work than the others, earns no speed-up.
bool is_comparable(const Json& cell) { return cell["status"] == "ok" && cell["warnings"].empty(); }

std::string group_of(const Json& cell) {
  const Json& settings = cell["settings"];
  return Json::array({settings["model"], settings["input"], settings["classes"], settings["batch"],
                      settings["task"], settings["loss"], settings["input_grad"]})
      .dump();
}

std::string apart_from_precision(const Json& cell) {
  Json settings = cell["settings"];
  for (const char* key : {"amp", "precision", "loss_scale"}) {
    settings.erase(key);
  }
  return settings.dump();
}

double ratio(const Json& cell, const Json& baseline) {
  return cell["images_per_second"].get<double>() / baseline["images_per_second"].get<double>();
}

} // namespace

void compute_speedups(Json& cells, const std::set<std::string>& preferred_baselines) {
  const auto preferred = [&](const Json& cell) {
    return preferred_baselines.contains(cell["id"].get<std::string>());
  };
  std::map<std::string, const Json*> baselines;
  std::map<std::string, const Json*> tf32;
  for (const Json& cell : cells) {
    if (!is_comparable(cell)) {
      continue;
    }
    const Json*& baseline = baselines[group_of(cell)];
    if (baseline == nullptr || (preferred(cell) && !preferred(*baseline))) {
      baseline = &cell;
    }
    if (cell["precision"] == "tf32") {
      tf32.emplace(apart_from_precision(cell), &cell);
    }
  }
  for (Json& cell : cells) {
    if (!is_comparable(cell)) {
      continue;
    }
    const Json& baseline = *baselines[group_of(cell)];
    cell["baseline"] = baseline["id"].get<std::string>();
    cell["speedup"] = ratio(cell, baseline);
    if (const auto found = tf32.find(apart_from_precision(cell));
        found != tf32.end() && cell["amp"] != "O0") {
      cell["speedup_over_tf32"] = ratio(cell, *found->second);
    }
  }
}

} // namespace bh::host
