// Reads ONNX files. ONNX's own checker refuses files newer than itself, so only its message
// definitions are used, and shapes are worked out here.
#include "importers/onnx/ops.hpp"

#include <bench_host/plugin.hpp>

#include <fstream>

namespace bh::importer {
namespace {

/// Stands for a symbolic batch. No channel count or size is likely to be this prime.
constexpr std::int64_t any_batch = 7919;
constexpr std::int64_t usual_size = 224;

class Reader {
public:
  Reader(const onnx::ModelProto& model, std::filesystem::path folder, const bh_model_sink& sink)
      : graph_(model.graph()), folder_(std::move(folder)), sink_(sink) {
    for (const auto& set : model.opset_import()) {
      opset_ = set.domain().empty() || set.domain() == "ai.onnx" ? set.version() : opset_;
    }
    for (const onnx::TensorProto& tensor : graph_.initializer()) {
      stored_[tensor.name()] = &tensor;
    }
  }

  void run() {
    Layers layers(read_input());
    for (const onnx::NodeProto& node : graph_.node()) {
      if (node.op_type() != "Shape" && !of_shapes(node)) {
        activations_.insert(node.output().begin(), node.output().end());
      }
      try {
        visit(node, layers);
      } catch (const Refusal& refusal) {
        ++refusals_[node.op_type() + (refusal.what()[0] != '\0' ? " " : "") + refusal.what()];
      } catch (const std::out_of_range&) {
        ++refusals_[node.op_type() + " that lacks an input or a size"];
      }
    }
    std::string list;
    for (const auto& [what, count] : refusals_) {
      list += (list.empty() ? "" : "; ") + what +
              (count > 1 ? " (" + std::to_string(count) + " nodes)" : "");
    }
    require(list.empty(), "these ops are not supported: " + list);
    const auto* output = std::get_if<Activation>(&items_[graph_.output(0).name()]);
    require(output != nullptr && output->layer > 0,
            "its output is not computed from its input by ops that are supported");
    layers.send(layers.in_shape(*output), sink_);
    tell_of_differences();
  }

private:
  void note(const std::string& text) const { sink_.note(sink_.user, text.c_str()); }

  Sizes read_input() {
    std::vector<const onnx::ValueInfoProto*> inputs;
    for (const auto& input : graph_.input()) {
      if (!stored_.contains(input.name())) {
        inputs.push_back(&input);
      }
    }
    require(inputs.size() == 1 && graph_.output_size() > 0,
            "it has " + std::to_string(inputs.size()) + " inputs and " +
                std::to_string(graph_.output_size()) +
                " outputs, where one of each is needed. Weights must be stored in the file");
    Sizes dims;
    for (const auto& dim : inputs[0]->type().tensor_type().shape().dim()) {
      const bool open = dim.dim_value() <= 0;
      if (open && dims.size() > 1) {
        note("its image size is open, and " + std::to_string(usual_size) +
             " is taken unless `input` says otherwise.");
      }
      require(dim.dim_value() <= 1 << 24 && (!open || dims.size() != 1),
              "its input's channels are open, or a size is out of range");
      dims.push_back(!open ? dim.dim_value() : dims.empty() ? any_batch : usual_size);
    }
    require(dims.size() == 2 || dims.size() == 4,
            "its input is not a batch of images or of vectors");
    items_[inputs[0]->name()] = Activation{0, dims};
    activations_.insert(inputs[0]->name());
    return dims;
  }

  /// Null for what a refused node should have made.
  const Item* find(const std::string& name) {
    if (const auto found = stored_.find(name); found != stored_.end() && !items_.contains(name)) {
      try {
        items_[name] = std::make_shared<Constant>(read_constant(*found->second, folder_));
      } catch (const Refusal& refusal) {
        if (found->second->data_location() == onnx::TensorProto::EXTERNAL) {
          throw Error(refusal.what() + std::string("."));
        }
        throw Refusal("with a tensor that cannot be read: " + std::string(refusal.what()));
      }
    }
    return items_.contains(name) ? &items_[name] : nullptr;
  }

