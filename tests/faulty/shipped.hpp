// For a test plugin that wraps a shipped one.
#pragma once

#include <bench_host/plugin.hpp>

#include <dlfcn.h>

#include <filesystem>

namespace bh {

/// Tests run from programs in the build's bin folder.
inline const bh_plugin& shipped_plugin(const std::string& name) {
  const auto file = std::filesystem::read_symlink("/proc/self/exe").parent_path() /
                    "../lib/bench-host/plugins" / (name + ".so");
  void* library = dlopen(file.c_str(), RTLD_NOW);
  if (library == nullptr) {
    throw Unsupported(dlerror());
  }
  return *reinterpret_cast<decltype(&bh_plugin_entry)>(dlsym(library, "bh_plugin_entry"))();
}

template <class Table> const Table& table_of(const bh_plugin& plugin) {
  return *static_cast<const Table*>(plugin.get_table(table_name(Table{})));
}

/// Which calls go wrong, counted from 1.
struct Schedule {
  explicit Schedule(const Options& options)
      : from(options.number("from")), until(options.number("until")),
        every(static_cast<std::int64_t>(options.number("every"))) {}

  bool strikes() {
    const auto call = static_cast<double>(++calls);
    return call >= from && call <= until && calls % every == 0;
  }

  double from;
  double until;
  std::int64_t every;
  std::int64_t calls = 0;
};

constexpr auto with_schedule(const auto&... own) {
  return std::array{option(BH_OPTION_INT, "from", "1", "The first call that goes wrong"),
                    option(BH_OPTION_INT, "until", "1000000000", "The last"),
                    option(BH_OPTION_INT, "every", "1", "Only each so many do", 1), own...};
}

} // namespace bh
