// Telling a framework how the data is augmented and where it lies, through framework_input/1.
#pragma once

#include "loader/open_device.hpp"
#include "step/input_wait.hpp"
#include "step/workload.hpp"

namespace bh::host {

class FrameworkInput {
public:
  FrameworkInput() = default;
  /// Comes before the framework `self`, of the plugin in `file`, loads its job. Throws Unsupported
  /// if the workload needs the table and the plugin lacks it.
  FrameworkInput(const std::filesystem::path& file, void* self, const OpenDevice& device,
                 const Workload& workload, const Dataset& data);

  /// So far.
  InputWait waited() const;

private:
  const bh_framework_input_table* table_ = nullptr;
  void* self_ = nullptr;
};

} // namespace bh::host
