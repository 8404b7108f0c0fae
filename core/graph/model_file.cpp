#include "graph/model_file.hpp"

#include "base/shipped.hpp"
#include "base/yaml.hpp"

namespace bh::host {
namespace {

constexpr int most_ancestors = 16;

/// These sections are replaced entry by entry, and any other as a whole.
bool merges(const std::string& key) {
  return key == "params" || key == "choices" || key == "blocks" || key == "init";
}

Value read_with_ancestors(const std::filesystem::path& path, int depth) {
  Value file = read_yaml_file(path);
  const Value* parent = file.find("extends");
  if (parent == nullptr) {
    return file;
  }
  if (depth == most_ancestors) {
    parent->fail("the models extend each other in a circle, or more than 16 deep.");
  }
  Value model = read_with_ancestors(find_yaml("model", *parent), depth + 1);
  model.location = file.location;
  file.erase("extends");
  for (const Value& section : file.entries()) {
    const Value* inherited = merges(section.key) ? model.find(section.key) : nullptr;
    Value merged = inherited != nullptr ? *inherited : section;
    for (const Value& entry : inherited != nullptr ? section.entries() : std::vector<Value>{}) {
      merged.set(entry);
    }
    model.set(merged);
  }
  return model;
}

} // namespace

Value read_model_file(const std::filesystem::path& path) { return read_with_ancestors(path, 0); }

} // namespace bh::host
