// Convolutions through cuDNN's graph API.
#include "backends/cudnn/engines.hpp"

#include <cudnn_frontend.h>

#include <set>

namespace bh::cudnn {
namespace {

namespace fe = cudnn_frontend;

enum Uid : std::uint8_t { first_uid = 1, second_uid, result_uid };

/// The frontend keeps each engine's numerical notes, but shows them only to derived classes.
class NotedGraph : public fe::graph::Graph {
public:
  bool has(std::int64_t index, fe::NumericalNote_t note) const {
    return std::ranges::count(plans.numeric_notes[index], note) != 0;
  }

  bool has(std::int64_t index, fe::BehaviorNote_t note) const {
    return std::ranges::count(plans.behavior_notes[index], note) != 0;
  }
};

void place(fe::graph::Tensor_attributes& tensor, const Shape& shape, Uid uid) {
  const bh_layout layout = channels_last(shape);
  tensor.set_dim({shape.n, shape.c, shape.h, shape.w})
      .set_stride({layout.strides, layout.strides + 4})
      .set_uid(uid);
}

template <class Attributes> Attributes geometry(const Window& window) {
  return Attributes()
      .set_padding({window.pad.h, window.pad.w})
      .set_stride({window.stride.h, window.stride.w})
      .set_dilation({window.dilation.h, window.dilation.w});
}

std::shared_ptr<NotedGraph> describe(const Problem& problem) {
  auto graph = std::make_shared<NotedGraph>();
  graph
      ->set_io_data_type(problem.dtype == BH_F32   ? fe::DataType_t::FLOAT
                         : problem.dtype == BH_F16 ? fe::DataType_t::HALF
                                                   : fe::DataType_t::BFLOAT16)
      .set_compute_data_type(fe::DataType_t::FLOAT);
  const auto input = [&](const Shape& shape, Uid uid) {
    fe::graph::Tensor_attributes tensor;
    place(tensor, shape, uid);
    return graph->tensor(tensor);
  };
  const auto output = [](const auto& tensor, const Shape& shape) {
    place(tensor->set_output(true), shape, result_uid);
  };
  const Window& window = problem.window;
  if (problem.pass == Pass::forward) {
    output(graph->conv_fprop(input(window.x, first_uid), input(window.filter(), second_uid),
                             geometry<fe::graph::Conv_fprop_attributes>(window)),
           window.y);
  } else if (problem.pass == Pass::data) {
    output(graph->conv_dgrad(input(window.y, first_uid), input(window.filter(), second_uid),
                             geometry<fe::graph::Conv_dgrad_attributes>(window)),
           window.x);
  } else {
    output(graph->conv_wgrad(input(window.y, first_uid), input(window.x, second_uid),
                             geometry<fe::graph::Conv_wgrad_attributes>(window)),
           window.filter());
  }
  return graph;
}

bool is_allowed(const Problem& problem, const NotedGraph& graph, std::int64_t index,
                const std::string& name) {
  using Note = fe::NumericalNote_t;
  const bool strict = problem.dtype == BH_F32 && !problem.tf32;
  // The depthwise weight gradients of engine 61 (cuDNN 9.14) are off by up to 8 roundings of fp16,
  // though no note says that it sums in less than fp32. An engine that adds atomically to a
  // half-precision result could be off as much.
  const bool must_sum_wide =
      is_half(problem.dtype) && problem.pass == Pass::weights && problem.window.groups > 1;
  if (must_sum_wide &&
      (name.starts_with("cuDNN eng61") || graph.has(index, Note::NONDETERMINISTIC))) {
    return false;
  }
  // Winograd's transformed operands, rounded to 11 bits, cost several times the layer's tolerance.
  return (strict || !graph.has(index, Note::WINOGRAD)) &&
         !graph.has(index, Note::DOWN_CONVERT_INPUTS) &&
         !graph.has(index, Note::REDUCED_PRECISION_REDUCTION) &&
         !(strict && graph.has(index, Note::TENSOR_CORE)) &&
         !(problem.deterministic && graph.has(index, Note::NONDETERMINISTIC));
}

Engine build(const std::shared_ptr<NotedGraph>& graph, std::int64_t index, const std::string& name,
             Handles& handles) {
  if (graph->build_plan_at_index(index).is_bad()) {
    return {};
  }
  return {name, static_cast<std::uint64_t>(graph->get_workspace_size_plan_at_index(index)),
          graph->has(index, fe::NumericalNote_t::TENSOR_CORE),
          [graph, index, name, &handles](const Stream& stream, const Operands& operands) {
            std::unordered_map<std::int64_t, void*> pointers{{first_uid, operands.first},
                                                             {second_uid, operands.second},
                                                             {result_uid, operands.result.data}};
            auto status = graph->execute_plan_at_index(handles.cudnn(stream), pointers,
                                                       operands.workspace, index);
            if (status.is_bad()) {
              throw Error(name + ": " + status.get_message());
            }
          }};
}

} // namespace

std::vector<Candidate> convolution_candidates(const Problem& problem, Handles& handles,
                                              const Stream& main) {
  const auto graph = describe(problem);
  const auto require = [](fe::error_t status) {
    if (status.is_bad()) {
      throw Unsupported("cuDNN: " + status.get_message());
    }
  };
  require(graph->validate());
  require(graph->build_operation_graph(handles.cudnn(main)));
  require(graph->create_execution_plans({fe::HeurMode_t::A, fe::HeurMode_t::FALLBACK}));
  graph->deselect_workspace_greater_than(static_cast<std::int64_t>(problem.workspace_cap));

  std::vector<Candidate> candidates;
  std::vector<Candidate> last_resorts;
  std::set<std::string> seen;
  for (std::int64_t index = 0; index < graph->get_execution_plan_count(); ++index) {
    std::string name;
    require(graph->get_plan_name_at_index(index, name));
    name.insert(0, "cuDNN ");
    if (is_allowed(problem, *graph, index, name) && seen.insert(name).second) {
      const bool compiles = graph->has(index, fe::BehaviorNote_t::RUNTIME_COMPILATION);
      (compiles ? last_resorts : candidates)
          .push_back({name, compiles, [graph, index, name, &handles] {
                        return build(graph, index, name, handles);
                      }});
    }
  }
  candidates.insert(candidates.end(), last_resorts.begin(), last_resorts.end());
  return candidates;
}

} // namespace bh::cudnn
