#include "graph/model_file.hpp"

#include "base/shipped.hpp"
#include "base/yaml.hpp"

#include <fmt/format.h>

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

const Value& section(const Value& map, const char* key) {
  static const Value absent;
  const Value* found = map.find(key);
  return found != nullptr ? *found : absent;
}

const Value& required(const Value& map, const char* key) {
  const Value* found = map.find(key);
  if (found == nullptr) {
    map.fail(fmt::format("\"{}\" is missing.", key));
  }
  return *found;
}

Names keys_of(const Value& map, Names keys) {
  for (const Value& entry : map.entries()) {
    keys.push_back(entry.key);
  }
  return keys;
}

} // namespace bh::host
