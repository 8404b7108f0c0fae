// Which elements dropout keeps. Every backend uses this rule, so all see the same masks.
#pragma once

#include <bench_host/graph.hpp>
#include <bench_host/random.hpp>

namespace bh {

class DropoutRule {
public:
  explicit DropoutRule(const Node& node)
      : seed_(static_cast<std::uint64_t>(node.number("seed"))),
        threshold_(static_cast<std::uint64_t>(node.number("p") * 0x1p53)),
        gain_(1 / (1 - node.number("p"))) {}

  /// `sample` counts from the start of training, and `element` within it, channels innermost.
  BH_HOST_DEVICE bool keeps(std::uint64_t sample, std::uint64_t element) const {
    return random_bits(random_bits(seed_, sample), element) >> 11 >= threshold_;
  }

  BH_HOST_DEVICE double gain() const { return gain_; }

private:
  std::uint64_t seed_;
  std::uint64_t threshold_;
  double gain_;
};

} // namespace bh
