// The initialiser `whitening`: filters that decorrelate the patches of the training images.
#pragma once

#include "step/step_runner.hpp"

namespace bh::host {

/// Channels-last. Each is an eigenvector of the second moments of all the patches in the first
/// 5,000 normalised training images, over the root of its eigenvalue plus 0.0005. Their negatives
/// follow, as far as `filter` has room.
Values whitening_filters(const Dataset& data, const Shape& filter);

/// Sets the variables that start from the data. Returns the seconds that this took, which belong
/// to training.
double initialise_from_data(StepRunner& runner, const Dataset& data);

} // namespace bh::host
