// The setting `weights`, and what `save_weights` needs of a model.
#pragma once

#include "graph/checkpoint_file.hpp"
#include "graph/model.hpp"
#include "scenario/settings.hpp"

namespace bh::host {

/// A file, or "none".
Choice read_weights_choice(const Value& value);

/// Where nothing has set `classes`, the file's head does. After locate_model.
void take_classes_from_weights(Settings& settings);

// The settings of the others must be resolved.

/// Throws InputError if the file does not fit the model, or if weights are to be saved and cannot
/// be. Returns what the user should know.
Names check_weights(const Model& model, const Settings& settings);

/// The file's values, which live as long as the process. Empty without `weights`.
const LoadedWeights& loaded_weights(const Model& model, const Settings& settings);

/// load_model, with the values that the cell starts from.
Model load_model_and_weights(const Settings& settings);

/// The whole model, with all its outputs.
Network network_of_state(const Model& model, const Settings& settings);
StateDict state_dict_of(const Model& model, const Network& network, const Settings& settings);

} // namespace bh::host
