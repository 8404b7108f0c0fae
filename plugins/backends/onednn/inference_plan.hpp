// The plan for a graph whose weights stay as they are. Its products are fused and their weights
// prepared once, and activations stay in the layouts that oneDNN prefers.
#pragma once

#include <bench_host/op_backend.hpp>

namespace bh::onednn {

bool suits_inference_plan(const Graph& graph, std::uint32_t flags);

/// `ops` take the nodes that are not fused.
std::unique_ptr<Plan> make_inference_plan(const Device& device, Graph graph, const Ops& ops,
                                          std::uint32_t flags);

} // namespace bh::onednn
