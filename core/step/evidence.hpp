// A few elements of what each step reads and computes, logged on the device as the step ends.
#pragma once

#include "loader/open_checker.hpp"
#include "step/executor.hpp"

namespace bh::host {

class Evidence {
public:
  /// One step's elements.
  using Row = std::vector<float>;

  /// The elements of a row that come from one tensor; those of all the weights count as one.
  struct Column {
    enum class Of : std::uint8_t { input, skips, weights, loss, output, gradient };

    Of of;
    std::int32_t tensor;
    std::size_t first;
    std::size_t count;

    std::span<const float> in(const Row& row) const { return std::span(row).subspan(first, count); }
    bool is_result() const { return of >= Of::loss; }
    /// Bit for bit.
    bool is_same(const Row& a, const Row& b) const;
  };

  /// `checker` is a plugin for the executor's device.
  Evidence(Executor& executor, const std::filesystem::path& checker);
  /// For one pass of an op: it has only columns of outputs, and the cursor counts steps.
  Evidence(const OpenDevice& device, const std::filesystem::path& checker,
           const std::map<std::int32_t, bh_view>& results, const bh_step_state* state);

  const OpenChecker& checker() const { return checker_; }
  /// The weights' comes last.
  const std::vector<Column>& columns() const { return columns_; }
  const Column& input() const { return columns_[0]; }
  /// The count of steps skipped before.
  const Column& skips() const { return columns_[1]; }
  /// Which element of its tensor, with channels innermost, lies at that place in a row.
  std::int64_t index_of(std::size_t place) const { return indices_[place]; }
  /// A step's number is its first sample's, over this.
  std::uint64_t samples_per_step() const { return raw_.samples_per_row; }
  /// How many of the latest steps the log holds.
  std::uint64_t capacity() const { return raw_.rows; }

  /// Comes after a step's batches and before its update.
  void enqueue() const { checker_.record(raw_); }
  /// Both wait for the device.
  std::vector<Row> read(std::uint64_t first_step, std::uint64_t count) const;
  Row read(std::uint64_t step) const { return read(step, 1)[0]; }

private:
  void pick(const bh_view& view, std::size_t count, std::vector<bh_element>& elements);
  void start_log(const std::vector<bh_element>& elements, std::int64_t samples_per_step,
                 const bh_step_state* state);

  const Device& device_;
  OpenChecker checker_;
  std::vector<Column> columns_;
  std::vector<std::int64_t> indices_;
  Buffer elements_;
  Buffer log_;
  bh_evidence raw_{};
};

} // namespace bh::host
