#include "step/gradient_reducer.hpp"

#include "base/ranges.hpp"

#include <algorithm>
#include <utility>

namespace bh::host {
namespace {

std::uint64_t bytes_of(const bh_span& span) { return span.count * bh_dtype_bytes(span.dtype); }

/// Two spans of one arena, and the padding between them.
bh_span spanning(const bh_span& first, const bh_span& last) {
  const std::uint64_t gap = static_cast<char*>(last.data) - static_cast<char*>(first.data);
  return {first.data, gap / bh_dtype_bytes(first.dtype) + last.count, first.dtype};
}

} // namespace

GradientReducer::GradientReducer(const ReducerSetup& setup, const Device& device,
                                 const bh_trainables& trainables)
    : table_(load_table<bh_collective_table>(setup.collective.file)), device_(device),
      self_(instantiate(table_.create, table_.destroy, &device.raw(),
                        RawOptions(setup.collective.options).get())) {
  make_buckets(trainables, setup.bucket_bytes);
  finish(); // So that nothing is set up lazily inside a capture.
  device.synchronize();
}

void GradientReducer::make_buckets(const bh_trainables& trainables, std::uint64_t bucket_bytes) {
  std::map<std::int64_t, std::size_t> filling; // By type.
  for (std::size_t i = trainables.parameter_count; i-- > 0;) {
    const bh_span& gradient = trainables.parameters[i].gradient;
    const auto found = filling.find(gradient.dtype);
    if (found == filling.end() || bytes_of(buckets_[found->second].span) >= bucket_bytes) {
      filling[gradient.dtype] = buckets_.size();
      buckets_.push_back({gradient, i});
    } else {
      Bucket& bucket = buckets_[found->second];
      bucket = {spanning(gradient, bucket.span), i, bucket.parameter_count + 1};
    }
  }
  std::ranges::sort(buckets_, std::greater(), &Bucket::first_parameter);
  for (std::size_t i = 0; i < buckets_.size(); ++i) {
    starts_[buckets_[i].span.data] = i;
  }
}

std::uint64_t GradientReducer::bytes() const {
  return sum_of(buckets_, [](const Bucket& bucket) { return bytes_of(bucket.span); });
}

void GradientReducer::listen_to(bh_run& run) {
  buffers_ = run.buffers;
  run.user = this;
  run.gradient_ready = [](void* user, std::int32_t tensor, bh_stream stream) {
    GradientReducer& self = *static_cast<GradientReducer*>(user);
    try {
      if (!self.fault_) {
        self.note_ready(tensor, stream);
      }
    } catch (...) {
      self.fault_ = std::current_exception();
    }
  };
}

void GradientReducer::note_ready(std::int32_t tensor, bh_stream stream) {
  const auto beyond = starts_.upper_bound(buffers_[tensor]);
  if (beyond == starts_.begin()) {
    throw Error("the backend announced a tensor that is no gradient");
  }
  Bucket& bucket = buckets_[std::prev(beyond)->second];
  bucket.ready.insert(tensor);
  bucket.streams.insert(stream);
  while (started_ < buckets_.size() &&
         buckets_[started_].ready.size() == buckets_[started_].parameter_count) {
    start_next();
  }
}

void GradientReducer::start_next() {
  Bucket& bucket = buckets_[started_++];
  const std::vector after(bucket.streams.begin(), bucket.streams.end());
  bucket.ready.clear();
  bucket.streams.clear();
  call(table_.average, self_.get(), &bucket.span, after.data(), after.size());
}

void GradientReducer::finish() {
  if (fault_) {
    std::rethrow_exception(std::exchange(fault_, nullptr));
  }
  while (started_ < buckets_.size()) {
    buckets_[started_].streams = {device_.stream()}; // The plan has joined its others to it.
    start_next();
  }
  started_ = 0;
  call(table_.finish, self_.get(), device_.stream());
}

} // namespace bh::host
