#include "scenario/module_choice.hpp"

#include "loader/torch_module.hpp"

#include <fmt/format.h>

namespace bh::host {

bool is_module(const Choice& model) {
  return names_module(model.name.text) || names_module(model.path.filename());
}

void locate_module(Choice& model, const Catalog& catalog) {
  Value& name = model.name;
  if (!name.text.starts_with("timm:") && !name.text.starts_with("torchvision:")) {
    Value file = name;
    file.text = names_module(name.text) ? name.text : model.path.string();
    const std::size_t colon = file.text.rfind(".py:");
    const std::string function = colon != std::string::npos ? file.text.substr(colon + 3) : "";
    file.text.resize(file.text.size() - function.size());
    model.path = model.path.extension() == ".py" ? model.path : file.as_path();
    if (std::error_code unreadable; !std::filesystem::is_regular_file(model.path, unreadable)) {
      name.fail(fmt::format("there is no file {}.", model.path.string()));
    }
    name.text = model.path.filename().string() + function;
    name.kind = Value::Kind::scalar;
  }
  const PluginEntry* importer = catalog.find("importer", "onnx");
  if (importer == nullptr || !importer->unavailable.empty()) {
    name.fail(fmt::format("PyTorch modules need the onnx plugin, which is unavailable: {}.",
                          importer != nullptr ? importer->unavailable : "it is not installed"));
  }
  model.importer = importer->file;
  model.exports = exports_folder();
}

} // namespace bh::host
