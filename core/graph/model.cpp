#include "graph/model.hpp"

#include "graph/builder.hpp"
#include "graph/model_file.hpp"
#include "graph/name_pattern.hpp"
#include "ops/initialisers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

constexpr std::size_t most_parameter_values = 256;

void check_parameters(const Value& parameters, Names reserved) {
  reserved.insert(reserved.end(), {"i", "in", "in_h", "in_w", "classes"});
  std::size_t values = 0;
  for (const Value& parameter : parameters.entries()) {
    if (std::ranges::count(reserved, parameter.key) != 0) {
      parameter.key_location.fail(fmt::format("\"{}\" is a reserved name.", parameter.key));
    }
    values += std::max<std::size_t>(parameter.items.size(), 1);
    if (values > most_parameter_values) {
      parameters.fail(fmt::format("there are more than {} values.", most_parameter_values));
    }
  }
}

void require_among(const Value& source, const std::vector<std::int64_t>& values,
                   const std::vector<std::int64_t>& choices) {
  for (const std::int64_t value : values) {
    if (std::ranges::count(choices, value) == 0) {
      source.fail(fmt::format("{} is not one of {}.", value, fmt::join(choices, ", ")));
    }
  }
}

} // namespace

Model::Model(Value file, const std::vector<Value>& arguments) : file_(std::move(file)) {
  file_.allow_keys({"version", "description", "extends", "input", "input_type", "vocabulary",
                    "inputs", "outputs", "fixed_input", "classes", "params", "choices", "init",
                    "blocks", "layers", "frozen", "state_dict"});
  section(file_, "state_dict").allow_keys({"rename", "axes", "ignore", "tensors"});
  if (const Value* version = file_.find("version")) {
    version->as_integer(1, 1);
  }
  required(file_, "layers");
  type_ = read_input_type(file_);
  sizes_ = read_input_sizes(required(file_, "input"));
  input_ = sample_shape(type_, sizes_, required(file_, "input").location);
  if (const Value* classes = file_.find("classes")) {
    classes_ = read_classes(*classes);
  }
  for (const Value& block : section(file_, "blocks").entries()) {
    block.allow_keys({"params", "layers"});
    check_parameters(section(block, "params"), common_arguments());
  }

  section(file_, "init").allow_keys(initialiser_keys());
  for (const Value& rule : section(file_, "init").entries()) {
    read_initialiser(&rule, {}); // A mistake is reported even if no layer uses the rule.
  }
  check_parameters(section(file_, "params"), {"name", "label", "path"});
  const Value given{.kind = Value::Kind::map, .items = arguments};
  given.allow_keys(parameter_names());
  section(file_, "choices").allow_keys(parameter_names());
  for (const Value& parameter : section(file_, "params").entries()) {
    const Value* argument = given.find(parameter.key);
    const Value& source = argument != nullptr ? *argument : parameter;
    parameters_[parameter.key] = evaluate_list(source, parameters_);
    if (const Value* choices = section(file_, "choices").find(parameter.key)) {
      require_among(source, parameters_[parameter.key], evaluate_list(*choices, {}));
    }
  }
}

Model::Model(const ImportedModel& imported, const std::vector<Value>& arguments)
    : Model(imported.file, arguments) {
  imported_ = &imported;
  has_weights_ = true;
}

void Model::start_from(const std::map<std::string, std::vector<float>>& values) {
  weights_ = &values;
  has_weights_ = true;
}

const Value& Model::state_dict_rules() const { return section(file_, "state_dict"); }

/// An importer gives whole names, which might match others as patterns.
void Model::freeze(Network& network) const {
  const Value* patterns = file_.find("frozen");
  for (const Value& pattern : patterns != nullptr ? patterns->as_list() : std::vector<Value>()) {
    bool found = false;
    for (Variable& variable : network.variables) {
      const std::string& name = network.tensor(variable.tensor).name;
      if (!variable.is_statistic() &&
          (imported_ != nullptr ? name == pattern.as_text()
                                : matches_pattern(name, pattern.as_text()))) {
        found = variable.frozen = true;
      }
    }
    if (!found) {
      pattern.fail(fmt::format("no parameter's name has \"{}\" in it.", pattern.text));
    }
  }
}

void Model::attach_values(Network& network,
                          const std::map<std::string, std::vector<float>>& values) const {
  for (Variable& variable : network.variables) {
    const Tensor& tensor = network.tensor(variable.tensor);
    const auto found = values.find(tensor.name);
    if (found != values.end() && std::ssize(found->second) != tensor.shape.elements()) {
      file_.location.fail(fmt::format(
          "{} has {} values, but an input of {} needs {}.", tensor.name, found->second.size(),
          to_string(network.tensor(network.input).shape), tensor.shape.elements()));
    }
    variable.stored = found != values.end() ? found->second.data() : variable.stored;
  }
}

std::string Model::description() const { return file_.optional_text("description"); }

Names Model::parameter_names() const { return keys_of(section(file_, "params")); }

Network Model::build(const Shape& input, std::int64_t classes, bool training) const {
  if (const Value* fixed = file_.find("fixed_input");
      fixed != nullptr && fixed->as_bool() &&
      input != Shape{input.n, input_.c, input_.h, input_.w}) {
    file_.location.fail(fmt::format("this model takes only an input of {}.", sizes_));
  }
  Scope globals = parameters_;
  if (classes > 0) {
    globals["classes"] = {classes};
  }
  Network network =
      build_network(file_, std::move(globals), {input, training, imported_ != nullptr});
  if (imported_ != nullptr) {
    if (input.c != input_.c) {
      file_.location.fail(fmt::format("its weights are for an input of {} channels.", input_.c));
    }
    attach_values(network, imported_->values);
  }
  if (weights_ != nullptr) {
    attach_values(network, *weights_);
  }
  freeze(network);
  return network;
}

std::int64_t read_classes(const Value& value) { return value.as_integer(2, 1 << 20); }

} // namespace bh::host
