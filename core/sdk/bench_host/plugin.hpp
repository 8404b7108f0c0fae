// What every plugin needs: options, properties and its entry point.
#pragma once

#include <bench_host/error.hpp>

#include <charconv>
#include <cstring>
#include <limits>
#include <map>
#include <span>
#include <string>

namespace bh {

using Properties = std::map<std::string, std::string>;

inline void send_properties(const Properties& properties, const bh_property_sink* sink) {
  for (const auto& [name, value] : properties) {
    sink->put(sink->user, name.c_str(), value.c_str());
  }
}

/// Gathers what a table's `describe` reports.
inline Properties collect_properties(void (*describe)(void*, const bh_property_sink*), void* self) {
  Properties properties;
  const bh_property_sink sink{&properties, [](void* user, const char* name, const char* value) {
                                (*static_cast<Properties*>(user))[name] = value;
                              }};
  if (describe != nullptr) {
    describe(self, &sink);
  }
  return properties;
}

class Options {
public:
  explicit Options(const bh_options* options) {
    for (std::uint32_t i = 0; i < options->count; ++i) {
      values_[options->names[i]] = options->values[i];
    }
  }

  const std::string& text(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) {
      throw Error("the plugin reads the option \"" + name + "\", which it did not declare");
    }
    return found->second;
  }

  const Properties& all() const { return values_; }
  bool flag(const std::string& name) const { return text(name) == "true"; }

  double number(const std::string& name) const {
    const std::string& digits = text(name);
    double value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return value;
  }

private:
  Properties values_;
};

constexpr bh_option_spec option(std::int32_t type, const char* name, const char* fallback,
                                const char* help, double minimum = 0,
                                double maximum = std::numeric_limits<double>::max()) {
  return {sizeof(bh_option_spec), type, name, fallback, help, minimum, maximum, nullptr};
}

/// One of the words in `choices`, which have spaces between them.
constexpr bh_option_spec choice(const char* name, const char* fallback, const char* choices,
                                const char* help) {
  return {sizeof(bh_option_spec), BH_OPTION_TEXT, name, fallback, help, 0, 0, choices};
}

struct PluginInfo {
  const char* name = nullptr;
  const char* version = nullptr;
  const char* description = nullptr;
  const char* device = nullptr;
  std::span<const bh_option_spec> options = {};
};

constexpr const char* table_name(const bh_device_table&) { return BH_DEVICE_TABLE; }
constexpr const char* table_name(const bh_feed_table&) { return BH_FEED_TABLE; }
constexpr const char* table_name(const bh_recipe_table&) { return BH_RECIPE_TABLE; }
constexpr const char* table_name(const bh_augment_table&) { return BH_AUGMENT_TABLE; }
constexpr const char* table_name(const bh_framework_feed_table&) { return BH_FRAMEWORK_FEED_TABLE; }
constexpr const char* table_name(const bh_framework_input_table&) {
  return BH_FRAMEWORK_INPUT_TABLE;
}
constexpr const char* table_name(const bh_backend_table&) { return BH_BACKEND_TABLE; }
constexpr const char* table_name(const bh_optimizer_table&) { return BH_OPTIMIZER_TABLE; }
constexpr const char* table_name(const bh_grad_reset_table&) { return BH_GRAD_RESET_TABLE; }
constexpr const char* table_name(const bh_collective_table&) { return BH_COLLECTIVE_TABLE; }
constexpr const char* table_name(const bh_profiler_table&) { return BH_PROFILER_TABLE; }
constexpr const char* table_name(const bh_monitor_table&) { return BH_MONITOR_TABLE; }
constexpr const char* table_name(const bh_framework_table&) { return BH_FRAMEWORK_TABLE; }
constexpr const char* table_name(const bh_importer_table&) { return BH_IMPORTER_TABLE; }
constexpr const char* table_name(const bh_importer_2_table&) { return BH_IMPORTER_2_TABLE; }
constexpr const char* table_name(const bh_inspect_table&) { return BH_INSPECT_TABLE; }
constexpr const char* table_name(const bh_partial_table&) { return BH_PARTIAL_TABLE; }
constexpr const char* table_name(const bh_checker_table&) { return BH_CHECKER_TABLE; }

namespace detail {

/// Finds the optional table that an adapter supplies along with one of the type `Table`.
template <class Table> struct Companion {
  static const void* find(const Table& /*table*/, const char* /*name*/) { return nullptr; }
};

template <class Table> const void* table_called(const Table& table, const char* name) {
  return std::strcmp(name, table_name(table)) == 0 ? &table : Companion<Table>::find(table, name);
}

template <const auto&... Tables> const void* find_table(const char* name) {
  for (const void* table : {table_called(Tables, name)...}) {
    if (table != nullptr) {
      return table;
    }
  }
  return nullptr;
}

} // namespace detail

/// The descriptor that bh_plugin_entry returns, for a plugin with these tables.
template <const auto&... Tables> const bh_plugin* describe_plugin(const PluginInfo& info) {
  static const bh_plugin plugin{
      sizeof(bh_plugin),   BH_ABI_VERSION,      info.name,
      info.version,        info.description,    info.device,
      info.options.data(), info.options.size(), detail::find_table<Tables...>};
  return &plugin;
}

} // namespace bh
