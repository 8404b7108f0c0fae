#include "graph/checkpoint_file.hpp"

#include "graph/name_pattern.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

/// What the file's names have in front, and what the model's have in its place.
struct Prefixes {
  std::string given;
  std::string own;

  /// Empty if the model has no such tensor. A head may lie outside the model's prefix.
  std::string name_of(const std::string& key, const StateDict& dict) const {
    const std::string rest = key.starts_with(given) ? key.substr(given.size()) : "";
    return rest.empty()                       ? ""
           : dict.shapes.contains(own + rest) ? own + rest
           : dict.shapes.contains(rest)       ? rest
                                              : "";
  }
};

/// Those that explain the most of the file's names. A few of the model's suggest them.
Prefixes find_prefixes(const SafetensorsFile& file, const StateDict& dict) {
  constexpr std::size_t samples = 8;
  std::set<std::pair<std::string, std::string>> candidates{{}};
  std::size_t index = 0;
  for (const auto& [name, shape] : dict.shapes) {
    if (index++ % (dict.shapes.size() / samples + 1) != 0) {
      continue;
    }
    for (const std::size_t cut : {std::size_t{0}, name.find('.') + 1}) {
      const std::string rest = name.substr(cut);
      const std::string part = '.' + rest;
      for (const auto& [key, entry] : file.entries()) {
        if (key == rest || key.ends_with(part)) {
          candidates.emplace(key.substr(0, key.size() - rest.size()), name.substr(0, cut));
        }
      }
    }
  }
  Prefixes best;
  std::size_t most = 0;
  for (const auto& [given, own] : candidates) {
    const Prefixes prefixes{given, own};
    const std::size_t count = std::ranges::count_if(file.entries(), [&](const auto& entry) {
      return !prefixes.name_of(entry.first, dict).empty();
    });
    if (count > most) {
      most = count;
      best = prefixes;
    }
  }
  return best;
}

std::string some_of(const char* what, Names names) {
  constexpr std::size_t most_named = 5;
  const std::size_t more = names.size() - std::min(names.size(), most_named);
  names.resize(names.size() - more);
  return names.empty() ? ""
                       : fmt::format(" {}: {}{}.", what, fmt::join(names, ", "),
                                     more > 0 ? fmt::format(" and {} more", more) : "");
}

} // namespace

CheckpointFile::CheckpointFile(const std::filesystem::path& path, const StateDict& dict)
    : file_(path), dict_(dict) {
  const Prefixes prefixes = find_prefixes(file_, dict);
  for (const auto& entry : file_.entries()) {
    const std::string& key = entry.first;
    const std::string name = dict.shapes.contains(key) && !key.starts_with(prefixes.given)
                                 ? key
                                 : prefixes.name_of(key, dict);
    if (!name.empty()) {
      keys_[dict.first_name(name)].push_back(key);
    } else if (std::ranges::none_of(dict.ignored, std::bind_front(matches_pattern, key))) {
      unexpected_.push_back(key);
    }
  }
}

std::int64_t CheckpointFile::head_rows() const {
  const auto found = keys_.find(dict_.head);
  const TensorDims dims =
      found != keys_.end() ? file_.entries().at(found->second[0]).shape : TensorDims();
  return dims.empty() ? 0 : dims[0];
}

std::optional<StoredTensor> CheckpointFile::find(const std::string& name) const {
  const auto found = keys_.find(name);
  if (found == keys_.end() || file_.entries().at(found->second[0]).shape != dict_.shapes.at(name)) {
    return std::nullopt;
  }
  return file_.read(found->second[0]);
}

/// Auxiliary heads count too.
bool CheckpointFile::is_of_other_head(const TensorDims& given, const TensorDims& wanted) const {
  return !dict_.head.empty() && !given.empty() && given.size() == wanted.size() &&
         given[0] == head_rows() && wanted[0] == dict_.shapes.at(dict_.head)[0] &&
         std::equal(given.begin() + 1, given.end(), wanted.begin() + 1);
}

Names CheckpointFile::check_names(bool trains) const {
  Names missing;
  Names misshapen;
  Names left_out;
  std::string advice;
  for (const auto& [name, wanted] : dict_.shapes) {
    if (counts_batches(name) || dict_.tied.contains(name) ||
        (dict_.constants.contains(name) && !keys_.contains(name))) {
      continue;
    }
    if (!keys_.contains(name)) {
      missing.push_back(name);
      continue;
    }
    const TensorDims& given = file_.entries().at(keys_.at(name)[0]).shape;
    if (given == wanted) {
      continue;
    }
    const bool of_head = is_of_other_head(given, wanted);
    if (of_head && trains && !dict_.head_is_shared) {
      left_out.push_back(name);
    } else {
      misshapen.push_back(fmt::format("{} is {}, not {}", name, given, wanted));
      advice = of_head ? fmt::format(" They are for {} classes.", head_rows()) : advice;
    }
  }
  if (!missing.empty() || !unexpected_.empty() || !misshapen.empty()) {
    file_.fail("these weights do not fit the model." + some_of("Missing", missing) +
               some_of("Unexpected", unexpected_) + some_of("Of another shape", misshapen) +
               advice);
  }
  return left_out;
}

std::vector<float> CheckpointFile::checked_values(const std::string& name) const {
  const Names& keys = keys_.at(name);
  const StoredTensor tensor = file_.read(keys[0]);
  if (!tensor.is_real()) {
    file_.fail(fmt::format("{} is of the type {}. Weights must be F32, F16, BF16 or F64.", keys[0],
                           tensor.dtype));
  }
  std::vector<float> values = tensor.floats();
  if (!dict_.constants.contains(name) &&
      !std::ranges::all_of(values, [](float x) { return std::isfinite(x); })) {
    file_.fail(fmt::format("{} holds values that are not finite.", keys[0]));
  }
  for (std::size_t i = 1; i < keys.size(); ++i) {
    if (file_.read(keys[i]).floats() != values) {
      file_.fail(fmt::format("{} and {} differ, but the model ties them.", keys[0], keys[i]));
    }
  }
  return values;
}

LoadedWeights CheckpointFile::load(bool trains) const {
  LoadedWeights loaded;
  const Names left_out = check_names(trains);
  if (!left_out.empty()) {
    loaded.notes.push_back(
        fmt::format("the weights have a head for {} classes, not {}, so these start afresh: {}.",
                    head_rows(), dict_.shapes.at(dict_.head)[0], fmt::join(left_out, ", ")));
  }
  for (const auto& [variable, source] : dict_.sources) {
    if (std::ranges::count(left_out, source.tensor) != 0 || !keys_.contains(source.tensor)) {
      continue;
    }
    std::vector<float>& values = loaded.values[variable] = checked_values(source.tensor);
    if (!source.views.empty()) {
      const std::vector<std::uint32_t> places = source.places(std::ssize(values));
      std::vector<float> picked(places.size());
      std::ranges::transform(places, picked.begin(), [&](std::uint32_t at) { return values[at]; });
      values = std::move(picked);
    }
  }
  for (const auto& [name, keys] : keys_) {
    const std::vector<float> count =
        counts_batches(name) ? file_.read(keys[0]).floats() : std::vector<float>();
    if (count.size() == 1 && count[0] >= 0 && count[0] < 1e18F) {
      loaded.batch_counts[name] = static_cast<std::int64_t>(count[0]);
    }
  }
  return loaded;
}

} // namespace bh::host
