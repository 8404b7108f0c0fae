// Ops that move elements about. Each is written once, for constants and for activations.
#include "importers/onnx/ops/rules.hpp"
#include "importers/onnx/tensors/indexing.hpp"

#include <algorithm>

namespace bh::importer {
namespace {

Sizes reshape_target(Call& call) {
  Sizes target = call.list_or_input("shape", 1);
  const bool zero_copies = call.whole("allowzero", 0) == 0;
  for (std::size_t i = 0; i < target.size(); ++i) {
    target[i] = target[i] == 0 && zero_copies ? call.dims().at(i) : target[i];
  }
  if (const auto open = std::ranges::find(target, -1); open != target.end()) {
    *open = 1;
    *open = count_of(call.dims()) / std::max<std::int64_t>(count_of(target), 1);
  }
  return target;
}

Sizes flatten_target(Call& call) {
  const Sizes dims = call.dims();
  const std::int64_t given = call.whole("axis", 1);
  const std::size_t axis = given == std::ssize(dims) ? dims.size() : place_of(given, dims.size());
  return {count_of(picked(dims, dim_range(0, axis))),
          count_of(picked(dims, dim_range(axis, dims.size())))};
}

Sizes squeeze_target(Call& call) {
  Sizes dims = call.dims();
  const Dims axes = places_of(call.list_or_input("axes", 1), dims.size());
  if (axes.empty()) {
    std::erase(dims, 1);
  }
  return picked(dims, without(dim_range(0, dims.size()), axes));
}

Sizes unsqueeze_target(Call& call) {
  Sizes dims = call.dims();
  const Sizes given = call.list_or_input("axes", 1);
  Dims axes = places_of(given, dims.size() + given.size());
  std::ranges::sort(axes);
  for (const std::size_t axis : axes) {
    dims.insert(dims.begin() + static_cast<std::ptrdiff_t>(axis), 1);
  }
  return dims;
}

Rule reshaping(Sizes (*target)(Call&)) {
  return {.convert = [=](Call& call) { return reshaped(call.activation(), target(call)); },
          .fold = [=](Call& call) { return reshaped(call.constant(0), target(call)); },
          .takes_integers = true};
}

template <class Tensor> Value transpose(Call& call) {
  const std::size_t rank = call.dims().size();
  Dims order = places_of(call.list("perm"), rank);
  if (order.empty()) {
    order = dim_range(0, rank);
    std::ranges::reverse(order);
  }
  require(order.size() == rank, "with a perm of another length");
  return transposed(call.get<Tensor>(), order);
}

template <class Tensor> Value expand(Call& call) {
  return expanded(call.get<Tensor>(), call.constant(1).integers());
}

template <class Tensor> Value tile(Call& call) {
  const Sizes dims = call.dims();
  const Sizes repeats = call.constant(1).integers();
  require(repeats.size() == dims.size() && !call.has(2), "with repeats of another length");
  Sizes spaced;
  Sizes grown;
  Sizes result;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    spaced.insert(spaced.end(), {1, dims[i]});
    grown.insert(grown.end(), {repeats[i], dims[i]});
    result.push_back(count_of({repeats[i], dims[i]}));
  }
  return reshaped(expanded(reshaped(call.get<Tensor>(), spaced), grown), result);
}

/// No layer is empty, so an empty part is a constant, which Concat skips.
template <class Tensor>
Value part_of(const Tensor& x, std::size_t dim, std::int64_t start, std::int64_t count,
              std::int64_t step = 1) {
  if (count == 0) {
    Sizes dims = x.dims();
    dims[dim] = 0;
    return Constant(dims, {}, x.type);
  }
  return sliced(x, dim, start, count, step);
}

template <class Tensor> Value slice(Call& call) {
  const Sizes starts = call.list_or_input("starts", 1);
  const Sizes ends = call.list_or_input("ends", 2);
  const Sizes steps = call.list_or_input("steps", 4, Sizes(starts.size(), 1));
  const Sizes dims = call.dims();
  Dims axes = places_of(call.list_or_input("axes", 3), dims.size());
  axes = axes.empty() ? dim_range(0, starts.size()) : axes;
  Tensor x = call.get<Tensor>();
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t size = dims.at(axes[i]);
    const std::int64_t step = steps.at(i);
    require(step != 0, "with a step of 0");
    const auto within = [&](std::int64_t index, std::int64_t least) {
      return std::min(std::max(index < 0 ? index + size : index, least),
                      step > 0 ? size : size - 1);
    };
    const std::int64_t start = within(starts.at(i), 0);
    const std::int64_t span = (within(ends.at(i), step > 0 ? 0 : -1) - start) * (step > 0 ? 1 : -1);
    const std::int64_t count = span > 0 ? (span - 1) / std::abs(step) + 1 : 0;
    if (count == 0 && std::is_same_v<Tensor, Activation>) {
      require(i + 1 == axes.size(), "with an empty result");
      return part_of(x, axes[i], 0, 0);
    }
    x = sliced(x, axes[i], start, count, step);
  }
  return x;
}

