#include "graph/state_dict.hpp"

#include "graph/model_file.hpp"
#include "graph/name_pattern.hpp"

#include <fmt/format.h>

#include <numeric>

namespace bh::host {
namespace {

std::vector<std::int64_t> integers_of(const Value& list, std::int64_t least) {
  std::vector<std::int64_t> all;
  std::ranges::transform(list.as_list(), std::back_inserter(all),
                         [&](const Value& item) { return item.as_integer(least, INT32_MAX); });
  return all;
}

TensorDims usual_dims(const Variable& variable, const Shape& s) {
  if (variable.kind == "parameter") {
    return {s.c, s.h, s.w};
  }
  if (variable.purpose != Purpose::weight) {
    return {s.elements()};
  }
  return variable.kind.starts_with("conv") ? TensorDims{s.n, s.c, s.h, s.w}
                                           : TensorDims{s.n, s.c * s.h * s.w};
}

/// For a tensor whose dimensions are the variable's `axes`, such as "cn".
TensorDims lay_out_as(const Value& axes, const Shape& s, StateSource& source) {
  const std::string& letters = axes.as_text();
  const TensorDims sizes{s.n, s.c, s.h, s.w};
  std::vector<std::int64_t> view{0, s.n, 0, s.c, 0, s.h, 0, s.w, 0};
  TensorDims dims(letters.size());
  std::int64_t stride = 1;
  for (std::size_t i = letters.size(); i-- > 0;) {
    const std::size_t axis = std::string_view("nchw").find(letters[i]);
    if (axis == std::string::npos || view[2 * axis + 2] != 0) {
      axes.fail("expected some of the letters n, c, h and w, each once.");
    }
    view[2 * axis + 2] = stride;
    stride *= dims[i] = sizes[axis];
  }
  if (stride != s.elements()) {
    axes.fail(fmt::format("these axes leave out a part of {} ({}).", source.tensor, to_string(s)));
  }
  source.views = {view};
  return dims;
}

void add_by_rules(StateDict& dict, const Network& network, const Value& rules, const Scope& scope) {
  const auto renamed = [&](std::string name) {
    for (const Value& rule : section(rules, "rename").entries()) {
      name = apply_renaming(name, rule, scope);
    }
    return name;
  };
  const auto readers = network.graph.consumers();
  for (const Variable& variable : network.variables) {
    if (variable.purpose == Purpose::constant) {
      continue;
    }
    const Tensor& tensor = network.tensor(variable.tensor);
    StateSource& source = dict.sources[tensor.name] = {renamed(tensor.name)};
    TensorDims dims = usual_dims(variable, tensor.shape);
    for (const Value& axes : section(rules, "axes").entries()) {
      dims =
          matches_pattern(source.tensor, axes.key) ? lay_out_as(axes, tensor.shape, source) : dims;
    }
    if (!dict.shapes.emplace(source.tensor, dims).second) {
      rules.fail(fmt::format("two tensors are both renamed to {}.", source.tensor));
    }
    for (const std::int32_t reader : readers[variable.tensor]) {
      if (const std::string& layer = network.graph.nodes[reader].layer; layer != variable.layer) {
        const std::string other = renamed(layer + tensor.name.substr(variable.layer.size()));
        dict.shapes[other] = dims;
        dict.tied[other] = source.tensor;
      }
    }
  }
}

/// An importer lists each variable that it took from its file as it was.
void add_listed(StateDict& dict, const Value& listed) {
  for (const Value& entry : listed.entries()) {
    StateSource& source = dict.sources[entry.key] = {required(entry, "name").as_text()};
    dict.shapes[source.tensor] = integers_of(required(entry, "shape"), 1);
    for (const Value& view : section(entry, "views").items) {
      source.views.push_back(integers_of(view, -INT32_MAX));
    }
  }
}

void find_head(StateDict& dict, const Network& network) {
  const Graph& graph = network.graph;
  const auto producers = graph.producers();
  std::int32_t index = producers[network.output];
  while (index >= 0 && !applies_filter(graph, graph.nodes[index])) {
    index = producers[graph.nodes[index].inputs[0]];
  }
  if (index < 0) {
    return;
  }
  const std::int32_t filter = graph.nodes[index].inputs[1];
  const auto source = dict.sources.find(graph.tensors[filter].name);
  if (source == dict.sources.end()) {
    return;
  }
  const TensorDims& dims = dict.shapes.at(source->second.tensor);
  if (!dims.empty() && dims[0] == network.tensor(network.output).shape.c) {
    dict.head = source->second.tensor;
    dict.head_is_shared = graph.consumers()[filter].size() > 1;
  }
}

} // namespace

std::vector<std::uint32_t> StateSource::places(std::int64_t count) const {
  std::vector<std::uint32_t> all(count);
  std::iota(all.begin(), all.end(), 0U);
  for (const std::vector<std::int64_t>& view : views) {
    std::vector<std::uint32_t> picked{static_cast<std::uint32_t>(view.at(0))};
    for (std::size_t loop = 1; loop + 1 < view.size(); loop += 2) {
      std::vector<std::uint32_t> finer;
      finer.reserve(picked.size() * view[loop]);
      for (const std::uint32_t start : picked) {
        for (std::int64_t i = 0; i < view[loop]; ++i) {
          finer.push_back(static_cast<std::uint32_t>(start + i * view[loop + 1]));
        }
      }
      picked = std::move(finer);
    }
    std::ranges::transform(picked, picked.begin(), [&](std::uint32_t at) { return all.at(at); });
    all = std::move(picked);
  }
  return all;
}

StateDict state_dict_of(const Network& network, const Value& rules, const Scope& scope) {
  StateDict dict;
  if (const Value* listed = rules.find("tensors")) {
    add_listed(dict, *listed);
  } else {
    add_by_rules(dict, network, rules, scope);
  }
  for (const Variable& variable : network.variables) {
    const auto found = dict.sources.find(network.tensor(variable.tensor).name);
    const std::string name = found != dict.sources.end() ? found->second.tensor : "";
    if (name.ends_with("running_mean")) {
      dict.shapes[batch_counter_of(name)] = {};
    } else if (!name.empty() && variable.purpose == Purpose::constant) {
      dict.constants.insert(name);
    }
  }
  if (const Value* ignored = rules.find("ignore")) {
    std::ranges::transform(ignored->as_list(), std::back_inserter(dict.ignored), &Value::as_text);
  }
  find_head(dict, network);
  return dict;
}

std::string batch_counter_of(const std::string& running_mean) {
  return running_mean.substr(0, running_mean.rfind("running_mean")) + "num_batches_tracked";
}

std::int64_t count_of(const TensorDims& dims) {
  return std::reduce(dims.begin(), dims.end(), std::int64_t{1}, std::multiplies());
}

} // namespace bh::host
