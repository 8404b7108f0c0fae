#include "base/files.hpp"
#include "base/shipped.hpp"
#include "cli/commands.hpp"
#include "report/text.hpp"
#include "scenario/partial_backend.hpp"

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

/// The files to write, each with its template.
Properties template_files(const std::string& kind, bool gpu, bool python) {
  if (python) {
    const std::string library = gpu ? "triton" : "numpy";
    return {{"README.md", "python_README.md"},
            {"kernels.py", fmt::format("backend_{0}/{0}_kernels.py", library)},
            {"scenario.yaml", fmt::format("backend_{}/scenario.yaml", library)}};
  }
  const std::string own = kind + (gpu ? "_cuda/" : "/");
  const std::string source = gpu ? "plugin.cu" : "plugin.cpp";
  return {{"CMakeLists.txt", "CMakeLists.txt"},
          {"README.md", "README.md"},
          {source, own + source},
          {"scenario.yaml", own + "scenario.yaml"}};
}

} // namespace

int new_plugin_command(const Arguments& arguments) {
  namespace fs = std::filesystem;
  const std::string kind = arguments.word(1).as_choice({"backend", "optimizer", "grad_reset"});
  const bool gpu = arguments.value_of("device", "cpu").as_choice({"cpu", "gpu", "cuda"}) != "cpu";
  const bool python = arguments.value_of("language", "cpp").as_choice({"cpp", "python"}) != "cpp";
  if ((gpu || python) && kind != "backend") {
    throw InputError(
        fmt::format("{} applies only to a backend.", gpu ? "--device gpu" : "--language python"));
  }
  const std::string& name = arguments.words[2];
  const Catalog catalog = Catalog::discover(arguments.plugin_dirs);
  require_free_name(name, catalog);
  const fs::path folder = arguments.text_of("out", name);
  std::error_code error;
  if (fs::exists(folder, error) &&
      !(fs::is_directory(folder, error) && fs::is_empty(folder, error))) {
    throw InputError(fmt::format("{} exists. Name another folder with --out.", folder.string()));
  }
  if (fs::create_directories(folder, error); error) {
    throw InputError(fmt::format("cannot make {}: {}.", folder.string(), error.message()));
  }

  const Properties marks{{"@PREFIX@", program_path().parent_path().parent_path()},
                         {"@LANGUAGES@", gpu ? "CXX CUDA" : "CXX"},
                         {"@SOURCE@", gpu ? "plugin.cu" : "plugin.cpp"},
                         {"@DEVICE@", gpu ? "gpu" : "cpu"},
                         {"@PACKAGES@", gpu ? "torch and triton" : "numpy"},
                         {"@REST@", fastest_backend(catalog, gpu ? "cuda" : "cpu")},
                         {"my_plugin", name}};
  for (const auto& [file, source] : template_files(kind, gpu, python)) {
    std::string text = shipped_text("templates/" + source);
    for (const auto& [mark, value] : marks) {
      boost::replace_all(text, mark, value);
    }
    replace_file(folder / file, text);
  }
  fmt::print("Made {}. Its README.md says how to {}check and run it.\n", printable(folder.string()),
             python ? "" : "build, ");
  return 0;
}

} // namespace bh::host
