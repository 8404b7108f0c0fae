#include "doubling.hpp"

#include <bench_host/numeric.hpp>

#include <algorithm>
#include <vector>

namespace bh::doubling {
namespace {

class OnCpu {
public:
  OnCpu(const Device&, const Options& options) : late_(options.flag("late")) {}

  static Properties describe() { return {}; }

  void average(const bh_span& bucket, std::span<const bh_stream> /*after*/) {
    waiting_.push_back(bucket);
    if (!late_) {
      finish(nullptr);
    }
  }

  void finish(bh_stream /*stream*/) {
    for (const bh_span& bucket : waiting_) {
      with_type(bucket.dtype, [&]<class T>(T) {
        for (T& value : std::span(static_cast<T*>(bucket.data), bucket.count)) {
          value = convert<T>(2 * convert<double>(value));
        }
      });
    }
    waiting_.clear();
  }

private:
  bool late_;
  std::vector<bh_span> waiting_;
};

} // namespace
} // namespace bh::doubling

const bh_plugin* bh_plugin_entry() { return bh::doubling::describe<bh::doubling::OnCpu>("cpu"); }
