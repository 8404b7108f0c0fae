#include "results/comparisons.hpp"

#include "base/json.hpp"
#include "base/summary.hpp"
#include "results/warnings.hpp"

namespace bh::host {
namespace {

std::string key_without(Json settings, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    settings.erase(name);
  }
  settings.erase("timeout"); // It changes no result.
  return canonical_text(settings);
}

double ms_per_image(const Json& cell) {
  return cell["step_ms"]["median"].get<double>() / images_per_step(cell);
}

Rounds rounds_per_image(const Json& cell) {
  Rounds rounds = samples_of(cell).rounds();
  const double images = images_per_step(cell);
  std::ranges::for_each(rounds, [&](double& ms) { ms /= images; });
  return rounds;
}

/// The cells that others are held against.
class References {
public:
  explicit References(const Json& cells) {
    for (const Json& cell : cells) {
      if (!is_comparable(cell)) {
        continue;
      }
      const Json*& baseline = baselines_[group_key(cell["settings"])];
      if (baseline == nullptr || (is_preferred(cell) && !is_preferred(*baseline))) {
        baseline = &cell;
      }
      first_backends_.emplace(apart_from_backend(cell), &cell);
      if (cell["precision"] == "tf32") {
        tf32_.emplace(apart_from_precision(cell), &cell);
      }
      first_runs_.emplace(cell["id"], &cell);
      by_run_.emplace(std::pair(cell["id"].get<std::string>(), cell.value("run", "")), &cell);
    }
  }

  const Json& baseline_of(const Json& cell) const {
    return beside(cell, *baselines_.at(group_key(cell["settings"])));
  }

  Json versus(const Json& cell) const {
    Json all = Json::object();
    const auto add = [&](const char* kind, const Json& reference) {
      if (&reference == &cell) {
        return;
      }
      const Comparison found = compare_cells(cell, reference);
      all[kind] = {{"id", reference["id"]}, {"speedup", found.value},   {"low", found.low},
                   {"high", found.high},    {"verdict", found.verdict}, {"paired", found.paired}};
      if (reference.contains("run")) {
        all[kind]["run"] = reference["run"];
      }
    };
    add("baseline", baseline_of(cell));
    add("backend", beside(cell, *first_backends_.at(apart_from_backend(cell))));
    if (const auto found = tf32_.find(apart_from_precision(cell));
        found != tf32_.end() && cell["amp"] != "O0") {
      add("tf32", beside(cell, *found->second));
    }
    add("run", *first_runs_.at(cell["id"]));
    return all;
  }

private:
  static bool is_preferred(const Json& cell) { return cell.value("preferred_baseline", false); }

  /// In joined results, the cell's own run may have that reference too.
  const Json& beside(const Json& cell, const Json& reference) const {
    const auto found = by_run_.find({reference["id"], cell.value("run", "")});
    return found != by_run_.end() ? *found->second : reference;
  }

  std::map<std::string, const Json*> baselines_;
  std::map<std::string, const Json*> first_backends_;
  std::map<std::string, const Json*> tf32_;
  std::map<std::string, const Json*> first_runs_;
  std::map<std::pair<std::string, std::string>, const Json*> by_run_;
};

} // namespace

std::string canonical_text(const Json& value) {
  return nlohmann::json(value).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string group_key(const Json& settings) {
  std::string key;
  for (const char* name : group_settings) {
    key += canonical_text(settings.value(name, Json())) + ' ';
  }
  return key;
}

std::string apart_from_backend(const Json& cell) {
  return key_without(cell["settings"], {"backend"});
}

std::string apart_from_precision(const Json& cell) {
  return key_without(cell["settings"], {"amp", "precision", "loss_scale"});
}

Samples samples_of(const Json& cell) {
  const Json& step = cell["step_ms"];
  Samples samples{step["samples"].get<std::vector<double>>(),
                  step.value("samples_with_skips", std::set<std::size_t>()),
                  step.value("samples_per_round", std::vector<std::size_t>())};
  std::erase_if(samples.skipping, [&](std::size_t i) { return i >= samples.ms.size(); });
  if (samples.per_round.empty()) {
    samples.per_round.assign(samples.ms.size(), 1);
  }
  return samples;
}

double images_per_step(const Json& cell) {
  return cell["batch"].get<double>() * cell["settings"].value("accumulate_steps", 1.0) *
         cell["settings"].value("ranks", 1.0);
}

double cpu_wait_of(const Json& cell) {
  const auto shares = cell.value("cpu_wait", std::vector<double>());
  const bool matters =
      cell.contains("/device/threads"_json_pointer) || has_warning(cell, "launch_bound");
  return matters && !shares.empty() ? median(shares) : 0;
}

bool is_comparable(const Json& cell) {
  return cell["status"] == "ok" && !has_warning(cell, "skips") && !has_warning(cell, "not_finite");
}

Comparison compare_cells(const Json& cell, const Json& reference) {
  const Rounds own = rounds_per_image(cell);
  const Rounds other = rounds_per_image(reference);
  Comparison found;
  if (cell.contains("lineup") && cell["lineup"] == reference.value("lineup", Json())) {
    found = {paired_speedup(own, other), true, ""};
  }
  if (std::isnan(found.value)) {
    found = {
        allow_for_load(unpaired_speedup(own, other), cpu_wait_of(cell), cpu_wait_of(reference)),
        false, ""};
  }
  found = {stated_as(found, ms_per_image(reference) / ms_per_image(cell)), found.paired, ""};
  const auto counts = [](const Json& one) {
    return one["verified"] == true && !one.value("emulated", false);
  };
  found.verdict = counts(cell) && counts(reference) ? verdict_of(found) : "none";
  return found;
}

void add_comparisons(Json& cells) {
  const References references(cells);
  for (Json& cell : cells) {
    for (const char* key : {"baseline", "speedup", "versus"}) {
      cell.erase(key);
    }
    if (is_comparable(cell)) {
      const Json versus = references.versus(cell);
      cell.update({{"baseline", references.baseline_of(cell)["id"]},
                   {"speedup", versus.value("/baseline/speedup"_json_pointer, 1.0)},
                   {"versus", versus}});
    }
  }
}

} // namespace bh::host
