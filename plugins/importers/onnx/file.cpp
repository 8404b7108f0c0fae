// ONNX's own checker refuses files newer than itself, so only its message definitions are used.
#include "importers/onnx/file.hpp"

#include <bench_host/error.hpp>
#include <bench_host/numeric.hpp>

#include <onnx/onnx_pb.h>

#include <cmath>
#include <cstring>
#include <fstream>
#include <utility>

namespace bh::importer {
namespace {

namespace fs = std::filesystem;
using Proto = onnx::TensorProto;

std::string external_bytes(const Proto& tensor, const fs::path& folder, std::uint64_t size) {
  std::map<std::string, std::string> about;
  for (const auto& entry : tensor.external_data()) {
    about[entry.key()] = entry.value();
  }
  const fs::path name = fs::path(about["location"]).lexically_normal();
  if (name.empty() || !name.is_relative() || *name.begin() == "..") {
    throw Error("its data file \"" + about["location"] + "\" is not in the model's folder.");
  }
  std::error_code absent;
  const std::uint64_t whole = fs::file_size(folder / name, absent);
  const std::uint64_t offset = std::strtoull(about["offset"].c_str(), nullptr, 10);
  if (absent || offset > whole || size > whole - offset) {
    throw Error("its data file " + (folder / name).string() +
                (absent ? " is missing." : " is cut short."));
  }
  std::string bytes(size, '\0');
  std::ifstream file(folder / name, std::ios::binary);
  if (!file.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), std::ssize(bytes))) {
    throw Error("cannot read " + name.string() + ".");
  }
  return bytes;
}

/// Values of the type Stored, from raw bytes or else from `listed`.
template <class Stored, class Result = double>
std::vector<Result> decode(const Proto& tensor, const fs::path& folder, const auto& listed) {
  const auto count =
      static_cast<std::size_t>(count_of({tensor.dims().begin(), tensor.dims().end()}));
  const bool outside = tensor.data_location() == Proto::EXTERNAL;
  const std::string loaded = outside ? external_bytes(tensor, folder, count * sizeof(Stored)) : "";
  const std::string& raw = outside ? loaded : tensor.raw_data();
  require(raw.empty() ? std::cmp_equal(listed.size(), count) : raw.size() == count * sizeof(Stored),
          "whose values do not fit its shape");
  // A list holds narrow types in the low bytes of its numbers.
  const char* source = raw.empty() ? reinterpret_cast<const char*>(listed.data()) : raw.data();
  const std::size_t step = raw.empty() ? sizeof(*listed.data()) : sizeof(Stored);
  std::vector<Result> values(count);
  for (Result& result : values) {
    Stored value{};
    std::memcpy(static_cast<void*>(&value), source, sizeof value);
    result = static_cast<Result>(value);
    if constexpr (std::is_same_v<Stored, double>) {
      require(std::isinf(result) == std::isinf(value), "whose values exceed float32's range");
    }
    source += step;
  }
  return values;
}

Constant read_tensor(const Proto& tensor, const fs::path& folder) {
  const Sizes dims(tensor.dims().begin(), tensor.dims().end());
  const auto& narrow = tensor.int32_data();
  switch (tensor.data_type()) {
  case Proto::FLOAT:
    return {dims, decode<float, float>(tensor, folder, tensor.float_data())};
  case Proto::DOUBLE:
    return {dims, decode<double, float>(tensor, folder, tensor.double_data())};
  case Proto::FLOAT16:
    return {dims, decode<Half, float>(tensor, folder, narrow)};
  case Proto::BFLOAT16:
    return {dims, decode<BFloat, float>(tensor, folder, narrow)};
  case Proto::INT64:
    return {dims, decode<std::int64_t>(tensor, folder, tensor.int64_data()), Type::whole};
  case Proto::INT32:
    return {dims, decode<std::int32_t>(tensor, folder, narrow), Type::whole};
  case Proto::INT8:
    return {dims, decode<std::int8_t>(tensor, folder, narrow), Type::narrow};
  case Proto::UINT8:
  case Proto::BOOL:
    return {dims, decode<std::uint8_t>(tensor, folder, narrow), *type_of(tensor.data_type())};
  default:
    throw Refusal("of the data type " + std::to_string(tensor.data_type()));
  }
}

