#pragma once

#include "graph/network.hpp"
#include "loader/open_backend.hpp"
#include "step/tensor_io.hpp"

namespace bh::host {

/// What is kept for a variable.
enum class Storage : std::uint8_t {
  value, ///< The master, where there is one.
  copy,  ///< What the graph reads.
  gradient
};

/// Parameters, their gradients and running statistics, at fixed addresses that all of a cell's
/// plans share. A variable is known by its index in Network::variables.
class ModelState {
public:
  ModelState(const OpenBackend& backend, const Network& network);
  ModelState(const ModelState&) = delete;
  ModelState& operator=(const ModelState&) = delete;

  const bh_trainables& trainables() const { return trainables_; }
  /// Of a variable that has a gradient.
  bh_parameter parameter(std::size_t variable) const;

  /// Sets the entries of `buffers` that hold `network`'s variables and gradients.
  void bind(const Network& network, std::vector<void*>& buffers) const;

  void load(const ValueSource& source) const;
  void clear_gradients() const;
  /// For bh_run's weights_version. Whoever writes a variable, other than in a step, notes that.
  std::uint64_t version() const { return version_; }
  void note_change() const { ++version_; }

  TensorRef place(std::size_t variable, Storage storage) const;
  Values value(std::size_t variable) const { return download(place(variable, Storage::value)); }
  Values copy(std::size_t variable) const { return download(place(variable, Storage::copy)); }
  Values gradient(std::size_t variable) const {
    return download(place(variable, Storage::gradient));
  }
  /// One for each type. Together they hold every value and copy.
  std::vector<bh_span> value_arenas() const;

private:
  struct Arena {
    bh_span span{};
    Buffer memory;
  };

  struct Slot {
    Tensor tensor;
    const Arena* arena = nullptr; ///< Null if there is no such slot.
    std::uint64_t offset = 0;     ///< In elements.

    bh_span span() const;
  };

  struct Entry {
    Slot value;
    Slot master;
    Slot gradient;
    bool master_starts_rounded = false;
  };

  static Slot reserve(std::map<bh_dtype, Arena>& arenas, const Tensor& tensor);
  /// `count` rows, which are the first dimension, from the one at `first`.
  void write_rows(const Slot& slot, std::int64_t first, std::int64_t count,
                  const Values& values) const;

  const Device& device_;
  std::map<bh_dtype, Arena> value_arenas_;
  std::map<bh_dtype, Arena> gradient_arenas_;
  std::vector<Entry> entries_;
  std::vector<bh_parameter> parameters_;
  std::vector<bh_span> gradient_spans_;
  bh_trainables trainables_{};
  mutable std::uint64_t version_ = 1;
};

} // namespace bh::host