template <class Tensor>
std::vector<Value> parts_of(const Tensor& x, std::size_t dim, const Sizes& sizes) {
  std::vector<Value> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    require(size >= 0 && size <= x.dims()[dim] - start, "into parts that do not fit its input");
    parts.push_back(part_of(x, dim, start, size));
    start += size;
  }
  require(!parts.empty() && start == x.dims()[dim], "into parts that do not fit its input");
  return parts;
}

Sizes chunks_of(std::int64_t total, std::int64_t chunk) {
  require(chunk > 0 && total / chunk < 1 << 16, "into parts that do not fit its input");
  return followed_by(Sizes(total / chunk, chunk), Sizes(total % chunk > 0 ? 1 : 0, total % chunk));
}

template <class Tensor> Value split(Call& call) {
  const std::size_t dim = place_of(call.whole("axis", 0), call.dims().size());
  const std::int64_t total = call.dims()[dim];
  const std::int64_t count = std::ssize(call.node.outputs);
  require(call.whole("num_outputs", count) == count,
          "with another num_outputs than it has outputs");
  Sizes sizes = call.list_or_input("split", 1);
  if (sizes.empty()) {
    sizes = chunks_of(total, (total + count - 1) / count);
    sizes.resize(count);
  }
  const std::vector<Value> parts = parts_of(call.get<Tensor>(), dim, sizes);
  call.further_outputs.assign(parts.begin() + 1, parts.end());
  return parts[0];
}

Value sequence_of(const std::vector<Value>& items) {
  Value all;
  all.sequence = std::make_shared<std::vector<Value>>(items);
  return all;
}

Value with_dims(const Value& value, const Sizes& dims) {
  return value.activation ? Value(reshaped(*value.activation, dims))
                          : Value(reshaped(value.constant.value(), dims));
}

template <class Tensor> Value split_to_sequence(Call& call) {
  const Sizes dims = call.dims();
  const std::size_t dim = place_of(call.whole("axis", 0), dims.size());
  const bool squeezes = call.whole("keepdims", 1) == 0 && !call.has(1);
  const Sizes given = call.list_or_input("split", 1, {1});
  const bool is_list = call.has(1) && !call.dims(1).empty();
  std::vector<Value> parts =
      parts_of(call.get<Tensor>(), dim, is_list ? given : chunks_of(dims[dim], given.at(0)));
  for (Value& part : parts) {
    part =
        squeezes ? with_dims(part, picked(dims, without(dim_range(0, dims.size()), {dim}))) : part;
  }
  return sequence_of(parts);
}

const std::vector<Value>& items_of(const Call& call) {
  require(call.input(0).sequence != nullptr, "on anything but a sequence");
  return *call.input(0).sequence;
}

Value sequence_at(Call& call) {
  return items_of(call)[place_of(call.constant(1).integers().at(0), items_of(call).size())];
}

Value sequence_construct(Call& call) {
  call.ignore({"dtype"}); // Of an empty one.
  std::vector<Value> items;
  for (const std::size_t i : dim_range(0, call.input_count())) {
    items.push_back(call.input(i));
  }
  return sequence_of(items);
}