/// Sines and cosines of positions, as in rotary embeddings, are 0 and 1 at the first.
bool is_table_of_sines(const Constant& table) {
  const std::vector<float>& all = *table.reals;
  const std::int64_t row = table.sizes.back();
  return row >= 4 && row < std::ssize(all) &&
         std::all_of(
             all.begin(), all.begin() + row, [](float x) { return x == 0 || x == 1; }) &&
         std::ranges::all_of(
             all, [](float x) { return std::abs(x) <= 1; }) &&
         std::ranges::max(all) > 0.8F;
}

/// A file does not say what is trained. Single numbers are taken not to be, nor are masks, grids
/// and strides, whose values are all whole or halves. Fresh parameters are one small number.
bool looks_trained(const Constant& values) {
  const std::vector<float>& all = *values.reals;
  const auto is_round = [](float value) { return std::round(2 * value) == 2 * value; };
  return all.size() > 1 &&
         (values.is_filled() ? std::abs(all[0]) <= 1 || !is_round(all[0])
                             : !std::ranges::all_of(all, is_round) && !is_table_of_sines(values));
}

Origin origin_of(const std::string& name, const Constant& values) {
  const bool declared = name.ends_with(".weight") || name.ends_with(".bias");
  return values.type == Type::real ? Origin{.name = name,
                                            .trained = declared || looks_trained(values),
                                            .declared = declared,
                                            .tensor = name,
                                            .tensor_dims = values.sizes}
                                   : Origin();
}

/// export_module.py gives each tensor of the module's state a role.
Origin origin_in_module(Origin origin, const std::string& role) {
  origin.trained = role == "trained" || role == "frozen";
  origin.frozen = role == "frozen";
  origin.declared = origin.exact = true;
  return origin;
}

class Parser {
public:
  Parser(File& file, fs::path folder) : file_(file), folder_(std::move(folder)) {}

  Graph read_outermost(const onnx::GraphProto& proto) {
    Graph graph{{}, {}, names_of(proto.output())};
    for (const Proto& tensor : proto.initializer()) {
      store(tensor.name(), tensor, true);
    }
    for (const onnx::NodeProto& node : proto.node()) {
      if (node.op_type() == "Constant" && node.attribute_size() == 1 && node.output_size() == 1 &&
          node.attribute(0).has_t()) {
        // Some converters keep all weights in such nodes.
        store(node.output(0), node.attribute(0).t(),
              proto.initializer().empty() && !file_.from_module);
      } else {
        graph.nodes.push_back(read(node));
      }
    }
    return graph;
  }

private:
  static Names names_of(const google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>& values) {
    Names names;
    for (const onnx::ValueInfoProto& value : values) {
      names.push_back(value.name());
    }
    return names;
  }

  /// Nothing if it cannot be read. The node that has it is then refused, if an output needs it.
  std::optional<Constant> read(const Proto& tensor, bool may_be_trained) const {
    try {
      Constant values = read_tensor(tensor, folder_);
      values.origin = may_be_trained ? origin_of(tensor.name(), values) : Origin();
      return values;
    } catch (const Refusal&) {
      return std::nullopt;
    }
  }

  /// Its names may recur in other subgraphs, so its constants stay nodes.
  Graph read(const onnx::GraphProto& proto) {
    Graph graph{{}, names_of(proto.input()), names_of(proto.output())};
    for (const Proto& tensor : proto.initializer()) {
      graph.nodes.push_back(
          {"Constant", "", {}, {tensor.name()}, {{"value", {.tensor = read(tensor, true)}}}});
    }
    for (const onnx::NodeProto& node : proto.node()) {
      graph.nodes.push_back(read(node));
    }
    return graph;
  }

