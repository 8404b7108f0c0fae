// The settings data, augment and test_views. docs/data.md describes them.
#pragma once

#include "data/set_options.hpp"

namespace bh::host {

struct DataChoice {
  std::string name = "synthetic"; ///< Empty until resolving, if only a path was given.
  std::filesystem::path path;
  bool fallback = false;
  std::string label;
  SetOptions options;

  /// And not synthetic data or a known set.
  bool is_users_own() const;
};

struct Augment {
  enum class Flip : std::uint8_t { none, random, alternate };

  std::int32_t padding = 0;
  bool reflects = false;
  Flip flip = Flip::none;

  /// What `augment: true` means.
  static Augment usual() { return {4, false, Flip::random}; }
  explicit operator bool() const { return padding > 0 || flip != Flip::none; }
  bool operator==(const Augment&) const = default;
};

DataChoice read_data(const Value& value);
Augment read_augment(const Value& value);
std::int64_t read_test_views(const Value& value);

/// As results store them, which those functions take back.
Value stored_data(const DataChoice& data);
Value stored_augment(const std::optional<Augment>& augment);

} // namespace bh::host
