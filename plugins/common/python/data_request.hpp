// How a framework's Python gets the data set, and learns how to draw from it.
#pragma once

#include "common/python/python.hpp"

#include <bench_host/descriptors.hpp>

#include <filesystem>

namespace bh::python {

/// A copy of a bh_framework_input.
class DataRequest {
public:
  DataRequest() = default;

  explicit DataRequest(const bh_framework_input& input)
      : augmentation_(read_descriptor(input.augmentation)),
        views_(read_descriptors(input.test_views, input.test_view_count)),
        file_(input.file != nullptr ? input.file : ""),
        file_start_(static_cast<const std::byte*>(input.file_start)), streams_(input.streams != 0) {
  }

  const bh_augmentation& augmentation() const { return augmentation_; }
  bool streams() const { return streams_; }

  /// Adds to a "load" request. Python maps the `arrays` that lie in the file, so they are emptied.
  void add_to(Json& request, std::vector<Bytes>& arrays) const {
    if (Json& images = request["images"]; !images.is_null()) {
      images["augment"] = images["augment"] == true || augmentation_.flags != 0;
      images["reflect"] = (augmentation_.flags & BH_AUGMENT_REFLECT) != 0;
      for (const bh_augmentation& view : views_) {
        images["views"].push_back(
            {view.weight, view.shift_y, view.shift_x, (view.flags & BH_AUGMENT_MIRROR) != 0});
      }
    }
    if (streams_) {
      request["streams"] = true;
    }
    const Bytes mapping(file_start_, file_.empty() ? 0 : std::filesystem::file_size(file_));
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      if (arrays[i].data() >= mapping.data() && arrays[i].data() < std::to_address(mapping.end())) {
        request["mapped"].push_back({i, file_, arrays[i].data() - file_start_, arrays[i].size()});
        arrays[i] = {};
      }
    }
  }

private:
  bh_augmentation augmentation_{};
  std::vector<bh_augmentation> views_;
  std::string file_;
  const std::byte* file_start_ = nullptr;
  bool streams_ = false;
};

} // namespace bh::python
