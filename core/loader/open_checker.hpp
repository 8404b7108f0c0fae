#pragma once

#include "loader/open_device.hpp"

namespace bh::host {

/// The checker of an oracle's plugin, on an open device. bh_checker_table describes the calls.
class OpenChecker {
public:
  OpenChecker(const OpenDevice& device, const std::filesystem::path& file)
      : table_(load_table<bh_checker_table>(file)),
        self_(instantiate(table_.create, table_.destroy, &device->raw())) {}

  void convert(bh_conversion conversion) const {
    conversion.size = sizeof conversion;
    call(table_.convert, self_.get(), &conversion);
  }

  bh_comparison compare(const bh_view& actual, const bh_view& expected) const {
    bh_comparison result{};
    result.size = sizeof result;
    call(table_.compare, self_.get(), &actual, &expected, &result);
    return result;
  }

  void record(const bh_evidence& evidence) const { call(table_.record, self_.get(), &evidence); }
  void drain() const { call(table_.drain, self_.get()); }

private:
  const bh_checker_table& table_;
  Instance self_;
};

} // namespace bh::host