Value sequence_insert(Call& call) {
  require(!call.has(2), "at a position");
  return sequence_of(followed_by(items_of(call), {call.input(1)}));
}

/// It runs as a Concat of the items.
Value concat_from_sequence(Call& call) {
  std::vector<Value> items = items_of(call);
  const std::int64_t axis = call.whole("axis", 0);
  const bool stacks = call.whole("new_axis", 0) != 0;
  std::vector<const Value*> inputs;
  for (Value& item : items) {
    if (Sizes dims = item.dims(); stacks) {
      dims.insert(dims.begin() + static_cast<std::ptrdiff_t>(place_of(axis, dims.size() + 1)), 1);
      item = with_dims(item, dims);
    }
    inputs.push_back(&item);
  }
  return apply_rule(call.graph, {"Concat", "", {}, {}, {{"axis", {{axis}}}}}, inputs)[0];
}

template <class Tensor> Value concat(Call& call) {
  const std::size_t dim = place_of(call.whole("axis", 1), call.dims().size());
  const Dims others = without(dim_range(0, call.dims().size()), {dim});
  std::vector<Tensor> parts;
  for (std::size_t i = 0; i < call.input_count(); ++i) {
    if (count_of(call.dims(i)) > 0 || std::is_same_v<Tensor, Constant>) {
      require(call.dims(i).size() == call.dims().size() &&
                  picked(call.dims(i), others) == picked(call.dims(), others),
              "of shapes that do not fit each other");
      parts.push_back(call.get<Tensor>(i));
    }
  }
  require(!parts.empty(), "with an empty tensor");
  return joined(parts, dim);
}

/// A table's rows, chosen by an input of tokens.
Activation embedding(Call& call, std::size_t dim) {
  const Activation tokens = call.activation(1);
  const Sizes dims = call.dims();
  const auto input = std::ranges::find(call.graph.inputs.all, tokens.index, &Input::layer);
  require(input != call.graph.inputs.all.end() && input->kind == Input::Kind::tokens,
          "with indices that are computed from an input");
  require(dim == 0, "of tokens along another axis than the first");
  const std::int64_t out = count_of(dims) / std::max<std::int64_t>(dims[0], 1);
  input->vocabulary = std::min(input->vocabulary, dims[0]);
  View view = tokens.view;
  view.extent[0] = out;
  view.factors.push_back(factors_of(out, view.stride_of(0)));
  Activation y =
      tokens.then("embedding", {tokens.index}, view, {{"count", dims[0]}, {"out", out}},
                  {{"weight", reshaped(call.weights(0, dims.size()), {dims[0], out, 1, 1})}});
  y.type = Type::real;
  return reshaped(y, followed_by(tokens.dims(), picked(dims, dim_range(1, dims.size()))));
}

template <class Tensor> Value gather(Call& call) {
  const Sizes dims = call.dims();
  const std::size_t dim = place_of(call.whole("axis", 0), dims.size());
  if (!call.input(1).constant) {
    require(call.input(0).constant.has_value(), "with indices that are computed from an input");
    return embedding(call, dim);
  }
  Sizes result = followed_by(picked(dims, dim_range(0, dim)), call.dims(1));
  result = followed_by(result, picked(dims, dim_range(dim + 1, dims.size())));
  // Indices that are only repeated, as positions are for each sample, are looked up once.
  Constant distinct = call.constant(1);
  Sizes compact = result;
  for (std::size_t i = 0; i < distinct.sizes.size() && call.constant(1).count() > 0; ++i) {
    compact[dim + i] = distinct.sizes[i] = distinct.is_uniform_along(i) ? 1 : distinct.sizes[i];
  }
  Sizes indices = distinct.integers();
  for (std::int64_t& index : indices) {
    index = static_cast<std::int64_t>(place_of(index, dims[dim]));
  }
  return expanded(reshaped(gathered(call.get<Tensor>(), dim, indices), compact), result);
}

