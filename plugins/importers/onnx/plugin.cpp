// Reads ONNX files: the graph is translated at the size that the host asks for, and what its
// outputs need of the layers is sent.
#include "importers/onnx/model/notes.hpp"
#include "importers/onnx/model/sending.hpp"
#include "importers/onnx/model/weights.hpp"
#include "importers/onnx/translate.hpp"

#include <bench_host/descriptors.hpp>
#include <bench_host/plugin.hpp>

namespace bh::importer {
namespace {

struct Reading {
  std::unique_ptr<Translation> graph;
  Outputs outputs = {};
  Names notes = {};
};

Reading read_graph(const File& file, const Request& request, bool batched) {
  Inputs inputs = plan_inputs(file, request, batched);
  const std::string hint =
      !inputs.replaced.empty()
          ? ". It was exported for an input of the shape " + list_text(inputs.replaced)
      : !inputs.assumed.empty()
          ? ". Its input's size is open, and " + list_text(inputs.assumed) + " was taken"
          : "";
  Reading reading{std::make_unique<Translation>(file, request.training, inputs)};
  translate(*reading.graph);
  if (!reading.graph->to_invert.empty()) {
    for (Input& input : inputs.all) {
      input.inverted = reading.graph->to_invert.contains(input.name);
    }
    reading.graph = std::make_unique<Translation>(file, request.training, inputs);
    translate(*reading.graph);
  }
  try {
    reading.outputs = collect_outputs(*reading.graph);
  } catch (const Refusal& refusal) {
    throw Refusal(refusal.what() + hint);
  }
  return reading;
}

/// If the graph works across its inputs' first dimension, that is no batch, unless it is open.
Reading read_either_way(const File& file, const Request& request) {
  std::optional<Reading> batched;
  std::string reason;
  try {
    batched = read_graph(file, request, true);
  } catch (const Refusal& refusal) {
    reason = refusal.what();
  }
  const bool is_known =
      !request.shapes.empty() ||
      (!file.inputs.empty() && !file.inputs[0].dims.empty() && file.inputs[0].dims[0] > 1);
  const bool is_complete = batched && (batched->outputs.left_out.empty() || request.shapes.empty());
  if (is_known && !is_complete && !file.from_module) {
    try {
      Reading whole = read_graph(file, request, false);
      if (!batched || whole.outputs.kept.size() > batched->outputs.kept.size()) {
        whole.notes.emplace_back(
            "the graph mixes the entries along its input's first dimension, so "
            "that is no batch: each sample is a whole input.");
        return whole;
      }
    } catch (const Refusal&) {
      require(batched.has_value(), reason); // The first reason concerns more files.
    }
  }
  require(batched.has_value(), reason);
  return std::move(*batched);
}

void fit_first_output(Reading& reading, const Request& request) {
  std::vector<Output>& kept = reading.outputs.kept;
  Activation& scores = kept[0].value;
  if (request.classes > 0 && request.classes != scores.view.extent[0]) {
    const std::string before = std::to_string(scores.view.extent[0]);
    if (!replace_head(scores, request.classes)) {
      return;
    }
    kept.resize(1);
    reading.notes.push_back("its last layer, which had " + before +
                            " outputs, is replaced by a new one for " +
                            std::to_string(request.classes) + " classes.");
  }
  if (request.cross_entropy && scores.view.extent[0] > 1 && drop_final_softmax(scores)) {
    kept.erase(
        std::remove_if(kept.begin() + 1, kept.end(),
                       [&](const Output& other) { return other.value.index == scores.index; }),
        kept.end());
    reading.notes.emplace_back(
        "its final softmax is left out, since cross entropy applies its own.");
  }
}

void finish(Reading& reading, const Request& request) {
  Translation& graph = *reading.graph;
  Layers& layers = graph.layers;
  absorb_parameters(layers, reading.outputs.layers());
  fit_first_output(reading, request);
  const Dims outputs = reading.outputs.layers();
  const Input& first = graph.inputs.all[graph.inputs.first];
  require(layers.needed_for(outputs).contains(first.layer),
          "no output depends on its first input, " + first.name);
  for (const Input& input : graph.inputs.all) {
    layers[input.layer].name = input.name;
  }
  name_layers(layers, outputs);
  layers[first.layer].name = "input";
  tie_parameters(layers, outputs, request.training);
  if (!graph.inputs.assumed.empty()) {
    const Sizes& shape = graph.inputs.assumed;
    reading.notes.push_back("its input's size is open, and " +
                            list_text({shape.begin() + 1, shape.end()}) +
                            " is taken unless `input` says otherwise.");
  }
  for (const std::string& reason : reading.outputs.left_out) {
    reading.notes.push_back("its output " + reason + ".");
  }
  if (request.training) {
    reading.notes = followed_by(reading.notes, training_notes(graph, reading.outputs));
  }
}

void import_file(const char* path, const Request& request, const bh_model_sink& sink,
                 const bh_array_sink* arrays) {
  try {
    const File file = read_file(path);
    Reading reading = read_either_way(file, request);
    finish(reading, request);
    send_model(*reading.graph, reading.outputs, sink);
    if (arrays != nullptr) {
      send_arrays(*reading.graph, reading.outputs, *arrays);
    }
    for (const std::string& note : reading.notes) {
      sink.note(sink.user, note.c_str());
    }
  } catch (const Refusal& refusal) {
    throw Unsupported(refusal.what() + std::string("."));
  }
}

Request request_of(const bh_import_request& raw) {
  Request request{(raw.flags & BH_IMPORT_TRAINING) != 0, (raw.flags & BH_IMPORT_CROSS_ENTROPY) != 0,
                  Sizes(raw.input, raw.input + raw.input_rank), raw.classes};
  for (const bh_array& array : read_descriptors(raw.arrays, raw.array_count)) {
    request.shapes.emplace_back(array.dims, array.dims + array.rank);
  }
  return request;
}

constexpr bh_importer_table plain_table{
    [](const char* path, const bh_model_sink* sink, bh_error* error) {
      return guard(error, [&] { import_file(path, {}, *sink, nullptr); });
    }};

constexpr bh_importer_2_table requested_table{[](const char* path, const bh_import_request* request,
                                                 const bh_model_sink* sink,
                                                 const bh_array_sink* arrays, bh_error* error) {
  return guard(error,
               [&] { import_file(path, request_of(read_descriptor(request)), *sink, arrays); });
}};

} // namespace
} // namespace bh::importer

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::importer::plain_table, bh::importer::requested_table>(
      {.name = "onnx",
       .version = BH_VERSION,
       .description = "Reads models and their weights from .onnx files"});
}
