#include "scenario/data_settings.hpp"

#include "data/known_sets.hpp"

#include <fmt/format.h>

#include <functional>

namespace bh::host {
namespace {

const Names& flip_names() {
  static const Names names{"none", "random", "alternate"};
  return names;
}

/// One for each channel, or one for all.
std::vector<double> read_channel_values(const Value& value, double least) {
  const std::vector<Value> items = value.as_list();
  if (items.empty()) {
    value.fail("expected a number, or one for each channel.");
  }
  std::vector<double> values(items.size());
  std::ranges::transform(items, values.begin(),
                         [&](const Value& item) { return item.as_real(least, 1e12); });
  return values;
}

void read_set_option(SetOptions& options, const Value& entry) {
  if (entry.key == "mean") {
    options.mean = read_channel_values(entry, -1e12);
  } else if (entry.key == "deviation") {
    options.deviation = read_channel_values(entry, 1e-12);
  } else if (entry.key == "test_share") {
    options.test_share = entry.as_real(1e-6, 0.9);
  } else if (entry.key == "split_seed") {
    options.split_seed = entry.as_integer(0, INT32_MAX);
  } else if (entry.key == "resize") {
    options.resize = entry.as_integer(1, 1 << 15);
  } else if (entry.key == "interpolation") {
    options.interpolation = entry.as_choice({"bilinear", "bicubic"});
  } else if (entry.key == "channels") {
    options.channels = entry.as_choice({"first", "last"});
  } else if (entry.key == "type") {
    options.type = entry.as_choice({"auto", "values"}) == "auto" ? "" : "values";
  } else if (entry.key == "dtype") {
    options.dtype = entry.as_choice({"uint8", "uint16", "uint32", "int32", "int64"});
  } else if (entry.key == "resident_mib") {
    options.resident_mib = entry.as_real(0, 1e9);
  }
}

/// Without a path, a name that is no known set's is itself the path, even if it is "images".
void read_data_name(DataChoice& data, const Value& name) {
  Names names{"synthetic"};
  std::ranges::transform(known_sets(), std::back_inserter(names), &KnownSet::name);
  const Names formats{"images", "arrays", "idx", "tokens"};
  const std::string lower = lower_case(name.as_text());
  if (!data.path.empty() || std::ranges::count(names, lower) != 0) {
    names.insert(names.end(), formats.begin(), formats.end());
    data.name = name.as_choice(names);
    return;
  }
  std::error_code absent;
  if (lower.find_first_of("./") == std::string::npos && !exists(name.as_path(), absent)) {
    name.fail(std::ranges::count(formats, lower) != 0
                  ? fmt::format("{0} needs a path, as in {{name: {0}, path: ...}}.", lower)
                  : fmt::format("\"{}\" is not a known data set, and there is no {}.{}", name.text,
                                name.as_path().string(), suggestion(name.text, names)));
  }
  data.name.clear();
  data.path = name.as_path();
}

} // namespace

bool DataChoice::is_users_own() const { return name != "synthetic" && known_set(name) == nullptr; }

DataChoice read_data(const Value& value) {
  DataChoice data;
  if (!value.is_map()) {
    read_data_name(data, value);
    return data;
  }
  Names keys{"name", "path", "label", "fallback"};
  data.options.visit_fields([&](std::string_view key, auto) { keys.emplace_back(key); });
  value.allow_keys(keys);
  for (const Value& entry : value.entries()) {
    if (entry.key == "path") {
      data.path = entry.as_path();
    } else if (entry.key == "label") {
      data.label = entry.as_text();
    } else if (entry.key == "fallback") {
      data.fallback = entry.as_choice({"synthetic", "none"}) == "synthetic";
    } else {
      read_set_option(data.options, entry);
    }
  }
  if (const Value* given = value.find("name")) {
    Value name = *given;
    name.key = value.key;
    read_data_name(data, name);
  } else if (data.path.empty()) {
    value.fail("\"name\" is missing.");
  } else {
    data.name.clear();
  }
  if (data.name == "synthetic" && !data.path.empty()) {
    value.fail("synthetic data has no path.");
  }
  return data;
}

Augment read_augment(const Value& value) {
  if (!value.is_map()) {
    return value.as_bool() ? Augment::usual() : Augment();
  }
  // A dotted key, such as augment.padding, turns a plain true or false into the map's name.
  Value options = value;
  options.erase("name");
  options.allow_keys({"padding", "border", "flip"});
  const Value* base = value.find("name");
  Augment augment = base == nullptr || base->as_bool() ? Augment::usual() : Augment();
  for (const Value& entry : options.entries()) {
    if (entry.key == "padding") {
      augment.padding = static_cast<std::int32_t>(entry.as_integer(0, 1024));
    } else if (entry.key == "border") {
      augment.reflects = entry.as_choice({"black", "reflect"}) == "reflect";
    } else {
      augment.flip = static_cast<Augment::Flip>(
          std::ranges::find(flip_names(), entry.as_choice(flip_names())) - flip_names().begin());
    }
  }
  augment.reflects &= augment.padding > 0;
  return augment;
}

std::int64_t read_test_views(const Value& value) {
  return std::stol(value.as_choice({"1", "2", "6"}));
}

Value stored_data(const DataChoice& data) {
  Value map;
  map.set(to_value(data.name, "name"));
  map.set(to_value<std::string>(data.fallback ? "synthetic" : "none", "fallback"));
  if (!data.path.empty()) {
    map.set(to_value(data.path.string(), "path"));
  }
  if (!data.label.empty()) {
    map.set(to_value(data.label, "label"));
  }
  std::ranges::for_each(to_value(data.options).items, std::bind_front(&Value::set, &map));
  return map;
}

Value stored_augment(const std::optional<Augment>& augment) {
  if (!augment || !*augment || augment == Augment::usual()) {
    return augment ? to_value(static_cast<bool>(*augment)) : Value();
  }
  Value map;
  map.set(to_value(augment->padding, "padding"));
  map.set(to_value<std::string>(augment->reflects ? "reflect" : "black", "border"));
  map.set(to_value(flip_names()[static_cast<std::size_t>(augment->flip)], "flip"));
  return map;
}

} // namespace bh::host
