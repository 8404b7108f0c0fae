#include "scenario/settings.hpp"

#include "graph/model.hpp"
#include "scenario/model_weights.hpp"
#include "scenario/param_groups.hpp"

#include <fmt/format.h>

#include <functional>

namespace bh::host {
namespace {

void read_batch(Settings& settings, const Value& value) {
  settings.batch_is_max = lower_case(value.as_text()) == "max";
  settings.batch = settings.batch_is_max ? 2 : value.as_integer(1, most_batch);
}

Value batch_value(const Settings& settings) {
  return settings.batch_is_max ? to_value<std::string>("max") : to_value(settings.batch);
}

std::string read_amp(const Value& value) {
  const std::string& text = value.as_text();
  if (!text.empty() && text.size() <= 2 && (text.size() == 1 || text[0] == '0') &&
      text.back() >= '0' && text.back() <= '3') {
    value.fail(fmt::format("\"{}\" is not an opt level. Did you mean \"O{}\" (the letter O)?", text,
                           text.back()));
  }
  return value.as_choice({"O0", "O1", "O2", "O3"});
}

std::string read_precision(Value value) {
  static const std::map<std::string, std::string> aliases{
      {"half", "fp16"}, {"float16", "fp16"}, {"bfloat16", "bf16"}, {"float32", "fp32"}};
  if (const auto alias = aliases.find(lower_case(value.as_text())); alias != aliases.end()) {
    value.text = alias->second;
  }
  return value.as_choice({"fp32", "tf32", "fp16", "bf16"});
}

double read_loss_scale(const Value& value) {
  if (!value.as_text().empty() && std::isalpha(static_cast<unsigned char>(value.text[0])) != 0) {
    value.as_choice({"dynamic"});
    return 0;
  }
  return value.as_real(0x1p-64, 0x1p64);
}

double read_accuracy(const Value& value) {
  const double accuracy = value.as_real(0, 100);
  if (accuracy > 1) {
    value.fail(fmt::format("an accuracy lies between 0 and 1. Did you mean {:g}?", accuracy / 100));
  }
  return accuracy;
}

Measure read_measure(const Value& value) {
  Measure measure;
  value.allow_keys({"max_time", "interval", "steps", "warmup"});
  for (const Value& entry : value.entries()) {
    if (entry.key == "max_time") {
      measure.max_time = entry.as_real(0.001, 86'400);
    } else if (entry.key == "interval") {
      measure.interval = entry.as_real(0, 100);
    } else if (entry.key == "steps") {
      measure.steps = entry.as_integer(1, 10'000'000);
    } else {
      measure.warmup = entry.as_integer(0, 10'000'000);
    }
  }
  return measure;
}

struct Field {
  std::string key;
  std::function<void(Settings&, const Value&)> read;
  std::function<Value(const Settings&)> write; ///< Empty where there is no value yet.
  Choice Settings::* choice = nullptr;
};

template <class T, class Read, class Write>
Field field(std::string key, T Settings::* member, const Read& read, const Write& write) {
  return {
      std::move(key),
      [=](Settings& settings, const Value& value) { settings.*member = std::invoke(read, value); },
      [=](const Settings& settings) { return write(settings.*member); }};
}

template <class T, class Read>
Field field(std::string key, T Settings::* member, const Read& read) {
  return field(std::move(key), member, read, [](const T& value) { return to_value(value); });
}

/// Is stored only where it is not the default, so that earlier results have the same settings.
template <class T, class Read>
Field sparse_field(std::string key, T Settings::* member, const Read& read) {
  return field(std::move(key), member, read, [=](const T& value) {
    return value == Settings().*member ? Value() : to_value(value);
  });
}

Field choice_field(std::string key, Choice Settings::* member) {
  Field made = field(std::move(key), member, read_choice, choice_value);
  made.choice = member;
  return made;
}

auto whole(std::int64_t least, std::int64_t most) {
  return [=](const Value& value) { return value.as_integer(least, most); };
}

auto real(double least, double most) {
  return [=](const Value& value) { return value.as_real(least, most); };
}

auto one_of(const Names& choices) {
  return [=](const Value& value) { return value.as_choice(choices); };
}

const std::vector<Field>& fields() {
  static const std::vector<Field> all{
      field("task", &Settings::task, one_of({"train", "forward_backward", "forward", "inference"})),
      choice_field("model", &Settings::model),
      choice_field("op", &Settings::op),
      {"cache",
       [](Settings& s, const Value& value) { s.cache = value.as_choice({"warm", "flushed"}); },
       [](const Settings& s) { return s.op.is_given() ? to_value(s.cache) : Value(); }},
      field("weights", &Settings::weights, read_weights_choice, choice_value),
      sparse_field("save_weights", &Settings::save_weights, &Value::as_bool),
      choice_field("backend", &Settings::backend),
      field("amp", &Settings::amp, read_amp),
      field("precision", &Settings::precision, read_precision),
      {"batch", read_batch, batch_value},
      choice_field("optimizer", &Settings::optimizer),
      choice_field("grad_reset", &Settings::grad_reset),
      field("data", &Settings::data, read_data, stored_data),
      field("input", &Settings::input, read_input_sizes),
      field("classes", &Settings::classes, read_classes),
      field("augment", &Settings::augment, read_augment, stored_augment),
      sparse_field("test_views", &Settings::test_views, read_test_views),
      field("loss", &Settings::loss, one_of({"cross_entropy", "mse", "sum"})),
      field("input_grad", &Settings::input_grad, &Value::as_bool),
      field("schedule", &Settings::schedule, read_schedule, schedule_value),
      field("param_groups", &Settings::param_groups, read_param_groups, param_groups_value),
      field("freeze", &Settings::freeze, read_selection, selection_value),
      sparse_field("label_smoothing", &Settings::label_smoothing, real(0, 1)),
      sparse_field("loss_reduction", &Settings::loss_reduction, one_of({"mean", "sum"})),
      sparse_field("clip_grad_norm", &Settings::clip_grad_norm, real(0, 1e9)),
      sparse_field("time_final_test", &Settings::time_final_test, &Value::as_bool),
      {"loss_scale", [](Settings& s, const Value& value) { s.loss_scale = read_loss_scale(value); },
       [](const Settings& s) {
         return s.loss_scale == 0 ? to_value<std::string>("dynamic") : to_value(s.loss_scale);
       }},
      field("accumulate_steps", &Settings::accumulate_steps, whole(1, 1024)),
      field("ranks", &Settings::ranks, whole(1, 1 << 16)),
      choice_field("collective", &Settings::collective),
      field("bucket_mib", &Settings::bucket_mib, real(0, 1 << 20)),
      field("epochs", &Settings::epochs, whole(0, 100'000)),
      field("eval_batch", &Settings::eval_batch, whole(1, most_batch)),
      field("seed", &Settings::seed, whole(0, (std::int64_t{1} << 53) - 1)),
      field("seeds", &Settings::seeds, whole(1, 100)),
      field("target_accuracy", &Settings::target_accuracy, read_accuracy),
      field("deterministic", &Settings::deterministic, &Value::as_bool),
      field("verify", &Settings::verify, &Value::as_bool),
      field("oracle", &Settings::oracle, one_of({"auto", "fp64", "fp32"})),
      field("explain", &Settings::explain, &Value::as_bool),
      field("profile", &Settings::profile, &Value::as_bool),
      field("conv_layers", &Settings::conv_layers, &Value::as_bool),
      field("timeout", &Settings::timeout, real(0.1, 1e9)),
      field("measure", &Settings::measure, read_measure)};
  return all;
}

} // namespace

const Value* Choice::option(const std::string& key) const {
  return find_by(options, key, &Value::key);
}

std::map<std::string, std::string> Choice::option_texts() const {
  std::map<std::string, std::string> texts;
  for (const Value& given : options) {
    texts[given.key] = given.text;
  }
  return texts;
}

const Names& setting_names() {
  static const Names names = to_vector(fields(), &Field::key);
  return names;
}

Choice Settings::* choice_member(const std::string& key) {
  const auto found = std::ranges::find(fields(), key, &Field::key);
  return found != fields().end() ? found->choice : nullptr;
}

Choice read_choice(const Value& value) {
  if (!value.is_map()) {
    value.as_text();
    return {value};
  }
  Choice choice{{.key = value.key, .location = value.location}};
  for (const Value& entry : value.entries()) {
    if (entry.key == "name") {
      entry.as_text();
      choice.name = entry;
      choice.name.key = value.key;
    } else if (entry.key == "label") {
      choice.label = entry.as_text();
    } else if (entry.key == "path") {
      choice.path = entry.as_path();
    } else {
      choice.options.push_back(entry);
    }
  }
  if (!choice.is_given()) {
    value.fail("\"name\" is missing.");
  }
  return choice;
}

Value choice_value(const Choice& choice) {
  Value map;
  if (choice.is_given()) {
    map.set(to_value(choice.name.text, "name"));
    map.set(to_value(choice.label, "label"));
    if (!choice.path.empty()) {
      map.set(to_value(choice.path.string(), "path"));
    }
    std::ranges::for_each(choice.options, std::bind_front(&Value::set, &map));
  }
  return map;
}

void read_setting(Settings& settings, const Value& value) {
  const auto found = std::ranges::find(fields(), value.key, &Field::key);
  if (found == fields().end()) {
    value.key_location.fail(fmt::format("unknown setting \"{}\".{}", value.key,
                                        suggestion(value.key, setting_names())));
  }
  if (value.is_list() && value.key != "input" && value.key != "freeze" &&
      value.key != "param_groups") {
    value.fail(
        fmt::format("expected one value. To try several, make an axis: matrix.{}", value.key));
  }
  found->read(settings, value);
  settings.names_loss |= value.key == "loss";
}

Settings read_settings(const Value& map) {
  Settings settings;
  for (const Value& entry : map.entries()) {
    read_setting(settings, entry);
  }
  return settings;
}

std::string complete_precision(Settings& settings) {
  const bool half = settings.precision == "fp16" || settings.precision == "bf16";
  if (settings.amp.empty()) {
    settings.amp = half ? "O3" : "O0";
  }
  const int level = settings.amp_level();
  if (!settings.loss_scale) {
    settings.loss_scale = level == 1 || level == 2 ? 0 : 1;
  }
  if (settings.precision.empty()) {
    settings.precision = level == 0 ? "fp32" : "fp16";
  } else if (half != (level > 0)) {
    return fmt::format("amp {} takes the precision {}, not {}", settings.amp,
                       level == 0 ? "fp32 or tf32" : "fp16 or bf16", settings.precision);
  }
  return "";
}

std::string complete_task(Settings& settings) {
  if (settings.task != "train" && settings.loss_scale == 0) {
    settings.loss_scale = 1;
  }
  if (settings.epochs > 0 && (settings.task != "train" || settings.loss == "sum")) {
    return "epochs need the task train and the loss cross_entropy or mse (set epochs to 0)";
  }
  if (settings.cache != "warm" && !settings.op.is_given()) {
    return "the cache is flushed only for an op that is timed alone (see the setting op)";
  }
  if (settings.save_weights && settings.epochs == 0) {
    return "save_weights needs epochs to train for";
  }
  if (settings.input_grad && !settings.has_backward()) {
    return fmt::format("the task {} has no backward pass to give input_grad", settings.task);
  }
  if (settings.has_collective() && !settings.has_backward()) {
    return fmt::format("the task {} has no gradients for ranks to average", settings.task);
  }
  return "";
}

Value stored_form(const Settings& settings) {
  Value map;
  for (const Field& field : fields()) {
    if (Value value = field.write(settings); value.kind != Value::Kind::empty) {
      value.key = field.key;
      map.set(std::move(value));
    }
  }
  return map;
}

void write_custom(const JsonWriter& out, const Settings& settings) {
  out.member("values").set(stored_form(settings));
  out.member("importer").set(settings.model.importer);
  out.member("exports").set(settings.model.exports);
}

void read_custom(const JsonReader& in, Settings& settings) {
  settings = read_settings(read_json<Value>(in.at("values")));
  in.at("importer").get(settings.model.importer);
  in.at("exports").get(settings.model.exports);
}

const Value& entry_of(const Value& map, const std::string& key) {
  static const Value absent;
  const Value* found = map.is_map() ? map.find(key) : nullptr;
  return found != nullptr ? *found : absent;
}

std::string brief(const Value& setting) {
  if (setting.is_scalar()) {
    const bool whole_or_text = setting.text.find_first_of(".eE") == std::string::npos;
    const std::optional<double> number = whole_or_text ? std::nullopt : json_number(setting);
    return number ? fmt::format("{}", *number) : setting.text;
  }
  if (const Value& label = entry_of(setting, "label"); label.is_scalar()) {
    return label.text;
  }
  std::string text = setting.kind == Value::Kind::empty ? "null" : "";
  for (const Value& item : setting.items) {
    if (setting.is_list()) {
      text += (text.empty() ? "" : "x") + brief(item);
    } else if (item.key != "fallback") {
      text += (text.empty() ? "" : ":") + (item.key == "name" ? "" : item.key + "=") + brief(item);
    }
  }
  return text;
}

} // namespace bh::host
