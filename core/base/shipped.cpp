#include "base/shipped.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

fs::path prefix() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }
fs::path folder_of(const std::string& kind) { return shipped_file(kind + "s"); }

} // namespace

fs::path program_path() { return prefix() / "bin/bench-host"; }
fs::path shipped_plugin_folder() { return prefix() / "lib/bench-host/plugins"; }

fs::path shipped_file(const std::string& name) { return prefix() / "share/bench-host" / name; }

std::string shipped_text(const std::string& name) {
  std::ifstream file(shipped_file(name));
  if (!file) {
    throw std::runtime_error("the installation lacks " + shipped_file(name).string());
  }
  return {std::istreambuf_iterator(file), {}};
}

Names shipped_names(const std::string& kind) {
  Names names;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(folder_of(kind), missing)) {
    if (entry.path().extension() == ".yaml") {
      names.push_back(entry.path().stem());
    }
  }
  std::ranges::sort(names);
  return names;
}

bool looks_like_path(const std::string& name) {
  return name.find('/') != std::string::npos || name.ends_with(".yaml") || name.ends_with(".yml") ||
         name.ends_with(".onnx");
}

fs::path find_yaml(const std::string& kind, const Value& name) {
  const Names names = shipped_names(kind);
  if (std::ranges::count(names, name.as_text()) != 0) {
    return fs::canonical(folder_of(kind) / (name.text + ".yaml"));
  }
  if (std::error_code unreadable; fs::exists(name.as_path(), unreadable)) {
    return name.as_path();
  }
  if (looks_like_path(name.text)) {
    name.fail(fmt::format("there is no file {}.", name.as_path().string()));
  }
  name.fail(fmt::format("there is no {} \"{}\".{}", kind, name.text, suggestion(name.text, names)));
}

} // namespace bh::host
