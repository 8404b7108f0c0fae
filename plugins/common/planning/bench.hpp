#pragma once

#include "common/planning/engine.hpp"

#include <bench_host/device.hpp>

namespace bh::planning {

/// Times engines on random operands, since zeros draw less power and so run faster than real data.
class Bench {
public:
  Bench(const Device& device, const Problem& problem);

  /// Milliseconds per launch. Gives up early on an engine that is far behind `best`.
  float time(const Engine& engine, float best);

private:
  void* make(std::int64_t count, bh_dtype dtype);
  void make_tail(const Problem& problem);
  float measure(const std::function<void()>& work);
  cuda::Replay capture(const std::function<void()>& launch, int launches) const;

  const Device& device_;
  Lane lane_;
  std::vector<Buffer> buffers_;
  Buffer workspace_;
  std::uint64_t workspace_bytes_ = 0;
  Operands operands_;
  cuda::Event begin_ = cuda::make_event();
  cuda::Event end_ = cuda::make_event();
};

} // namespace bh::planning
