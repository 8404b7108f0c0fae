#include "importers/onnx/inputs.hpp"

#include <algorithm>
#include <set>

namespace bh::importer {
namespace {

using OpNames = std::set<std::string>;

/// Calls `visit` with each node that reads `name`, directly or behind the ops `transparent`, and
/// with the place among its inputs, until that returns true.
void follow(const File& file, const std::string& name, const OpNames& transparent,
            const std::function<bool(const Node&, std::size_t)>& visit) {
  OpNames reached{name};
  for (const Node& node : file.graph.nodes) {
    const auto found = std::ranges::find_if(
        node.inputs, [&](const std::string& input) { return reached.contains(input); });
    if (found == node.inputs.end() || node.op == "Shape") {
      continue;
    }
    if (transparent.contains(node.op)) {
      reached.insert(node.outputs.begin(), node.outputs.end());
    } else if (visit(node, found - node.inputs.begin())) {
      return;
    }
  }
}

/// The rows of the smallest table that the input indexes, or 0.
std::int64_t vocabulary_of(const File& file, const std::string& name) {
  std::int64_t rows = 0;
  follow(file, name,
         {"Cast", "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"},
         [&](const Node& node, std::size_t place) {
           if (node.op == "Gather" && place == 1) {
             const auto table = file.constants.find(node.inputs[0]);
             const auto axis = node.attributes.find("axis");
             const bool is_plain =
                 table != file.constants.end() && !table->second.sizes.empty() &&
                 (axis == node.attributes.end() || axis->second.integers == Sizes{0});
             // The conversion of the Gather settles the other cases.
             const std::int64_t own = is_plain ? table->second.sizes[0] : 1 << 24;
             rows = rows > 0 ? std::min(rows, own) : own;
           }
           return false;
         });
  return rows;
}

/// Either layout gives the right results. The one that the first layer wants saves a copy.
bool is_channels_last(const File& file, const DeclaredInput& input, const Sizes& dims) {
  const auto rank = std::ssize(dims);
  bool last = rank == 4 && dims[3] > 0 && dims[3] <= 4 && (dims[1] == 0 || dims[1] > 4);
  follow(file, input.name, {"Cast", "Identity", "Add", "Sub", "Mul", "Div", "Pad", "Dropout"},
         [&](const Node& node, std::size_t /*place*/) {
           const auto order = node.attributes.find("perm");
           if (order != node.attributes.end() && std::ssize(order->second.integers) == rank) {
             last = rank == 3 || order->second.integers[1] == rank - 1 || last;
           } else if (node.op == "MatMul" || node.op == "LayerNormalization") {
             last = true;
           } else if (node.op.starts_with("Conv") || node.op.ends_with("Pool")) {
             last = false;
           }
           return true;
         });
  return last;
}

Placement placement_of(const File& file, const DeclaredInput& declared, const Input& input,
                       const Sizes& dims, bool batched) {
  const Dims own = dim_range(batched ? 1 : 0, dims.size());
  if (own.empty()) {
    return {};
  }
  if (input.kind != Input::Kind::values) {
    return {Dims(), without(own, {own.back()}), Dims{own.back()}};
  }
  const bool last = dims.size() > 2 && is_channels_last(file, declared, dims);
  return around(last ? own.back() : own[0], own);
}

std::vector<Input> classify(const File& file) {
  std::vector<Input> all;
  for (const DeclaredInput& declared : file.inputs) {
    require(declared.type.has_value(),
            "its input " + declared.name + " is of a type that is not supported");
    Input& input = all.emplace_back(Input{declared.name, *declared.type});
    input.vocabulary = vocabulary_of(file, input.name);
    input.kind = input.vocabulary > 0 ? Input::Kind::tokens : Input::Kind::values;
  }
  const bool has_tokens = std::ranges::count(all, Input::Kind::tokens, &Input::kind) > 0;
  for (std::size_t i = 0; i < all.size() && all.size() > 1; ++i) {
    const Sizes& dims = file.inputs[i].dims;
    const bool is_row =
        dims.size() >= 2 && std::count(dims.begin() + 1, dims.end() - 1, 1) == std::ssize(dims) - 2;
    const bool is_named = all[i].name.find("mask") != std::string::npos;
    if (all[i].kind == Input::Kind::values && is_row &&
        (all[i].type == Type::boolean ||
         (all[i].type == Type::real ? is_named && has_tokens && dims.size() == 2 : is_named))) {
      all[i].kind = Input::Kind::mask;
    }
  }
  return all;
}

class Planner {
public:
  Planner(const File& file, const Request& request, bool batched)
      : file_(file), request_(request), batched_(batched), plan_{classify(file)} {}

  Inputs run() && {
    require(!plan_.all.empty(), "it has no input");
    require(request_.shapes.empty() || request_.shapes.size() == plan_.all.size(),
            "it has " + std::to_string(plan_.all.size()) + " inputs (" + input_names() + "), not " +
                std::to_string(request_.shapes.size()));
    const auto first = std::ranges::find_if(
        plan_.all, [](const Input& input) { return input.kind != Input::Kind::mask; });
    require(first != plan_.all.end(), "it has no input but masks");
    plan_.first = first - plan_.all.begin();
    plan(plan_.first);
    for (const std::size_t index : without(dim_range(0, plan_.all.size()), {plan_.first})) {
      plan(index);
    }
    return std::move(plan_);
  }

private:
  std::string input_names() const {
    std::string names;
    for (const Input& input : plan_.all) {
      names += (names.empty() ? "" : ", ") + input.name;
    }
    return names;
  }

