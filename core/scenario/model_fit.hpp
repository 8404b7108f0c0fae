// Whether a model can do what a cell's settings ask, and what it decides of them.
#pragma once

#include "graph/model.hpp"
#include "scenario/settings.hpp"

#include <functional>

namespace bh::host {

struct SetFacts;

struct ModelFit {
  std::string loss;
  std::optional<std::int64_t> classes;
  Names notes = {};
};

/// `settings` must have their input. `data` is null for synthetic data. Throws
/// InputError if the model does not fit the input, the data, the loss or a batch.
ModelFit fit_model(const Model& model, const Settings& settings, const SetFacts* data);

/// What is left of an epoch's `samples` after its full batches. One sample that the network cannot
/// take alone, as batch norm cannot at a size of 1x1, joins the batch before it.
std::int64_t last_batch_size(std::int64_t samples, std::int64_t batch,
                             const std::function<Network(std::int64_t)>& build);

} // namespace bh::host
