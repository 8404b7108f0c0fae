// Whether a model can do what a cell's settings ask, and what it decides of them.
#pragma once

#include "graph/model.hpp"
#include "scenario/settings.hpp"

namespace bh::host {

struct ModelFit {
  std::string loss;
  std::optional<std::int64_t> classes;
  Names notes = {};
};

/// `settings` must have their input. `train_count` is a real data set's, or else 0. Throws
/// InputError if the model does not fit the input, the data, the loss or a batch.
ModelFit fit_model(const Model& model, const Settings& settings, std::int64_t train_count);

} // namespace bh::host
