// The parts of the GPU backends that need no GPU.
#include "base/shipped.hpp"
#include "common/planning/memory.hpp"
#include "common/planning/order.hpp"
#include "common/planning/recompute.hpp"
#include "common/planning/tuning_cache.hpp"
#include "support/rig.hpp"

#include <bench_host/random.hpp>

#include <future>
#include <set>

namespace bh::host::test {
namespace {

Graph training_graph(const std::string& model, const std::string& task = "train") {
  Graph graph =
      workload_of(
          small_cell("reference", {"amp=O1", "model=\"" + model + "\"", "task=" + task}).settings)
          .network(8)
          .graph;
  for (Tensor& tensor : graph.tensors) {
    tensor.layout = channels_last(tensor.shape);
  }
  return graph;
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

std::vector<planning::Fusion> basic(const Graph& graph) {
  return planning::fuse(graph, planning::FusionLevel::basic);
}

std::vector<planning::Fusion> with_epilogues(const Graph& graph, bool deterministic = false) {
  using enum planning::FusionLevel;
  return planning::fuse(graph, deterministic ? epilogues : atomic_epilogues);
}

} // namespace

BOOST_AUTO_TEST_SUITE(gpu_planning)

BOOST_AUTO_TEST_CASE(a_transformer_leaves_no_gelu_on_its_own) {
  const Graph graph = training_graph("vit_b_16");
  auto patterns = count_patterns(graph, with_epilogues(graph));
  BOOST_TEST(patterns["conv gelu"] == 12);
  BOOST_TEST(patterns["conv_backward_data gelu_backward"] == 12);
}

BOOST_AUTO_TEST_CASE(a_tied_embedding_writes_its_gradient_once) {
  const Graph graph = training_graph("gpt2");
  BOOST_TEST(count_patterns(graph, basic(graph))["cast embedding_backward add cast"] == 1);
}

BOOST_AUTO_TEST_CASE(resnet_leaves_no_relu_or_add_on_its_own) {
  const Graph graph = training_graph("resnet18_cifar");
  auto patterns = count_patterns(graph, basic(graph));
  BOOST_TEST(patterns["batch_norm add relu"] == 8);
  BOOST_TEST(patterns["batch_norm relu"] == 9);
  BOOST_TEST(patterns["add relu_backward batch_norm_backward"] == 8);
  BOOST_TEST(patterns["conv_backward_weights cast"] == 20);
  BOOST_TEST(patterns["relu"] + patterns["add"] + patterns["relu_backward"] == 0);
}

BOOST_AUTO_TEST_CASE(custom_takes_batch_norm_sums_from_convolutions_unless_deterministic) {
  const Graph graph = training_graph("resnet18_cifar");
  auto patterns = count_patterns(graph, with_epilogues(graph));
  BOOST_TEST(patterns["conv"] == 0);
  BOOST_TEST(patterns["conv batch_norm relu"] == 9);
  BOOST_TEST(patterns["conv batch_norm conv batch_norm add relu"] == 3);
  BOOST_TEST(patterns["conv_backward_data relu_backward batch_norm_backward"] == 8);
  BOOST_TEST(patterns["conv_backward_data add relu_backward batch_norm_backward"] == 5);
  BOOST_TEST(
      patterns["conv_backward_data add relu_backward batch_norm_backward batch_norm_backward"] ==
      3);
  BOOST_TEST(patterns["batch_norm_backward"] == 0);
  BOOST_TEST(count_patterns(graph, with_epilogues(graph, true))["conv"] == 20);
}

BOOST_AUTO_TEST_CASE(custom_folds_masks_and_bias_gradients_into_epilogues) {
  const Graph graph = training_graph("vgg16");
  auto patterns = count_patterns(graph, with_epilogues(graph, true));
  BOOST_TEST(patterns["conv_backward_weights cast bias_backward cast"] == 13);
  BOOST_TEST(patterns["conv_backward_data relu_backward"] == 8);
  BOOST_TEST(patterns["max_pool_backward relu_backward"] == 5);
  BOOST_TEST(patterns["bias_backward"] == 0);
}

BOOST_AUTO_TEST_CASE(a_stem_pools_in_its_batch_norm_unless_a_skip_connection_reads_that) {
  const Graph resnet = training_graph("resnet50");
  auto patterns = count_patterns(resnet, with_epilogues(resnet));
  BOOST_TEST(patterns["conv batch_norm relu max_pool"] == 1);
  BOOST_TEST(patterns["add max_pool_backward relu_backward batch_norm_backward"] == 1);
  const Graph unet = training_graph("unet");
  BOOST_TEST(count_patterns(unet, with_epilogues(unet))["max_pool"] == 4);
}

BOOST_AUTO_TEST_CASE(a_clip_takes_a_relus_fusions_and_depthwise_layers_those_of_dense_ones) {
  const Graph graph = training_graph("mobilenet_v2");
  auto patterns = count_patterns(graph, with_epilogues(graph));
  BOOST_TEST(patterns["conv batch_norm clip"] == 35);
  BOOST_TEST(patterns["conv_backward_data clip_backward batch_norm_backward"] == 34);
  BOOST_TEST(patterns["conv_backward_data batch_norm_backward"] == 7);
  BOOST_TEST(patterns["conv_backward_data add batch_norm_backward"] == 10);
  BOOST_TEST(patterns["conv"] + patterns["clip"] + patterns["clip_backward"] == 0);
}

BOOST_AUTO_TEST_CASE(batch_norm_recomputes_the_input_of_a_smooth_activation) {
  const Graph graph = training_graph("efficientnet_b0");
  auto patterns = count_patterns(graph, basic(graph));
  BOOST_TEST(patterns["batch_norm silu"] == 33);
  BOOST_TEST(patterns["silu_backward batch_norm_backward"] == 33);
  BOOST_TEST(patterns["silu"] == 16); // Those of squeeze-and-excitation.
  BOOST_TEST(patterns["multiply avg_pool_backward add"] == 16);
}

BOOST_AUTO_TEST_CASE(inference_ends_each_layer_in_its_epilogue) {
  const Graph graph = training_graph("resnet50", "inference");
  auto patterns = count_patterns(graph, with_epilogues(graph));
  BOOST_TEST(patterns["conv batch_norm_inference relu"] == 33);
  BOOST_TEST(patterns["conv batch_norm_inference add relu"] == 12);
  BOOST_TEST(patterns["conv batch_norm_inference conv batch_norm_inference add relu"] == 4);
}

BOOST_AUTO_TEST_CASE(no_cast_or_residual_add_of_a_transformer_has_a_pass_of_its_own) {
  const Graph graph = training_graph("gpt2");
  const std::vector<planning::Fusion> fusions = basic(graph);
  planning::Views views;
  planning::add_cast_views(graph, fusions, views);
  auto patterns = count_patterns(graph, fusions);
  BOOST_TEST(patterns["add layer_norm cast"] == 24);
  BOOST_TEST(patterns["layer_norm_backward add cast"] == 23);
  for (const planning::Fusion& fusion : fusions) {
    const Node& node = graph.nodes[fusion.anchor];
    if (node.op == "cast" && graph.input(node, 0).kind == BH_ACTIVATION &&
        graph.output(node, 0).kind == BH_ACTIVATION) {
      BOOST_TEST(views.contains(node.outputs[0]), node.layer);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_transposed_convolution_sums_its_bias_gradient_apart) {
  const Graph graph = training_graph("unet");
  auto patterns = count_patterns(graph, with_epilogues(graph));
  BOOST_TEST(patterns["conv_transpose_backward_weights cast"] == 4);
  BOOST_TEST(patterns["bias_backward"] == 4);
}

BOOST_AUTO_TEST_CASE(densenet_copies_nothing_in_either_direction) {
  const Graph graph = training_graph("densenet121");
  const planning::Views views = planning::find_views(graph);
  BOOST_TEST(views.size() == 58U);
  BOOST_TEST(std::ranges::count(graph.nodes, "concat", &Node::op) == 58);
  BOOST_TEST(views.rbegin()->second.size() == 17U);
  for (const planning::Fusion& fusion : basic(graph)) {
    BOOST_TEST(graph.nodes[fusion.anchor].op != "slice");
    BOOST_TEST(graph.nodes[fusion.anchor].op != "add");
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

BOOST_AUTO_TEST_CASE(results_without_a_residual_are_recomputed) {
  const auto count = [](std::uint64_t mib) {
    Graph graph = training_graph("resnet50");
    return std::ranges::count_if(planning::recompute(graph, with_epilogues(graph), {}, mib << 20),
                                 [](auto& one) { return one.recompute.y >= 0; });
  };
  BOOST_TEST(count(256) == 32); // At batch 8 it keeps about 320 MiB.
  BOOST_TEST(count(400) == 0);
}

BOOST_AUTO_TEST_CASE(a_smooth_activation_is_recomputed_where_only_a_convolution_reads_it) {
  Graph graph = training_graph("efficientnet_b0");
  const auto fusions = planning::recompute(graph, with_epilogues(graph), {}, 0);
  BOOST_TEST(std::ranges::count_if(fusions, [](auto& one) { return one.recompute.y >= 0; }) == 16);
}

BOOST_AUTO_TEST_CASE(only_a_large_gradient_that_is_spare_is_put_off) {
  Graph graph = training_graph("vgg16");
  const auto last_op = [&] {
    return graph.nodes[planning::reorder(graph, with_epilogues(graph)).back().anchor].op;
  };
  BOOST_TEST(last_op() == "conv_backward_weights");
  for (Tensor& tensor : graph.tensors) {
    tensor.spare = tensor.role == BH_GRADIENT ? &graph : nullptr;
  }
  BOOST_TEST(last_op() == "linear_backward_weights");
}

BOOST_AUTO_TEST_CASE(fusions_come_in_an_order_that_can_run) {
  for (const std::string& model :
       {std::string("resnet18_cifar"), std::string("vgg16"), std::string("mobilenet_v2"),
        std::string("efficientnet_b0"), std::string("gpt2"), std::string("resnet50"),
        data_file("densenet_cifar.yaml"), shipped_file("conformance/every_layer.yaml").string()}) {
    for (const bool epilogues : {false, true}) {
      Graph graph = training_graph(model, "forward_backward");
      const auto fusions = planning::reorder(
          graph, planning::recompute(graph, epilogues ? with_epilogues(graph) : basic(graph),
                                     planning::find_views(graph), 0));
      std::set<std::int32_t> made;
      std::set<std::int32_t> done;
      for (const planning::Fusion& fusion : fusions) {
        for (const std::int32_t node : fusion.nodes()) {
          BOOST_TEST(done.insert(node).second);
          for (const std::int32_t input : graph.nodes[node].inputs) {
            BOOST_TEST((made.contains(input) || graph.tensors[input].role == BH_INPUT ||
                        graph.tensors[input].role == BH_STATE));
          }
          made.insert(graph.nodes[node].outputs.begin(), graph.nodes[node].outputs.end());
        }
        made.insert(fusion.recompute.y);
      }
      BOOST_TEST(done.size() == graph.nodes.size());
    }
  }
}

/// Launch i writes tensor i, perhaps in place of one that it reads. Every fourth is a gradient.
BOOST_AUTO_TEST_CASE(seeded_random_launches_never_lose_a_tensor_that_is_still_needed) {
  constexpr int count = 40;
  constexpr std::int64_t unit = 256;
  std::vector<char> memory(unit * count * 8);
  char* workspace = memory.data() + memory.size() / 2;
  int borrowed = 0;
  int in_place = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    std::uint64_t counter = 0;
    const auto below = [&](int limit) {
      return static_cast<int>(random_bits(seed, counter++) % limit);
    };
    Graph graph;
    std::vector<planning::MemoryRequest> launches;
    char* spare = workspace;
    for (int i = 0; i < count; ++i) {
      const Shape shape{unit * (1 + below(2))};
      const bool gradient = i % 4 == 3;
      spare -= gradient ? shape.n + (below(4) == 0 ? unit : 0) : 0;
      graph.add({"", shape, BH_U8, BH_PLAIN, gradient ? BH_GRADIENT : BH_INTERNAL,
                 channels_last(shape), gradient ? spare : nullptr});
      const int input = i > 0 ? std::max(0, i - 1 - below(6)) : -1;
      launches.push_back(
          {{i, input}, {{i, input}}, 0, static_cast<std::size_t>(i + (gradient ? below(3) : 0))});
    }
    const planning::MemoryPlan placed(graph, launches);
    const auto address = [&](int tensor) {
      void* own = graph.tensors[tensor].spare;
      return static_cast<char*>(own != nullptr ? own : placed.tensor(tensor, workspace));
    };
    const auto holds = [&](int tensor) {
      const std::int64_t bytes = tensor >= 0 ? graph.tensors[tensor].shape.n : 0;
      return tensor < 0 || std::count(address(tensor), address(tensor) + bytes, tensor) == bytes;
    };
    for (int i = 0; i < count; ++i) {
      const int input = launches[i].tensors[1];
      BOOST_REQUIRE(holds(input));
      std::fill_n(address(i), graph.tensors[i].shape.n, i);
      for (int earlier = 0; earlier < i; ++earlier) {
        BOOST_REQUIRE(graph.tensors[earlier].spare == nullptr || holds(earlier));
        BOOST_REQUIRE(std::cmp_less(launches[earlier].last_overlap, i) ||
                      holds(launches[earlier].tensors[1]));
      }
      borrowed += graph.tensors[i].spare == nullptr && address(i) < workspace ? 1 : 0;
      in_place += input >= 0 && address(i) == address(input) ? 1 : 0;
    }
  }
  BOOST_TEST(borrowed > 1000);
  BOOST_TEST(in_place > 500);
}

BOOST_AUTO_TEST_CASE(the_tuning_cache_survives_damage_and_a_folder_that_cannot_be_made) {
  const TempFolder folder;
  TuningCache(folder.path()).store("problem", "engine");
  BOOST_TEST(TuningCache(folder.path()).find("problem") == "engine");
  BOOST_TEST(TuningCache(folder.path()).find("other").empty());
  folder.write(std::filesystem::directory_iterator(folder.path())->path().filename(), "junk\njunk");
  BOOST_TEST(TuningCache(folder.path()).find("problem").empty());

  TuningCache(folder.path()).store("problem", "engine 12");
  const std::filesystem::path entry = *std::filesystem::directory_iterator(folder.path());
  resize_file(entry, file_size(entry) - 2);
  BOOST_TEST(TuningCache(folder.path()).find("problem").empty());

  const TuningCache blocked(folder.write("file", "") / "cache");
  blocked.store("problem", "engine");
  BOOST_TEST(blocked.find("problem").empty());
}

BOOST_AUTO_TEST_CASE(writers_of_one_tuning_entry_never_show_a_reader_a_mixture) {
  const TempFolder folder;
  const TuningCache cache(folder.path());
  const Names engines{std::string(20'000, 'a'), std::string(10'000, 'b')};
  cache.store("problem", engines[0]);
  const auto count_mixtures = [&](const std::string& engine) {
    int mixtures = 0;
    for (int i = 0; i < 200; ++i) {
      cache.store("problem", engine);
      mixtures += std::ranges::count(engines, cache.find("problem")) == 0 ? 1 : 0;
    }
    return mixtures;
  };
  auto other = std::async(std::launch::async, count_mixtures, engines[1]);
  BOOST_TEST(count_mixtures(engines[0]) == 0);
  BOOST_TEST(other.get() == 0);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
