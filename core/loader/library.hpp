// Loading a plugin into this process.
#pragma once

#include <bench_host/plugin.hpp>

#include <filesystem>
#include <memory>
#include <vector>

namespace bh::host {

/// The library is never unloaded: CUDA libraries crash at exit if they are.
bh_plugin load_plugin(const std::filesystem::path& file);

/// Null if the plugin lacks it.
template <class Table> const Table* optional_table(const std::filesystem::path& file) {
  return static_cast<const Table*>(load_plugin(file).get_table(table_name(Table{})));
}

template <class Table> const Table& load_table(const std::filesystem::path& file) {
  const auto* table = optional_table<Table>(file);
  if (table == nullptr) {
    throw Error(file.string() + " has no " + table_name(Table{}) + " table");
  }
  return *table;
}

/// A plugin's file, and a value for each option that it declares.
struct PluginSpec {
  std::filesystem::path file;
  Properties options = {};
  std::string name = {};
};

/// Options as the C interface takes them. It borrows from `options`.
class RawOptions {
public:
  explicit RawOptions(const Properties& options);
  RawOptions(const RawOptions&) = delete;
  RawOptions& operator=(const RawOptions&) = delete;

  const bh_options* get() const { return &raw_; }

private:
  std::vector<const char*> names_;
  std::vector<const char*> values_;
  bh_options raw_{};
};

/// Owns an object that a plugin made.
using Instance = std::unique_ptr<void, void (*)(void*)>;

/// Calls a table's `create`, whose last parameters are the result and the error.
template <class Create, class... Args>
Instance instantiate(Create create, void (*destroy)(void*), Args... args) {
  void* self = nullptr;
  call(create, args..., &self);
  return {self, destroy != nullptr ? destroy : +[](void*) {}};
}

} // namespace bh::host
