#include "check/cases.hpp"

#include <bench_host/descriptors.hpp>

#include <set>

namespace bh::host {
namespace {

void demand_functions(const char* table, const std::map<std::string, bool>& given) {
  for (const auto& [name, is_set] : given) {
    require_that(is_set, std::string(table) + " lacks " + name);
  }
}

#define BH_SET(function) {#function, table.function != nullptr}

void check_table(const PluginEntry& entry) {
  if (entry.framework) {
    const auto& table = load_table<bh_framework_table>(entry.file);
    demand_functions(BH_FRAMEWORK_TABLE,
                     {BH_SET(probe), BH_SET(create), BH_SET(load), BH_SET(write), BH_SET(read),
                      BH_SET(restart), BH_SET(run), BH_SET(memory_use)});
  } else if (entry.kind == "backend") {
    const auto& table = load_table<bh_backend_table>(entry.file);
    demand_functions(BH_BACKEND_TABLE,
                     {BH_SET(create), BH_SET(compile), BH_SET(describe_plan), BH_SET(run)});
  } else if (entry.kind == "optimizer") {
    const auto& table = load_table<bh_optimizer_table>(entry.file);
    demand_functions(BH_OPTIMIZER_TABLE, {BH_SET(restart), BH_SET(step), BH_SET(rule)});
    require_that(entry.default_options().contains("lr"),
                 "an optimizer must declare the option \"lr\"");
  } else if (entry.kind == "grad_reset") {
    const std::int64_t mode = load_table<bh_grad_reset_table>(entry.file).write_mode;
    require_that(mode == BH_OVERWRITE || mode == BH_ADD,
                 "its write mode is neither BH_OVERWRITE nor BH_ADD");
  } else if (entry.kind == "collective") {
    const auto& table = load_table<bh_collective_table>(entry.file);
    demand_functions(BH_COLLECTIVE_TABLE,
                     {BH_SET(join), BH_SET(leave), BH_SET(broadcast), BH_SET(combine),
                      BH_SET(create), BH_SET(average), BH_SET(finish)});
  } else if (entry.kind == "device") {
    const auto& table = load_table<bh_device_table>(entry.file);
    const std::set<bool> capture{table.begin_capture != nullptr, table.end_capture != nullptr,
                                 table.launch_replay != nullptr, table.destroy_replay != nullptr};
    require_that(capture.size() == 1,
                 "it has some of the functions for graph capture, but not all");
    const auto* feed = optional_table<bh_feed_table>(entry.file);
    require_that(feed == nullptr || feed->load_column != nullptr,
                 BH_FEED_TABLE " lacks load_column");
  }
}

#undef BH_SET

void check_option(const OptionSpec& spec) {
  require_that(!spec.name.empty() && spec.name.find('.') == std::string::npos &&
                   spec.name != "name" && spec.name != "label" && spec.name != "path",
               "an option cannot be called \"" + spec.name + "\"");
  require_that(spec.type >= BH_OPTION_BOOL && spec.type <= BH_OPTION_FILE,
               "the option " + spec.name + " has no known type");
}

} // namespace

void check_interface(const PluginEntry& entry) {
  const bh_plugin plugin = load_plugin(entry.file);
  require_that(!entry.name.empty() && std::ranges::all_of(entry.name,
                                                          [](unsigned char c) {
                                                            return std::isalnum(c) != 0 ||
                                                                   c == '_' || c == '-';
                                                          }),
               "its name may hold only letters, digits, _ and -");
  for (const char* unknown : {"", "backend", "backend/99", "backend/1x"}) {
    require_that(plugin.get_table(unknown) == nullptr,
                 std::string("it gives a table for the name \"") + unknown + "\"");
  }
  std::ranges::for_each(entry.options, check_option);
  require_that(entry.default_options().size() == entry.options.size(),
               "it declares an option twice");
  check_table(entry);
}

} // namespace bh::host
