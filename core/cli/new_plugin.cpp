#include "base/replace_file.hpp"
#include "base/shipped.hpp"
#include "cli/commands.hpp"
#include "loader/catalog.hpp"
#include "report/text.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

namespace bh::host {
namespace {

void require_free_name(const std::string& name, const Catalog& catalog) {
  const auto plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_' || c == '-';
  };
  if (name.empty() || name.size() > 64 || name[0] < 'a' || !std::ranges::all_of(name, plain)) {
    throw InputError(fmt::format(
        "\"{}\" cannot name a plugin: start with a letter, and use a-z, 0-9, _ and -.", name));
  }
  for (const PluginEntry& entry : catalog.entries()) {
    if (entry.name == name) {
      throw InputError(fmt::format("there is a plugin \"{}\" already: {}.", name, entry.file));
    }
  }
}

} // namespace

int new_plugin_command(const Arguments& arguments) {
  namespace fs = std::filesystem;
  arguments.expect(3, "new-plugin backend|optimizer|grad_reset NAME [--device gpu] [--out DIR]",
                   {"out", "device"});
  const std::string kind = arguments.word(1).as_choice({"backend", "optimizer", "grad_reset"});
  const bool gpu = arguments.value_of("device", "cpu").as_choice({"cpu", "gpu", "cuda"}) != "cpu";
  if (gpu && kind != "backend") {
    throw InputError("--device gpu applies only to a backend.");
  }
  const std::string& name = arguments.words[2];
  require_free_name(name, Catalog::discover(arguments.plugin_dirs));
  const fs::path folder = arguments.text_of("out", name);
  std::error_code error;
  if (fs::exists(folder, error) &&
      !(fs::is_directory(folder, error) && fs::is_empty(folder, error))) {
    throw InputError(fmt::format("{} exists. Name another folder with --out.", folder.string()));
  }
  if (fs::create_directories(folder, error); error) {
    throw InputError(fmt::format("cannot make {}: {}.", folder.string(), error.message()));
  }

  const std::string own = "templates/" + kind + (gpu ? "_cuda/" : "/");
  const std::string source = gpu ? "plugin.cu" : "plugin.cpp";
  for (const std::string& file : Names{"templates/CMakeLists.txt", "templates/README.md",
                                       own + source, own + "scenario.yaml"}) {
    std::string text = shipped_text(file);
    for (const auto& [mark, value] : {std::pair<const char*, std::string>{
                                          "@PREFIX@", program_path().parent_path().parent_path()},
                                      {"@LANGUAGES@", gpu ? "CXX CUDA" : "CXX"},
                                      {"@SOURCE@", source},
                                      {"my_plugin", name}}) {
      boost::replace_all(text, mark, value);
    }
    replace_file(folder / fs::path(file).filename(), text);
  }
  fmt::print("Made {}. Its README.md says how to build, check and run it.\n",
             printable(folder.string()));
  return 0;
}

} // namespace bh::host
