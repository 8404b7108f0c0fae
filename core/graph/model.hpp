// A model file, and the forward network that it describes. docs/models.md has the format.
#pragma once

#include "graph/imported_model.hpp"
#include "graph/model_inputs.hpp"

namespace bh::host {

class Model {
public:
  /// `arguments` replace the defaults of the file's `params`.
  explicit Model(Value file, const std::vector<Value>& arguments = {});

  /// It borrows the values.
  Model(const ImportedModel& imported, const std::vector<Value>& arguments);

  std::string description() const;
  /// What its user should know.
  Names notes() const { return imported_ != nullptr ? imported_->notes : Names(); }
  /// Whether it has values of its own that are fit for inference.
  bool has_weights() const { return has_weights_; }
  void mark_untrained() { has_weights_ = false; }
  /// These replace the variables' own initial values. It borrows them.
  void start_from(const std::map<std::string, std::vector<float>>& values);
  const Value& state_dict_rules() const;
  Names parameter_names() const;
  const Scope& parameters() const { return parameters_; }
  /// Those of the first input, and of one sample.
  Input::Type input_type() const { return type_; }
  const InputSizes& default_sizes() const { return sizes_; }
  const Shape& default_input() const { return input_; }
  /// 0 if the file names none.
  std::int64_t default_classes() const { return classes_; }

  /// All in fp32, without a loss. In training, batch norm uses the batch's own statistics
  /// and dropout is on.
  Network build(const Shape& input, std::int64_t classes, bool training) const;

private:
  void attach_values(Network& network,
                     const std::map<std::string, std::vector<float>>& values) const;
  void freeze(Network& network) const;

  Value file_;
  const ImportedModel* imported_ = nullptr;
  const std::map<std::string, std::vector<float>>* weights_ = nullptr;
  bool has_weights_ = false;
  Scope parameters_;
  Input::Type type_ = Input::Type::image;
  InputSizes sizes_;
  Shape input_;
  std::int64_t classes_ = 0;
};

std::int64_t read_classes(const Value& value);

} // namespace bh::host
