// The settings' full names, for a user who has typed a part of one.
#pragma once

#include "base/value.hpp"

namespace bh::host {

/// "optimizer.lr" for "lr" or "learning_rate", "model.depth" for "depth", and "batch" for
/// "batch_size". Empty if `word` is like none.
Names settings_meant_by(std::string word, const std::vector<std::filesystem::path>& plugin_dirs);

/// The options of the setting `owner`, as dotted keys.
Names dotted_settings(const std::string& owner,
                      const std::vector<std::filesystem::path>& plugin_dirs);

} // namespace bh::host
