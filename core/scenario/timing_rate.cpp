#include "scenario/timing_rate.hpp"

#include "graph/model_file.hpp"

#include <fmt/format.h>

namespace bh::host {

Names lower_timing_rate(const ImportedModel& model, Settings& settings) {
  constexpr double safe_rate = 1e-8;
  bool convolves = false;
  bool normalises = false;
  for (const Value& layer : section(model.file, "layers").items) {
    const std::string& kind = layer.items.empty() ? layer.text : layer.items[0].key;
    convolves |= kind == "conv";
    normalises |= kind.ends_with("_norm");
  }
  std::vector<Value>& options = settings.optimizer.options;
  const auto rate = std::ranges::find(options, "lr", &Value::key);
  if (settings.task != "train" || settings.epochs > 0 || !convolves || normalises ||
      rate == options.end() || std::strtod(rate->text.c_str(), nullptr) <= safe_rate) {
    return {};
  }
  rate->text = fmt::format("{}", safe_rate);
  return {fmt::format("without normalisation its weights could diverge, so it is timed at a "
                      "learning rate of {}. A step takes as long as at any other.",
                      safe_rate)};
}

} // namespace bh::host
