#pragma once

#include "base/json_fields.hpp"

#include <optional>

namespace bh::host {

/// What a scenario may say of a data set. docs/data.md describes each. Empty or 0 is the default.
struct SetOptions {
  std::vector<double> mean = {};
  std::vector<double> deviation = {};
  double test_share = 0;
  std::int64_t split_seed = 0;
  std::int64_t resize = 0;
  std::string interpolation = {};
  std::string channels = {};
  std::string type = {};
  std::string dtype = {};
  std::optional<double> resident_mib = {};
  BH_FIELDS(omit_empty(mean), omit_empty(deviation), omit_empty(test_share), omit_empty(split_seed),
            omit_empty(resize), omit_empty(interpolation), omit_empty(channels), omit_empty(type),
            omit_empty(dtype), resident_mib)

  double share_for_testing() const { return test_share > 0 ? test_share : 0.1; }
};

} // namespace bh::host
