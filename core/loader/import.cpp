// The child replies in lines of JSON. One that names values is followed by their bytes.
#include "loader/import.hpp"

#include "base/child.hpp"
#include "base/yaml.hpp"
#include "graph/model_inputs.hpp"
#include "loader/library.hpp"
#include "loader/torch_module.hpp"

#include <bench_host/descriptors.hpp>

namespace bh::host {
namespace {

/// It has one of its optional fields.
struct ImportReply {
  std::optional<std::string> error = {};
  std::optional<std::string> note = {};
  std::optional<std::string> model = {};
  std::optional<FileArray> input = {};
  std::optional<FileArray> output = {};
  std::optional<std::string> values = {};
  std::uint64_t count = 0;
  BH_FIELDS(error, note, model, input, output, values, count)
};

ImportedModel import_in_child(ImportRequest request) {
  const Location where{request.module ? request.module->name : request.file};
  ImportedModel model;
  if (request.module) {
    const ModuleExport exported = export_module(request);
    request.file = exported.folder / "model.onnx";
    model.notes = exported.notes;
  }
  Child child("import");
  child.channel().send(write_json(request));
  constexpr int most_silent_seconds = 600;
  while (const auto line = child.receive(most_silent_seconds)) {
    const auto reply = read_message<ImportReply>(*line);
    if (reply.error) {
      where.fail(*reply.error);
    } else if (reply.note) {
      model.notes.push_back(*reply.note);
    } else if (reply.model) {
      model.file = parse_yaml_argument(*reply.model, where.source);
    } else if (reply.values) {
      std::vector<float>& values = model.values[*reply.values];
      values.resize(reply.count);
      child.channel().receive_bytes(std::as_writable_bytes(std::span(values)));
    } else {
      (reply.input ? model.inputs : model.outputs)
          .push_back(reply.input ? *reply.input : reply.output.value());
    }
  }
  if (const std::string ending = child.wait(); !ending.empty() || !model.file.is_map()) {
    where.fail("its importer " + (ending.empty() ? "gave no model" : ending) + ".");
  }
  return model;
}

/// Requests that only spell out what the file chose are for the same model.
std::vector<ImportRequest> equivalents_of(const ImportRequest& request, const Value& file) {
  std::vector<ImportRequest> all{request, request, request};
  if (const Value* input = file.find("input"); input != nullptr && request.input.empty()) {
    all[1].input = all[2].input = read_input_sizes(*input);
  }
  if (const Value* classes = file.find("classes"); classes != nullptr && request.classes == 0) {
    all[2].classes = classes->as_integer(0, INT32_MAX);
  }
  return all;
}

void send_reply(void* channel, const ImportReply& reply) {
  static_cast<Channel*>(channel)->send(write_json(reply));
}

FileArray file_array_of(const bh_array* raw) {
  const bh_array array = read_descriptor(raw);
  return {array.name,
          array.batch,
          {array.dims, array.dims + array.rank},
          {array.counts, array.counts + array.loop_count},
          {array.strides, array.strides + array.loop_count},
          array.inverted != 0,
          array.number};
}

void call_importer(const ImportRequest& request, const bh_model_sink& sink) {
  const auto* table = optional_table<bh_importer_2_table>(request.importer);
  if (table == nullptr) {
    call(load_table<bh_importer_table>(request.importer).read, request.file.c_str(), &sink);
    return;
  }
  std::vector<bh_array> arrays(request.shapes.size());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    arrays[i].size = sizeof(bh_array);
    arrays[i].name = "";
    arrays[i].dims = request.shapes[i].data();
    arrays[i].rank = request.shapes[i].size();
  }
  const std::uint32_t flags = (request.training ? BH_IMPORT_TRAINING : 0) |
                              (request.cross_entropy ? BH_IMPORT_CROSS_ENTROPY : 0);
  const bh_import_request raw{sizeof raw,           flags,           request.input.data(),
                              request.input.size(), request.classes, arrays.data(),
                              arrays.size()};
  const bh_array_sink array_sink{
      sink.user,
      [](void* user, const bh_array* array) { send_reply(user, {.input = file_array_of(array)}); },
      [](void* user, const bh_array* array) {
        send_reply(user, {.output = file_array_of(array)});
      }};
  call(table->read, request.file.c_str(), &raw, &sink, &array_sink);
}

} // namespace

const ImportedModel& import_model(const ImportRequest& request) {
  static std::map<std::string, std::shared_ptr<const ImportedModel>> models;
  static std::map<std::string, std::string> faults;
  const std::string key = write_json(request);
  if (!models.contains(key) && !faults.contains(key)) {
    try {
      const auto model = std::make_shared<const ImportedModel>(import_in_child(request));
      for (const ImportRequest& equivalent : equivalents_of(request, model->file)) {
        models.emplace(write_json(equivalent), model);
        if (request.module) {
          share_export(request, equivalent);
        }
      }
    } catch (const InputError& error) {
      faults[key] = error.what();
    }
  }
  if (faults.contains(key)) {
    throw InputError(faults[key]);
  }
  return *models[key];
}

void serve_import(Channel& channel) {
  const bh_model_sink sink{
      &channel, [](void* user, const char* yaml) { send_reply(user, {.model = yaml}); },
      [](void* user, const char* name, const float* values, std::uint64_t count) {
        send_reply(user, {.values = name, .count = count});
        static_cast<Channel*>(user)->send_bytes(std::as_bytes(std::span(values, count)));
      },
      [](void* user, const char* text) { send_reply(user, {.note = text}); }};
  try {
    call_importer(read_message<ImportRequest>(channel.receive().value_or("")), sink);
  } catch (const Error& error) {
    send_reply(&channel, {.error = error.what()});
  }
}

} // namespace bh::host
