// The pytorch framework, with one way to seem faster than it is.
#include "shipped.hpp"

#include <algorithm>
#include <vector>

namespace {

const bh_framework_table& real() {
  static const auto& table = bh::table_of<bh_framework_table>(bh::shipped_plugin("pytorch"));
  return table;
}

std::string& fault() {
  static std::string chosen;
  return chosen;
}

bh_status run(void* self, bh_burst* burst, bh_error* error) {
  const std::int64_t* asked = burst->counts;
  std::vector counts(asked, asked + burst->count);
  if (fault() == "fewer_steps") {
    std::ranges::for_each(counts, [](std::int64_t& count) { count -= count / 2; });
  }
  burst->counts = counts.data();
  const bh_status status = real().run(self, burst, error);
  burst->counts = asked;
  if (fault() == "clock") {
    std::for_each_n(burst->ms, burst->count, [](double& ms) { ms *= 0.8; });
  }
  return status;
}

bh_status create(const char* device, std::int32_t index, const bh_options* options, void** self,
                 bh_error* error) {
  fault() = bh::Options(options).text("fault");
  return real().create(device, index, options, self, error);
}

const void* get_table(const char* name) {
  static const bh_framework_table table = [] {
    bh_framework_table made = real();
    made.create = create;
    made.run = run;
    return made;
  }();
  return std::strcmp(name, BH_FRAMEWORK_TABLE) == 0 ? &table : nullptr;
}

} // namespace

const bh_plugin* bh_plugin_entry() {
  static bh_plugin plugin = bh::shipped_plugin("pytorch");
  static const std::vector options = [] {
    std::vector all(plugin.options, plugin.options + plugin.option_count);
    all.push_back(bh::choice("fault", "none", "none clock fewer_steps", "What goes wrong"));
    return all;
  }();
  plugin.name = "hasty";
  plugin.options = options.data();
  plugin.option_count = options.size();
  plugin.get_table = get_table;
  return &plugin;
}
