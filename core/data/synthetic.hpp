// Data that is made up for a network, with labels or targets that it can learn. docs/data.md
// describes it.
#pragma once

#include "data/dataset.hpp"
#include "graph/network.hpp"

namespace bh::host {

/// How many training samples make_synthetic gives: CIFAR-10's count, or fewer if they are large.
std::int64_t synthetic_train_count(const Network& network);

/// `network` has its loss, if the task has one. `classes` is 0 where it means nothing.
Dataset make_synthetic(const Network& network, std::int64_t classes);

} // namespace bh::host
