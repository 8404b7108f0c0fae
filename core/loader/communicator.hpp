#pragma once

#include "loader/library.hpp"

namespace bh::host {

/// The processes that run one cell together, and agreement between them on the host's side.
/// bh_collective_table describes the calls. A process can join only one, and only once.
class Communicator {
public:
  /// The communicator of a cell without a collective.
  static const Communicator& alone();

  explicit Communicator(const std::filesystem::path& collective);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  std::int32_t rank() const { return place_.rank; }
  std::int32_t size() const { return place_.ranks; }
  std::int32_t local_rank() const { return place_.local_rank; }
  std::int32_t local_size() const { return place_.local_ranks; }

  /// Rank 0's.
  std::string broadcast(std::string text) const;
  void combine(std::int32_t how, std::span<double> values) const;
  void average(std::span<double> values) const;
  /// Each rank must take the same steps, so whatever decides their number goes through this.
  double largest(double value) const;
  void wait_for_all() const { largest(0); }

private:
  Communicator() = default;

  const bh_collective_table* table_ = nullptr;
  bh_team place_{sizeof(bh_team), 0, 1, 0, 1};
};

} // namespace bh::host
