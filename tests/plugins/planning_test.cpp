// The parts of the GPU backends that need no GPU.
#include "common/planning/recompute.hpp"
#include "common/tuning_cache.hpp"
#include "custom/absorb.hpp"
#include "input/shipped.hpp"
#include "support/rig.hpp"

#include <set>

namespace bh::host::test {
namespace {

Graph training_graph(const std::string& model) {
  return workload_of(small_cell("reference", {"amp=O1", "model=\"" + model + "\""}).settings)
      .network(8)
      .graph;
}

std::map<std::string, int> count_patterns(const Graph& graph,
                                          const std::vector<planning::Fusion>& fusions) {
  std::map<std::string, int> patterns;
  for (const planning::Fusion& fusion : fusions) {
    std::string pattern;
    for (const std::int32_t node : fusion.nodes()) {
      pattern += (pattern.empty() ? "" : " ") + graph.nodes[node].op;
    }
    ++patterns[pattern];
  }
  return patterns;
}

std::vector<planning::Fusion> absorbed(const Graph& graph, bool deterministic = false) {
  return custom::absorb_into_products(graph, planning::fuse(graph), deterministic);
}

} // namespace

BOOST_AUTO_TEST_SUITE(gpu_planning)

BOOST_AUTO_TEST_CASE(resnet_leaves_no_relu_or_add_on_its_own) {
  const Graph graph = training_graph("resnet18_cifar");
  auto patterns = count_patterns(graph, planning::fuse(graph));
  BOOST_TEST(patterns["batch_norm add relu"] == 8);
  BOOST_TEST(patterns["batch_norm relu"] == 9);
  BOOST_TEST(patterns["add relu_backward batch_norm_backward"] == 8);
  BOOST_TEST(patterns["conv_backward_weights cast"] == 20);
  BOOST_TEST(patterns["relu"] + patterns["add"] + patterns["relu_backward"] == 0);
}

BOOST_AUTO_TEST_CASE(custom_takes_batch_norm_sums_from_convolutions_unless_deterministic) {
  const Graph graph = training_graph("resnet18_cifar");
  auto patterns = count_patterns(graph, absorbed(graph));
  BOOST_TEST(patterns["conv"] == 0);
  BOOST_TEST(patterns["conv batch_norm relu"] == 9);
  BOOST_TEST(patterns["conv_backward_data relu_backward batch_norm_backward"] == 8);
  BOOST_TEST(patterns["conv_backward_data add relu_backward batch_norm_backward"] == 8);
  BOOST_TEST(count_patterns(graph, absorbed(graph, true))["conv"] == 20);
}

BOOST_AUTO_TEST_CASE(custom_folds_masks_and_bias_gradients_into_products) {
  const Graph graph = training_graph("vgg16");
  auto patterns = count_patterns(graph, absorbed(graph, true));
  BOOST_TEST(patterns["conv_backward_weights cast bias_backward cast"] == 13);
  BOOST_TEST(patterns["conv_backward_data relu_backward"] == 8); // The other five follow a pool.
  BOOST_TEST(patterns["bias_backward"] == 0);
}

BOOST_AUTO_TEST_CASE(densenet_copies_nothing_in_either_direction) {
  const Graph graph = training_graph("densenet121");
  const planning::Views views = planning::find_views(graph);
  BOOST_TEST(views.size() == 58U);
  BOOST_TEST(std::ranges::count(graph.nodes, "concat", &Node::op) == 58);
  BOOST_TEST(views.rbegin()->second.size() == 17U);
  for (const planning::Fusion& fusion : planning::fuse(graph)) {
    BOOST_TEST(graph.nodes[fusion.core].op != "slice");
    BOOST_TEST(graph.nodes[fusion.core].op != "add");
  }
}

BOOST_AUTO_TEST_CASE(a_concat_is_copied_where_its_parts_are_odd_or_too_many) {
  const auto views = [](const std::string& option) {
    const Cell cell = small_cell("reference", {"model=densenet121", "model." + option});
    return planning::find_views(workload_of(cell.settings).network(2).graph).size();
  };
  BOOST_TEST(views("growth=12") == 0U);
  BOOST_TEST(views("depths=[2, 2, 40, 1]") == 44U);
}

BOOST_AUTO_TEST_CASE(only_results_that_one_weight_gradient_reads_are_recomputed) {
  Graph graph = training_graph("resnet50");
  for (Tensor& tensor : graph.tensors) {
    tensor.layout = channels_last(tensor.shape);
  }
  const auto count = [&](std::uint64_t mib) {
    return planning::find_recomputed(graph, planning::fuse(graph), {}, mib << 20).size();
  };
  BOOST_TEST(count(256) == 32U); // Two in each block; at batch 8 it keeps about 320 MiB.
  BOOST_TEST(count(400) == 0U);
}

BOOST_AUTO_TEST_CASE(fusions_come_in_an_order_that_can_run) {
  for (const std::string& model :
       {std::string("resnet18_cifar"), std::string("vgg16"), data_file("densenet_cifar.yaml"),
        shipped_file("conformance/every_layer.yaml").string()}) {
    const Graph graph = training_graph(model);
    const auto producers = graph.producers();
    for (const auto& fusions : {planning::fuse(graph), absorbed(graph)}) {
      std::set<std::int32_t> done{-1};
      for (const planning::Fusion& fusion : fusions) {
        for (const std::int32_t node : fusion.nodes()) {
          BOOST_TEST(done.insert(node).second);
          for (const std::int32_t input : graph.nodes[node].inputs) {
            BOOST_TEST(done.contains(producers[input]));
          }
        }
      }
      BOOST_TEST(done.size() == graph.nodes.size() + 1);
    }
  }
}

BOOST_AUTO_TEST_CASE(the_tuning_cache_survives_damage_and_a_folder_that_cannot_be_made) {
  const TempFolder folder;
  TuningCache(folder.path()).store("problem", "engine");
  BOOST_TEST(TuningCache(folder.path()).find("problem") == "engine");
  BOOST_TEST(TuningCache(folder.path()).find("other").empty());
  folder.write(std::filesystem::directory_iterator(folder.path())->path().filename(), "junk\njunk");
  BOOST_TEST(TuningCache(folder.path()).find("problem").empty());

  const TuningCache blocked(folder.write("file", "") / "cache");
  blocked.store("problem", "engine");
  BOOST_TEST(blocked.find("problem").empty());
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
