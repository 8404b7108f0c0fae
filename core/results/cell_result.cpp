#include "results/cell_result.hpp"

namespace bh::host {

void CellResult::validate(const JsonReader& in) const {
  if (ok()) {
    in.require_keys({"step_ms", "images_per_second"});
  }
  const JsonReader stored = in.at("settings");
  for (const JsonReader& setting : stored.members()) {
    const Value& value = entry_of(settings, setting.key());
    const bool counts = value.key == "accumulate_steps" || value.key == "ranks";
    if (setting.is_null() || (counts && json_number(value).value_or(0) <= 0)) {
      setting.fail(counts ? "should be a positive number" : "should have a value");
    }
    if (value.is_map() && value.find("label") != nullptr) {
      read_json<std::string>(setting.at("label"));
    }
  }
}

} // namespace bh::host