  void plan(std::size_t index) {
    const DeclaredInput& declared = file_.inputs[index];
    Input& input = plan_.all[index];
    const bool is_given = !request_.shapes.empty();
    Sizes dims = is_given ? request_.shapes[index] : declared.dims;
    require(is_given || declared.has_shape,
            "its input " + input.name + " has no shape. Give the model's option `shapes`");
    require(!declared.has_shape || dims.size() == declared.dims.size(),
            "its input " + input.name + " has " + std::to_string(declared.dims.size()) +
                " dimensions, not " + std::to_string(dims.size()));
    const Placement placement = placement_of(file_, declared, input, dims, batched_);
    if (batched_) {
      set_batch(index, dims);
    }
    const bool folds = index == plan_.first && !is_given && !set_size(dims, placement);
    fill_open_sizes(index, dims, placement);
    std::vector<Factors> factors;
    for (const std::int64_t size : dims) {
      factors.push_back(factors_of(size, batched_ && factors.empty() ? Factor::batch : 1));
    }
    input.view =
        laid_out(factors, folds ? Placement{dim_range(0, dims.size()), {}, {}} : placement);
    input.is_image = input.kind == Input::Kind::values && (dims.size() == 4 || folds);
    if (folds) {
      std::ranges::copy(request_.input, input.view.extent.begin());
    }
    if (input.kind == Input::Kind::mask && input.view.extent[1] > 1) {
      input.kind = Input::Kind::values;
      input.view = laid_out(factors, placement_of(file_, declared, input, dims, batched_));
    }
    if (index == plan_.first) {
      note_replacement(dims, placement);
    }
  }

  /// An open batch is read as 2, so that an op across it shows.
  void set_batch(std::size_t index, Sizes& dims) {
    require(!dims.empty(), "its input " + plan_.all[index].name + " has no batch");
    const Sizes& declared = file_.inputs[index].dims;
    const std::int64_t fixed = declared.empty() ? 0 : declared[0];
    if (index == plan_.first) {
      plan_.samples = dims[0] > 0 ? dims[0] : 2;
      plan_.batch = fixed > 0 ? fixed : plan_.samples;
    }
    require((dims[0] == 0 || dims[0] == plan_.samples) && (fixed == 0 || fixed == plan_.batch),
            "its inputs differ in their batch");
    dims[0] = plan_.batch;
  }

  /// Takes a scenario's `input`. Returns false where that is an image, and the file takes the same
  /// values with fewer dimensions.
  bool set_size(Sizes& dims, const Placement& placement) const {
    const Sizes& given = request_.input;
    if (given.empty()) {
      return true;
    }
    const bool is_tokens = plan_.all[plan_.first].kind == Input::Kind::tokens;
    Extent extent{1, given.size() > 1 ? given.end()[-2] : 1, given.back()};
    if (!is_tokens) {
      extent = {given[0], given.size() > 2 ? given[1] : 1, given.size() > 1 ? given.back() : 1};
    }
    if (!is_tokens && batched_ && given.size() == 3 && extent[1] > 1 &&
        (dims == Sizes{plan_.batch, count_of(given)} ||
         (extent[0] == 1 && dims == Sizes{plan_.batch, extent[1], extent[2]}))) {
      return false;
    }
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (placement[axis].size() == 1) {
        dims[placement[axis][0]] = extent[axis];
      }
      require(count_of(picked(dims, placement[axis])) == extent[axis] &&
                  (!is_tokens || given.size() < 3 || given[0] == 1),
              "an input of " + list_text(given) + " does not fit its own, which has " +
                  std::to_string(dims.size()) + " dimensions with the batch");
    }
    return true;
  }

  /// A further input follows the first where it has the same name or number for a size.
  void fill_open_sizes(std::size_t index, Sizes& dims, const Placement& placement) {
    const DeclaredInput& declared = file_.inputs[index];
    const DeclaredInput& first = file_.inputs[plan_.first];
    const Sizes known = plan_.all[plan_.first].view.dims();
    bool assumes = false;
    for (std::size_t dim = batched_ ? 1 : 0; dim < dims.size() && request_.shapes.empty(); ++dim) {
      const std::size_t named =
          std::ranges::find(first.symbols, declared.symbols[dim]) - first.symbols.begin();
      if (!declared.symbols[dim].empty() && named < known.size()) {
        dims[dim] = known[named];
      } else if (dim < known.size() && declared.dims[dim] == first.dims[dim]) {
        dims[dim] = known[dim];
      } else if (dims[dim] == 0) {
        require(placement[0] != Dims{dim}, "the channels of its input " + declared.name +
                                               " are open. Give `input`, or the model's `shapes`");
        dims[dim] = dims.size() == 4 ? 224 : 128;
        assumes = true;
      }
    }
    plan_.assumed = assumes && index == plan_.first ? dims : plan_.assumed;
  }

  void note_replacement(const Sizes& dims, const Placement& placement) {
    const Sizes& declared = file_.inputs[plan_.first].dims;
    for (std::size_t dim = batched_ ? 1 : 0; dim < declared.size(); ++dim) {
      if (declared[dim] > 0 && declared[dim] != dims[dim]) {
        require(placement[0] != Dims{dim},
                "its weights are for an input of " + std::to_string(declared[dim]) + " channels");
        plan_.replaced = declared;
      }
    }
  }

  const File& file_;
  const Request& request_;
  bool batched_;
  Inputs plan_;
};

} // namespace

Inputs plan_inputs(const File& file, const Request& request, bool batched) {
  return Planner(file, request, batched).run();
}

} // namespace bh::importer
