#pragma once

#include "loader/library.hpp"

namespace bh::host {

/// The ranks that run one cell together, with collective operations on host memory.
/// bh_collective_table describes the calls. A process can join only one, and only once.
class Communicator {
public:
  /// The communicator of a cell without a collective.
  static const Communicator& alone();

  explicit Communicator(const std::filesystem::path& collective);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  std::int32_t rank() const { return team_.rank; }
  std::int32_t size() const { return team_.ranks; }
  std::int32_t local_rank() const { return team_.local_rank; }
  std::int32_t local_size() const { return team_.local_ranks; }

  /// Returns rank 0's `text` on every rank.
  std::string broadcast(std::string text) const;
  void combine(std::int32_t how, std::span<double> values) const;
  void average(std::span<double> values) const;
  /// The maximum over the ranks. Whatever decides a step count must use it, so that ranks agree.
  double largest(double value) const;
  /// Whether it holds on any rank, or on all of them.
  bool any(bool holds) const { return largest(holds ? 1 : 0) > 0; }
  bool all(bool holds) const { return !any(!holds); }
  void wait_for_all() const { largest(0); }

private:
  Communicator() = default;

  const bh_collective_table* table_ = nullptr;
  bh_team team_{sizeof(bh_team), 0, 1, 0, 1};
};

} // namespace bh::host