  void store(const std::string& name, const Proto& tensor, bool may_be_trained) {
    try {
      Constant values = read_tensor(tensor, folder_);
      values.origin = may_be_trained ? origin_of(name, values) : Origin{name};
      if (file_.from_module && values.type == Type::real) {
        values.origin = origin_in_module(values.origin, tensor.doc_string());
      }
      file_.constants.insert_or_assign(name, std::move(values));
    } catch (const Refusal& refusal) {
      file_.unreadable[name] = refusal.what();
    }
  }

  Node read(const onnx::NodeProto& proto) {
    const bool standard = proto.domain().empty() || proto.domain() == "ai.onnx";
    Node node{(standard ? "" : proto.domain() + ".") + proto.op_type(),
              proto.name(),
              {proto.input().begin(), proto.input().end()},
              {proto.output().begin(), proto.output().end()},
              {}};
    for (const onnx::AttributeProto& given : proto.attribute()) {
      Attribute& attribute = node.attributes[given.name()];
      attribute.integers.assign(given.ints().begin(), given.ints().end());
      attribute.reals.assign(given.floats().begin(), given.floats().end());
      attribute.text = given.s();
      if (given.has_i() || given.type() == onnx::AttributeProto::INT) {
        attribute.integers = {given.i()};
      } else if (given.has_f() || given.type() == onnx::AttributeProto::FLOAT) {
        attribute.reals = {given.f()};
      } else if (given.has_g()) {
        attribute.graphs.push_back(read(given.g()));
      } else if (given.has_t()) {
        attribute.tensor = read(given.t(), false);
      }
    }
    return node;
  }

  File& file_;
  fs::path folder_;
};

DeclaredInput read_input(const onnx::ValueInfoProto& proto) {
  const auto& tensor = proto.type().tensor_type();
  DeclaredInput input{proto.name(), type_of(tensor.elem_type()), tensor.has_shape()};
  for (const auto& dim : tensor.shape().dim()) {
    input.dims.push_back(std::max<std::int64_t>(dim.dim_value(), 0));
    input.symbols.push_back(dim.dim_param());
  }
  return input;
}

} // namespace

std::optional<Type> type_of(std::int64_t data_type) {
  static const std::map<std::int64_t, Type> types{
      {Proto::FLOAT, Type::real},    {Proto::DOUBLE, Type::real},   {Proto::FLOAT16, Type::real},
      {Proto::BFLOAT16, Type::real}, {Proto::INT64, Type::whole},   {Proto::INT32, Type::whole},
      {Proto::INT16, Type::narrow},  {Proto::UINT16, Type::narrow}, {Proto::INT8, Type::narrow},
      {Proto::UINT8, Type::narrow},  {Proto::BOOL, Type::boolean}};
  return types.contains(data_type) ? std::optional(types.at(data_type)) : std::nullopt;
}

File read_file(const fs::path& path) {
  onnx::ModelProto model;
  std::ifstream stream(path, std::ios::binary);
  if (!stream || !model.ParseFromIstream(&stream) || !model.has_graph()) {
    throw Error(stream.is_open() ? "this is not an ONNX file, or it is cut short."
                                 : "cannot read it.");
  }
  File file;
  file.from_pytorch = model.producer_name() == "pytorch";
  file.from_module = model.domain() == "bench-host.module";
  for (const auto& set : model.opset_import()) {
    file.opset = set.domain().empty() || set.domain() == "ai.onnx" ? set.version() : file.opset;
  }
  file.graph = Parser(file, path.parent_path()).read_outermost(model.graph());
  for (const auto& input : model.graph().input()) {
    if (!file.constants.contains(input.name()) && !file.unreadable.contains(input.name())) {
      file.inputs.push_back(read_input(input));
    }
  }
  for (const auto& output : model.graph().output()) {
    if (output.type().tensor_type().elem_type() == Proto::BFLOAT16) {
      file.bfloat16_outputs.push_back(output.name());
    }
  }
  return file;
}

} // namespace bh::importer
