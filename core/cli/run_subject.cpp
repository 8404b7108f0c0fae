#include "cli/run_subject.hpp"

#include "base/shipped.hpp"
#include "base/yaml.hpp"
#include "loader/torch_module.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

/// A PyTorch module, or a model with its options.
bool spells_model(const std::string& word) { return names_module(word) || word.starts_with('{'); }

bool is_file(const std::string& word) {
  std::error_code unreadable;
  return std::filesystem::is_regular_file(word, unreadable);
}

/// A path stays as it was typed, for messages.
Value read_subject(const std::string& word) {
  const Value name{.kind = Value::Kind::scalar, .text = word, .location = {"bench-host"}};
  return read_yaml_file(is_file(word) ? word : find_yaml("scenario", name).string());
}

} // namespace

void require_subject(const std::string& word, const Names& others) {
  if (is_file(word) || looks_like_path(word) || spells_model(word)) {
    return;
  }
  Names known = others;
  for (const char* kind : {"scenario", "model"}) {
    std::ranges::copy(shipped_names(kind), std::back_inserter(known));
  }
  if (std::ranges::count(known, word) == 0) {
    const std::string hint = suggestion(word, known);
    throw InputError(fmt::format(
        "\"{}\" is neither a scenario, a model nor a command.{}", word,
        hint.ends_with('?') ? hint
                            : " bench-host list scenarios, list models and help name them."));
  }
}

std::optional<Value> scenario_named(const std::string& word, const Catalog& catalog) {
  require_subject(word);
  const std::string extension = lower_case(std::filesystem::path(word).extension());
  const bool is_imported =
      extension.size() > 1 && catalog.find("importer", extension.substr(1)) != nullptr;
  const bool is_shipped = !is_file(word) && std::ranges::count(shipped_names("model"), word) != 0;
  if (spells_model(word) || is_imported || is_shipped) {
    return std::nullopt;
  }
  try {
    Value file = read_subject(word);
    const bool is_model = file.find("model") == nullptr &&
                          (file.find("layers") != nullptr || file.find("extends") != nullptr);
    return is_model ? std::nullopt : std::optional(std::move(file));
  } catch (const InputError& error) {
    if (!is_file(word) || extension.empty() || extension == ".yaml" || extension == ".yml") {
      throw;
    }
    throw InputError(fmt::format(
        "{} is neither a scenario nor a model. A model is a YAML or ONNX file, or a PyTorch module "
        "such as my_net.py:build. (Read as YAML: {})",
        word, error.what()));
  }
}

} // namespace bh::host
