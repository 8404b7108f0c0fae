#include "step/framework_input.hpp"

#include "step/augmentation.hpp"
#include "step/input_stream.hpp"

namespace bh::host {

FrameworkInput::FrameworkInput(const std::filesystem::path& file, void* self,
                               const OpenDevice& device, const Workload& workload,
                               const Dataset& data)
    : table_(optional_table<bh_framework_input_table>(file)), self_(self) {
  const bh_augmentation augmentation = augmentations_of(workload, Mode::step)[0];
  const std::vector<bh_augmentation> views = augmentations_of(workload, Mode::evaluation);
  if (table_ == nullptr) {
    if (!is_plain(augmentation) || views.size() > 1) {
      throw Unsupported("the framework lacks the table " BH_FRAMEWORK_INPUT_TABLE
                        ", so it has no reflected border, alternating flip or test view");
    }
    return;
  }
  const std::filesystem::path mapped = data.samples().file();
  const bh_framework_input input{sizeof input,
                                 is_streamed(data, workload, device) ? 1U : 0U,
                                 &augmentation,
                                 views.data(),
                                 views.size(),
                                 mapped.empty() ? nullptr : mapped.c_str(),
                                 data.samples().file_start()};
  call(table_->prepare, self, &input);
}

InputWait FrameworkInput::waited() const {
  InputWait wait;
  if (table_ != nullptr) {
    table_->waited(self_, &wait.ms, &wait.batches);
  }
  return wait;
}

} // namespace bh::host