Value pad(Call& call) {
  Activation x = call.activation();
  const std::string mode = call.text("mode", "constant");
  require(mode == "constant" || mode == "reflect" || mode == "edge" || mode == "wrap",
          "with the mode " + mode);
  const Sizes pads = call.list_or_input(call.opset() < 2 ? "paddings" : "pads", 1);
  const double value = call.real_or_input("value", 2, 0);
  const Dims axes =
      call.has(3) ? places_of(call.constant(3).integers(), x.rank()) : dim_range(0, x.rank());
  require(pads.size() == 2 * axes.size(), "with pads of another length");
  for (std::size_t i = 0; i < axes.size(); ++i) {
    x = padded(x, axes[i], pads[i], pads[i + axes.size()], mode, value);
  }
  return x;
}

/// DepthToSpace and SpaceToDepth.
Value move_blocks(Call& call) {
  const Sizes dims = call.dims();
  const std::int64_t block = call.whole("blocksize", 0);
  require(dims.size() == 4 && block > 0 && block < 1 << 12, "on anything but 2-D images");
  const auto [n, c, h, w] = std::tie(dims[0], dims[1], dims[2], dims[3]);
  const std::int64_t area = block * block;
  const auto moved = [&](const Sizes& parts, const Dims& order, const Sizes& result) {
    return reshaped(transposed(reshaped(call.activation(), parts), order), result);
  };
  if (call.node.op == "SpaceToDepth") {
    return moved({n, c, h / block, block, w / block, block}, {0, 3, 5, 1, 2, 4},
                 {n, c * area, h / block, w / block});
  }
  const std::string mode = call.text("mode", "DCR");
  require(mode == "DCR" || mode == "CRD", "with the mode " + mode);
  const Sizes result{n, c / area, h * block, w * block};
  return mode == "DCR" ? moved({n, block, block, c / area, h, w}, {0, 3, 4, 1, 5, 2}, result)
                       : moved({n, c / area, block, block, h, w}, {0, 1, 4, 2, 5, 3}, result);
}

/// PyTorch's TorchScript exporter stores equal parameters once, and gives each its own name again
/// by an Identity. One that modules really share is read under a single name.
Value identity(Call& call) {
  Value value = call.input(0);
  const std::string& name = call.node.outputs[0];
  if (const File& file = call.graph.file;
      file.from_pytorch && !file.from_module && file.constants.contains(call.node.inputs[0])) {
    Origin& origin = value.constant->origin;
    const bool is_named = origin.name.find("::") == std::string::npos && !name.starts_with('/');
    origin.name = is_named && !origin.name.empty() ? name : origin.name;
    origin.tensor = is_named && !origin.tensor.empty() ? name : origin.tensor;
    origin.merged = !is_named;
  }
  return value;
}

Rule moving(Handler convert, Handler fold = {}) {
  return {.convert = std::move(convert), .fold = std::move(fold), .takes_integers = true};
}

} // namespace

Rules shape_rules() {
  return {{"Identity", {identity, identity, true, true}},
          {"Reshape", reshaping(reshape_target)},
          {"Flatten", reshaping(flatten_target)},
          {"Squeeze", reshaping(squeeze_target)},
          {"Unsqueeze", reshaping(unsqueeze_target)},
          {"Transpose", moving(transpose<Activation>, transpose<Constant>)},
          {"Expand", moving(expand<Activation>, expand<Constant>)},
          {"Tile", moving(tile<Activation>, tile<Constant>)},
          {"Slice", moving(slice<Activation>, slice<Constant>)},
          {"Split", moving(split<Activation>, split<Constant>)},
          {"SplitToSequence", moving(split_to_sequence<Activation>, split_to_sequence<Constant>)},
          {"SequenceAt", moving(sequence_at)},
          {"SequenceEmpty", moving(sequence_construct)},
          {"SequenceConstruct", moving(sequence_construct)},
          {"SequenceInsert", moving(sequence_insert)},
          {"ConcatFromSequence", moving(concat_from_sequence)},
          {"Concat", moving(concat<Activation>, concat<Constant>)},
          {"Gather", moving(gather<Activation>, gather<Constant>)},
          {"Pad", moving(pad)},
          {"DepthToSpace", moving(move_blocks)},
          {"SpaceToDepth", moving(move_blocks)}};
}

} // namespace bh::importer