  void visit(const onnx::NodeProto& node, Layers& layers) {
    const std::string& op = node.op_type();
    require(node.domain().empty() || node.domain() == "ai.onnx", "of the domain " + node.domain());
    require((op == "Identity" || can_fold(op) || can_convert(op)) && node.output_size() > 0, "");
    std::vector<Item> inputs;
    std::vector<SharedConstant> constants;
    for (const std::string& name : node.input()) {
      const Item* item = find(name);
      if (item == nullptr) {
        // Even after a refusal, an op that only ever works on constants is known to be one too.
        require(!refusals_.empty(), "that reads " + name + ", which nothing before it gives");
        require(op == "Identity" || op == "Shape" || can_convert(op) || of_shapes(node), "");
        return;
      }
      const auto* activation = std::get_if<Activation>(&inputs.emplace_back(*item));
      if (activation == nullptr || op == "Shape" || (op == "CastLike" && inputs.size() == 2)) {
        const auto* known = std::get_if<SharedConstant>(item);
        constants.push_back(activation != nullptr
                                ? std::make_shared<Constant>(Constant{activation->dims})
                            : known != nullptr ? *known
                                               : nullptr);
      }
    }
    if (op == "Identity") {
      items_[node.output(0)] = inputs.at(0);
    } else if (constants.size() == inputs.size() && can_fold(op)) {
      items_[node.output(0)] = std::make_shared<Constant>(fold(node, constants, folder_));
    } else {
      require(can_convert(op), "");
      items_[node.output(0)] = convert(node, inputs, opset_, layers);
    }
  }

  /// Whether all of a node's inputs are constants or follow from shapes.
  bool of_shapes(const onnx::NodeProto& node) const {
    return std::all_of(node.input().begin(),
                       node.op_type() == "CastLike" && node.input_size() > 1
                           ? node.input().begin() + 1
                           : node.input().end(),
                       [&](const std::string& name) { return !activations_.contains(name); });
  }

  void tell_of_differences() const {
    bool convolves = false;
    bool normalises = false;
    bool folded = false;
    for (const onnx::NodeProto& node : graph_.node()) {
      normalises |= node.op_type() == "BatchNormalization";
      convolves |= node.op_type() == "Conv";
      // The names that PyTorch's two exporters leave where they have folded one.
      folded |= node.op_type() == "Conv" &&
                (node.input(1).starts_with("onnx::Conv") || node.output(0).starts_with("getitem"));
    }
    if (folded || (convolves && !normalises)) {
      note(std::string(
               folded
                   ? "batch norm was folded into its convolutions at export"
                   : "it has no batch norm. If the original had, that was folded away at export") +
           ", so training differs from the original's. To keep it, export with optimize=False, or "
           "with dynamo=False "
           "and do_constant_folding=False.");
    }
    if (graph_.output_size() > 1) {
      note("only the first of its outputs is computed.");
    }
  }

  const onnx::GraphProto& graph_;
  std::filesystem::path folder_;
  const bh_model_sink& sink_;
  std::int64_t opset_ = 0;
  std::map<std::string, const onnx::TensorProto*> stored_;
  std::map<std::string, Item> items_{{"", {}}};
  std::set<std::string> activations_; // Those whose values depend on the input's, made or not.
  std::map<std::string, int> refusals_;
};

void read(const std::filesystem::path& path, const bh_model_sink& sink) {
  onnx::ModelProto model;
  std::ifstream file(path, std::ios::binary);
  if (!file || !model.ParseFromIstream(&file) || !model.has_graph()) {
    throw Error(file.is_open() ? "this is not an ONNX file, or it is cut short."
                               : "cannot read it.");
  }
  try {
    Reader(model, path.parent_path(), sink).run();
  } catch (const Refusal& refusal) {
    throw Unsupported(refusal.what() + std::string("."));
  }
}

constexpr bh_importer_table table{[](const char* path, const bh_model_sink* sink, bh_error* error) {
  return guard(error, [&] { read(path, *sink); });
}};

} // namespace
} // namespace bh::importer

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::importer::table>(
      {.name = "onnx",
       .version = BH_VERSION,
       .description = "Reads models and their weights from .onnx files"});
}
