#include "loader/communicator.hpp"

#include <algorithm>
#include <cmath>

namespace bh::host {

const Communicator& Communicator::alone() {
  static const Communicator single_rank;
  return single_rank;
}

Communicator::Communicator(const std::filesystem::path& collective)
    : table_(&load_table<bh_collective_table>(collective)) {
  call(table_->join, &team_);
  // `combine` averages the oracle's gradients too, so it is checked against known answers here.
  double sum = rank() + 1;
  combine(BH_SUM, {&sum, 1});
  if (2 * sum != size() * (size() + 1.0) || largest(rank()) != size() - 1) {
    throw Error("the collective gives a wrong sum or maximum of the ranks' numbers");
  }
}

Communicator::~Communicator() {
  if (table_ != nullptr && std::uncaught_exceptions() == 0) {
    table_->leave();
  }
}

std::string Communicator::broadcast(std::string text) const {
  if (table_ != nullptr) {
    std::uint64_t length = text.size();
    call(table_->broadcast, &length, sizeof length);
    text.resize(length);
    call(table_->broadcast, text.data(), length);
  }
  return text;
}

void Communicator::combine(std::int32_t how, std::span<double> values) const {
  if (table_ != nullptr) {
    call(table_->combine, how, values.data(), values.size());
  }
}

void Communicator::average(std::span<double> values) const {
  if (size() > 1) {
    combine(BH_SUM, values);
    std::ranges::for_each(values, [&](double& value) { value /= size(); });
  }
}

double Communicator::largest(double value) const {
  value = std::isnan(value) ? HUGE_VAL : value;
  combine(BH_MAX, {&value, 1});
  return value;
}

} // namespace bh::host
