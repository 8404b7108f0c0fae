#pragma once

#include "loader/library.hpp"

#include <bench_host/device.hpp>

#include <set>

namespace bh::host {

struct ReducerSetup {
  PluginSpec collective;
  std::uint64_t bucket_bytes = 0;
};

/// Averages the gradients over the ranks, in buckets that start while backward goes on. A bucket is
/// a contiguous range of an arena. They start in one order on every rank, that of the last layers
/// first, whatever order a backend writes them in.
class GradientReducer {
public:
  /// The process must have joined the collective's communicator.
  GradientReducer(const ReducerSetup& setup, const Device& device, const bh_trainables& trainables);

  Properties describe() const { return collect_properties(table_.describe, self_.get()); }
  std::size_t bucket_count() const { return buckets_.size(); }
  std::uint64_t bytes() const;

  /// Sets the callback through which `run` reports each finished gradient.
  void listen_to(bh_run& run);
  /// Starts the buckets that are left, and makes the device's stream wait for all.
  void finish();

private:
  struct Bucket {
    bh_span span;
    std::size_t first_parameter;
    std::size_t parameter_count = 1;
    std::set<std::int32_t> ready = {}; ///< Tensors.
    std::set<bh_stream> streams = {};  ///< On which they were written.
  };

  void make_buckets(const bh_trainables& trainables, std::uint64_t bucket_bytes);
  void note_ready(std::int32_t tensor, bh_stream stream);
  void start_next();

  const bh_collective_table& table_;
  const Device& device_;
  Instance self_;
  std::vector<Bucket> buckets_;
  std::map<const void*, std::size_t> starts_; // The buckets' addresses and places.
  std::size_t started_ = 0;
  void* const* buffers_ = nullptr; // Of the run.
  std::exception_ptr fault_;       // It cannot pass through the backend.
};

} // namespace bh::host
