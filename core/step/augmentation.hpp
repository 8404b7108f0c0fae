// What a workload's augment and test_views mean for the feed and for the network.
#pragma once

#include "step/workload.hpp"

namespace bh::host {

/// One for each form in which a batch's images are drawn: a step has one, and an evaluation one for
/// each test view. The first view is the image itself.
std::vector<bh_augmentation> augmentations_of(const Workload& workload, Mode mode);

/// Whether it changes nothing, so that a plugin need not know of it.
inline bool is_plain(const bh_augmentation& augmentation) {
  return augmentation.flags == 0 && augmentation.shift_y == 0 && augmentation.shift_x == 0;
}

/// Runs a copy of the layers on each further view, which becomes a further input of images. The
/// output is the weighted sum. `forward` is for evaluation, and has one input and one output.
Network add_test_views(Network forward, const std::vector<bh_augmentation>& views);

} // namespace bh::host
