// An array as NumPy or an IDX file stores it.
#pragma once

#include "base/value.hpp"
#include "data/shared_bytes.hpp"

#include <functional>

namespace bh::host {

struct ElementType {
  char kind = 'u'; ///< As NumPy names them: f, i, u or b.
  std::int64_t bytes = 1;
  bool big_endian = false;
};

struct StoredArray {
  Location where;
  std::vector<std::int64_t> dims; ///< The first counts the records.
  ElementType type;
  bool column_major = false;
  SharedBytes bytes = {};

  std::int64_t count() const { return dims.empty() ? 1 : dims[0]; }
  std::int64_t record_elements() const;
  /// Throws InputError if it has no elements, or more than any disk would hold.
  std::int64_t checked_bytes() const;

  /// Calls visit(first, values) for a few records at a time, whose values are in row-major order.
  void
  for_each_piece(const std::function<void(std::int64_t, std::span<const double>)>& visit) const;
};

/// Each throws InputError for a file that is damaged, or holds no real numbers or booleans.
StoredArray parse_npy(const SharedBytes& file, const Location& where);
/// `member` is without its ".npy".
StoredArray read_npz_member(const std::filesystem::path& file, const std::string& member);
Names npz_members(const std::filesystem::path& file);
/// Gzipped or not.
StoredArray read_idx_file(const std::filesystem::path& file);

} // namespace bh::host
