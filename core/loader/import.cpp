// The child replies in lines of JSON. A "values" line is followed by that array's bytes.
#include "loader/import.hpp"

#include "base/child.hpp"
#include "base/json.hpp"
#include "base/yaml.hpp"
#include "loader/library.hpp"

namespace bh::host {
namespace {

ImportedModel import_in_child(const std::string& importer, const std::filesystem::path& file) {
  const Location where{file.string()};
  Child child("import");
  child.channel().send(to_line({{"importer", importer}, {"file", file.string()}}));
  ImportedModel model;
  constexpr int most_silent_seconds = 600;
  while (const auto line = child.receive(most_silent_seconds)) {
    const Json message = Json::parse(*line);
    if (message.contains("error")) {
      where.fail(message["error"]);
    } else if (message.contains("note")) {
      model.notes.push_back(message["note"]);
    } else if (message.contains("model")) {
      model.file = parse_yaml_argument(message["model"], file.string());
    } else {
      std::vector<float>& values = model.values[message["values"]];
      values.resize(message["count"]);
      child.channel().receive_bytes(std::as_writable_bytes(std::span(values)));
    }
  }
  if (const std::string ending = child.wait(); !ending.empty() || !model.file.is_map()) {
    where.fail("its importer " + (ending.empty() ? "gave no model" : ending) + ".");
  }
  return model;
}

} // namespace

const ImportedModel& import_model(const std::string& importer, const std::filesystem::path& file) {
  static std::map<std::filesystem::path, ImportedModel> known;
  const auto found = known.find(file);
  return (found != known.end() ? found : known.emplace(file, import_in_child(importer, file)).first)
      ->second;
}

void serve_import(Channel& channel) {
  const Json request = Json::parse(channel.receive().value_or(""));
  const bh_model_sink sink{
      &channel,
      [](void* user, const char* yaml) {
        static_cast<Channel*>(user)->send(to_line({{"model", yaml}}));
      },
      [](void* user, const char* name, const float* values, std::uint64_t count) {
        static_cast<Channel*>(user)->send(to_line({{"values", name}, {"count", count}}));
        static_cast<Channel*>(user)->send_bytes(std::as_bytes(std::span(values, count)));
      },
      [](void* user, const char* text) {
        static_cast<Channel*>(user)->send(to_line({{"note", text}}));
      }};
  try {
    call(load_table<bh_importer_table>(request["importer"].get<std::string>()).read,
         request["file"].get<std::string>().c_str(), &sink);
  } catch (const Error& error) {
    channel.send(to_line({{"error", error.what()}}));
  }
}

} // namespace bh::host
