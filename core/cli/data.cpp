#include "cli/commands.hpp"
#include "data/fetch.hpp"

#include <bench_host/folders.hpp>

#include <fmt/format.h>

namespace bh::host {

int data_command(const Arguments& arguments) {
  arguments.word(1).as_choice({"fetch"});
  const Names names = to_vector(known_sets(), &KnownSet::name);
  KnownSet set = *known_set(arguments.word(2).as_choice(names));
  if (arguments.has("mirror")) {
    set.site = arguments.text_of("mirror").substr(
        0, arguments.text_of("mirror").find_last_not_of('/') + 1);
  }
  const std::filesystem::path root = !arguments.text_of("out").empty() ? arguments.text_of("out")
                                     : cache_folder("data").empty()    ? "data"
                                                                    : cache_folder("data").string();
  fmt::print("{}\n", fetch(set, root, arguments.has("force")).string());
  return 0;
}

} // namespace bh::host
