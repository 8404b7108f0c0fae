#include "importers/onnx/constants.hpp"

#include <functional>
#include <set>

namespace bh::importer {
namespace {

/// Exporters fill in a bias of zeros like this. Anything much larger is no such thing.
constexpr std::int64_t most_filled = 1 << 24;

struct Known {
  const onnx::NodeProto& node;
  Attributes attributes;
  const std::vector<SharedConstant>& inputs;
  const std::filesystem::path& folder;

  const Constant* optional(std::size_t i) const {
    return i < inputs.size() ? inputs[i].get() : nullptr;
  }
  const Constant& at(std::size_t i) const {
    require(optional(i) != nullptr, "an input is missing");
    return *inputs[i];
  }
  const Sizes& list(std::size_t i) const {
    require(at(i).dims.size() <= 1 && at(i).reals.empty(), "on anything but a shape");
    return at(i).whole;
  }
};

Constant list_of(const Sizes& values) { return {{std::ssize(values)}, {}, values}; }

Constant literal(const Known& known) {
  require(known.node.attribute_size() == 1, "without one value");
  const onnx::AttributeProto& value = known.node.attribute(0);
  if (value.name() == "value_floats") {
    return {{value.floats_size()}, {value.floats().begin(), value.floats().end()}};
  }
  return value.name() == "value_int"     ? Constant{{}, {}, {value.i()}}
         : value.name() == "value_float" ? Constant{{}, {value.f()}}
         : value.name() == "value_ints"  ? list_of(known.attributes.list("value_ints"))
                                         : read_constant(value.t(), known.folder);
}

Constant part_of(const Sizes& values, std::int64_t start, std::int64_t end) {
  const auto within = [&](std::int64_t i) {
    return values.begin() +
           std::clamp<std::int64_t>(i < 0 ? i + std::ssize(values) : i, 0, std::ssize(values));
  };
  return list_of({within(start), std::max(within(start), within(end))});
}

Constant slice(const Known& known) {
  require(known.optional(4) == nullptr || known.at(4).scalar() == 1, "with a step");
  return part_of(known.list(0), known.list(1).at(0), known.list(2).at(0));
}

Constant gather(const Known& known) {
  Constant picked{known.at(1).dims};
  for (const std::int64_t index : known.list(1)) {
    picked.whole.push_back(known.list(0)[place_of(index, known.list(0).size())]);
  }
  return picked;
}

Constant concat(const Known& known) {
  Sizes joined;
  for (std::size_t i = 0; i < known.inputs.size(); ++i) {
    std::ranges::copy(known.list(i), std::back_inserter(joined));
  }
  require(joined.size() < 100, "a shape is too long");
  return list_of(joined);
}

Constant filled(const Constant& value, const Sizes& dims) {
  require(count_of(dims) <= most_filled && count_of(value.dims) == 1, "of anything but one number");
  return value.reals.empty()
             ? Constant{dims, {}, Sizes(count_of(dims), value.whole[0])}
             : Constant{dims, std::vector(count_of(dims), value.reals[0]), {}, true};
}

Constant cast(Constant value, bool to_real) {
  if (to_real) {
    std::ranges::transform(std::exchange(value.whole, {}), std::back_inserter(value.reals),
                           [](auto x) { return static_cast<float>(x); });
  } else {
    std::ranges::transform(std::exchange(value.reals, {}), std::back_inserter(value.whole),
                           [](float x) {
                             require(std::abs(x) < 0x1p50, "a size is out of range");
                             return static_cast<std::int64_t>(x);
                           });
  }
  return value;
}

Constant arithmetic(const Known& known) {
  const std::string& op = known.node.op_type();
  const Sizes& left = known.list(0);
  require(known.list(1).size() == 1, "of two lists of constants");
  const std::int64_t b = known.list(1)[0];
  Constant result{known.at(0).dims};
  for (const std::int64_t a : left) {
    require(std::max(a, b) < 1 << 30 && std::min(a, b) > -(1 << 30) && (b != 0 || op != "Div"),
            "a size is out of range");
    result.whole.push_back(op == "Add" ? a + b : op == "Sub" ? a - b : op == "Mul" ? a * b : a / b);
  }
  return result;
}

Constant transpose(const Known& known) {
  const Constant& matrix = known.at(0);
  require(matrix.dims.size() == 2 && matrix.whole.empty() &&
              known.attributes.list("perm", {1, 0}) == Sizes{1, 0},
          "of a constant that is no matrix");
  return transposed(matrix);
}

Constant reshape(const Known& known) {
  Constant result = known.at(0);
  result.dims = reshaped(known.node, result.dims, known.optional(1));
  return result;
}

const std::map<std::string, std::function<Constant(const Known&)>>& folders() {
  static const std::map<std::string, std::function<Constant(const Known&)>> all{
      {"Constant", literal},
      {"Shape",
       [](const Known& k) {
         return part_of(k.at(0).dims, k.attributes.whole("start", 0),
                        k.attributes.whole("end", 99));
       }},
      {"Slice", slice},
      {"Gather", gather},
      {"Concat", concat},
      {"Expand", [](const Known& k) { return filled(k.at(0), k.list(1)); }},
      {"ConstantOfShape",
       [](const Known& k) {
         const auto* value = k.attributes.find("value");
         return filled(value != nullptr ? read_constant(value->t(), k.folder) : Constant{{}, {0}},
                       k.list(0));
       }},
      {"Cast",
       [](const Known& k) { return cast(k.at(0), is_real_type(k.attributes.whole("to", 0))); }},
      {"CastLike", [](const Known& k) { return cast(k.at(0), k.at(1).whole.empty()); }},
      {"Add", arithmetic},
      {"Sub", arithmetic},
      {"Mul", arithmetic},
      {"Div", arithmetic},
      {"Transpose", transpose},
      {"Reshape", reshape},
      {"Flatten", reshape},
      {"Squeeze", reshape},
      {"Unsqueeze", reshape}};
  return all;
}

Sizes resolved_target(Sizes target, const Sizes& dims, bool zero_copies) {
  for (std::size_t i = 0; i < target.size(); ++i) {
    target[i] = target[i] == 0 && zero_copies ? dims.at(i) : target[i];
  }
  if (const auto open = std::ranges::find(target, -1); open != target.end()) {
    *open = 1;
    *open = count_of(dims) / std::max<std::int64_t>(count_of(target), 1);
  }
  return target;
}

} // namespace

bool is_real_type(std::int64_t type) {
  using Proto = onnx::TensorProto;
  return type == Proto::FLOAT || type == Proto::DOUBLE || type == Proto::FLOAT16 ||
         type == Proto::BFLOAT16;
}

Constant transposed(const Constant& matrix) {
  const std::int64_t rows = matrix.dims.at(0);
  const std::int64_t columns = matrix.dims.at(1);
  Constant result{{columns, rows}, matrix.reals};
  for (std::int64_t i = 0; i < std::ssize(matrix.reals); ++i) {
    result.reals[i % columns * rows + i / columns] = matrix.reals[i];
  }
  return result;
}

Sizes reshaped(const onnx::NodeProto& node, const Sizes& dims, const Constant* second) {
  const Attributes attributes(node);
  const Sizes given = second != nullptr ? second->whole : attributes.list("axes");
  Sizes result;
  if (node.op_type() == "Reshape") {
    result = resolved_target(given, dims, attributes.whole("allowzero", 0) == 0);
  } else if (node.op_type() == "Flatten") {
    const auto axis = dims.begin() + static_cast<std::ptrdiff_t>(
                                         place_of(attributes.whole("axis", 1), dims.size()));
    result = {count_of({dims.begin(), axis}), count_of({axis, dims.end()})};
  } else {
    const bool adds = node.op_type() == "Unsqueeze";
    const std::size_t rank = dims.size() + (adds ? given.size() : 0);
    std::set<std::size_t> axes;
    for (const std::int64_t axis : given) {
      axes.insert(place_of(axis, rank));
    }
    for (std::size_t i = 0, next = 0; i < rank; ++i) {
      if (adds) {
        result.push_back(axes.contains(i) ? 1 : dims.at(next++));
      } else if (given.empty() ? dims[i] != 1 : !axes.contains(i)) {
        result.push_back(dims[i]);
      }
    }
  }
  require(count_of(result) == count_of(dims), "the new shape does not hold the same elements");
  return result;
}

bool can_fold(const std::string& op) { return folders().contains(op); }

Constant fold(const onnx::NodeProto& node, const std::vector<SharedConstant>& inputs,
              const std::filesystem::path& folder) {
  return folders().at(node.op_type())({node, Attributes(node), inputs, folder});
}

} // namespace bh::importer
