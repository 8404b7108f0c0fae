#include "scenario/import_request.hpp"

namespace bh::host {

ImportRequest import_request(const Choice& model) {
  ImportRequest request{model.importer, model.path};
  if (!model.exports.empty()) {
    Value arguments{.kind = Value::Kind::map, .items = model.options};
    const std::string python = arguments.optional_text("python");
    arguments.erase("python");
    arguments.erase(shapes_option);
    request.module = {model.name.text, canonical_text(arguments), python, "", model.exports};
  }
  const Value* shapes = model.option(shapes_option);
  for (const Value& shape : shapes != nullptr ? shapes->as_list() : std::vector<Value>()) {
    if (!shape.is_list()) {
      shape.fail("expected a list for each input, batch included, as in [[1, 128], [1, 128]].");
    }
    request.shapes.emplace_back();
    for (const Value& size : shape.items) {
      request.shapes.back().push_back(size.as_integer(1, 1 << 30));
    }
  }
  return request;
}

ImportRequest import_request(const Settings& settings) {
  ImportRequest request = import_request(settings.model);
  const bool classifies = settings.loss == "cross_entropy";
  request.training = settings.task != "inference";
  request.cross_entropy = classifies && settings.has_backward();
  request.input = settings.input.value_or(request.input);
  request.classes = classifies ? settings.classes.value_or(0) : 0;
  if (request.module) {
    request.module->weights = settings.weights.path;
  }
  return request;
}

} // namespace bh::host
