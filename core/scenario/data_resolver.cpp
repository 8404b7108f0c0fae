#include "scenario/data_resolver.hpp"

#include "data/known_sets.hpp"
#include "data/user_sets.hpp"
#include "scenario/resolve.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

void require_options_apply(const DataChoice& data) {
  static const std::map<std::string, Names> own{
      {"images", {"resize", "interpolation", "mean", "deviation", "split_seed"}},
      {"arrays", {"channels", "type", "mean", "deviation", "split_seed"}},
      {"tokens", {"dtype"}}};
  Names known{"mean", "deviation"};
  if (data.is_users_own()) {
    known = own.at(data.name == "idx" ? "arrays" : data.name);
    known.insert(known.end(), {"test_share", "resident_mib"});
  }
  const Value given = to_value(data.options);
  for (const Value& option : given.items) {
    if (std::ranges::count(known, option.key) == 0) {
      throw InputError(fmt::format("data: {} has no option \"{}\". It has {}.", data.name,
                                   option.key, fmt::join(known, ", ")));
    }
  }
  if (data.options.mean.empty() != data.options.deviation.empty()) {
    throw InputError("data: give both a mean and a deviation, or neither.");
  }
}

/// The file's name, plus the options given.
std::string label_of_set(const DataChoice& data) {
  std::string label = data.path.filename();
  const Value given = to_value(data.options);
  for (const Value& option : given.items) {
    label += fmt::format(":{}={}", option.key, brief(option));
  }
  return label;
}

/// Without what does not change the prepared copy.
SetRequest set_request(const Settings& settings, const Model& model) {
  SetRequest request{settings.data.name, settings.data.path, model.input_type(),
                     settings.input.value_or(model.default_sizes()), settings.data.options};
  request.options.resident_mib.reset();
  if (request.format == "images") {
    request.options.mean = request.options.deviation = {};
  }
  const auto needs = request.format == "tokens" ? Input::Type::tokens : Input::Type::image;
  if ((request.format == "images" || request.format == "tokens") && request.model_takes != needs) {
    Location(request.path)
        .fail(fmt::format(
            "this is a set of {}, but the model takes {}.", request.format,
            request.model_takes == Input::Type::image ? "images" : name_of(request.model_takes)));
  }
  return request;
}

SetFacts facts_of_known(const Dataset& data) {
  Checksum sum;
  sum.add(data.train.images.text()).add(data.train.labels);
  sum.add(data.test.images.text()).add(data.test.labels);
  return {.classes = data.classes, .train_count = data.train.count(), .checksum = sum.text()};
}

} // namespace

const SetFacts* DataResolver::resolve(Cell& cell,
                                      const std::function<std::optional<Model>()>& model) {
  Settings& settings = cell.settings;
  const KnownSet* set = known_set(settings.data.name);
  const bool is_cifar = set != nullptr && set->format == KnownSet::Format::cifar;
  settings.augment = settings.augment.value_or(is_cifar ? Augment::usual() : Augment());
  if (!settings.data.is_users_own()) {
    require_options_apply(settings.data);
    return set != nullptr ? resolve_known(cell) : nullptr;
  }
  std::filesystem::path& path = settings.data.path;
  const bool is_idx =
      settings.data.name == "idx"; // Stored results have its path as typed, and no label.
  path = path.has_filename() || is_idx ? path : path.parent_path();
  if (std::error_code absent; !is_directory(path, absent) && !is_regular_file(path, absent)) {
    Location(path).fail(fmt::format("there is no such file or folder of data{}.",
                                    absent == std::errc::permission_denied ? " to be read" : ""));
  }
  if (settings.data.label.empty() && !is_idx) {
    settings.data.label = label_of_set(settings.data);
  }
  const std::optional<Model> loaded = model();
  if (!loaded && settings.data.name.empty()) {
    settings.data.name = format_at(path, Input::Type::image);
  }
  return loaded ? &resolve_own(cell, *loaded) : nullptr;
}

const SetFacts* DataResolver::resolve_known(Cell& cell) {
  Settings& settings = cell.settings;
  const DataChoice& data = settings.data;
  const KnownSet& set = *known_set(data.name);
  const SetFacts* facts = nullptr;
  if (const auto source = find_dataset(set, data.path)) {
    cell.data_path = *source;
    auto& known = sets_[set.name + " " + cell.data_path];
    if (known == nullptr) {
      known =
          std::make_shared<PreparedSet>(PreparedSet{facts_of_known(read_dataset(set, *source))});
    }
    facts = &known->facts;
    cell.checksums["data"] = facts->checksum;
  } else if (!data.path.empty() || !data.fallback) {
    throw InputError(fmt::format(
        "{} was not found in {}. {}", set.title,
        data.path.empty() ? "./data or the cache folder" : data.path.string(), set.advice()));
  }
  const InputSizes sizes{set.image.c, set.image.h, set.image.w};
  if (settings.input.value_or(sizes) != sizes ||
      settings.classes.value_or(set.classes) != set.classes) {
    throw InputError(fmt::format("{} has input {} and {} classes. For others, use synthetic data.",
                                 data.name, sizes, set.classes));
  }
  settings.input = sizes;
  settings.classes = set.classes;
  return facts;
}

const SetFacts& DataResolver::resolve_own(Cell& cell, const Model& model) {
  Settings& settings = cell.settings;
  DataChoice& data = settings.data;
  if (data.name.empty()) {
    std::string& format = formats_[name_of(model.input_type()) + data.path.string()];
    data.name = format = format.empty() ? format_at(data.path, model.input_type()) : format;
  }
  require_options_apply(data);
  const SetRequest request = set_request(settings, model);
  auto& prepared = sets_[write_json(request)];
  if (Progress silent; prepared == nullptr) {
    prepared = std::make_shared<PreparedSet>(
        prepare_set(request, progress_ != nullptr ? *progress_ : silent));
  }
  const SetFacts& facts = prepared->facts;
  const Location where(data.path);
  if (settings.input.value_or(facts.input) != facts.input) {
    where.fail(fmt::format("its samples give the input {}, not {}.", facts.input, *settings.input));
  }
  if (settings.classes.value_or(facts.classes) < facts.classes) {
    where.fail(fmt::format("it has {} classes, not {}.", facts.classes, *settings.classes));
  }
  Value sizes = to_value(facts.input, "input");
  std::ranges::for_each(sizes.items, [&](Value& size) { size.location = where; });
  settings.input = read_input_sizes(sizes);
  if (facts.classes > 0) {
    settings.classes = settings.classes.value_or(facts.classes);
  }
  if (facts.kind == SampleKind::values && request.model_takes == Input::Type::image) {
    data.options.type = "values";
  }
  cell.data_path = data.path;
  cell.prepared_data = prepared->file;
  cell.checksums["data"] = facts.checksum;
  Names notes{fmt::format("{} samples for training and {} for testing{}.", facts.train_count,
                          facts.test_count,
                          facts.classes > 0 ? fmt::format(", in {} classes", facts.classes) : "")};
  notes.insert(notes.end(), facts.notes.begin(), facts.notes.end());
  std::ranges::transform(notes, std::back_inserter(cell.notes), [&](const std::string& note) {
    return fmt::format("{}: {}", (data.path / "").parent_path().filename().string(), note);
  });
  return facts;
}

} // namespace bh::host
