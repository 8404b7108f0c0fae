#include "support/networks.hpp"

#include "base/yaml.hpp"
#include "graph/model.hpp"
#include "support/seeded_random.hpp"

#include <bench_host/random.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

namespace bh::host::test {
namespace {

class NetworkGenerator {
public:
  explicit NetworkGenerator(std::uint64_t seed) : random_(random_key(seed, "network")) {}

  std::string run() && {
    size_ = random_.one_of({8, 12, 16, 20});
    const std::string input = fmt::format("[{}, {}, {}]", random_.one_of({1, 3, 3}), size_,
                                          size_ + random_.one_of({0, 0, 3}));
    unit(random_.one_of({4, 8, 12, 16}), random_.one_of({3, 3, 5}));
    for (int blocks = 1 + random_.below(random_.one_of({4, 6, 12})); blocks > 0; --blocks) {
      block();
    }
    if (random_.below(3) != 0) {
      add("global_avg_pool");
    }
    if (random_.below(3) == 0) {
      add("linear", fmt::format("out: {}", random_.one_of({8, 32})));
      activate();
      add("dropout", "p: 0.25");
    }
    add("linear", "out: classes");
    return fmt::format("{{input: {}, classes: {}, layers: [{}]}}", input,
                       random_.one_of({2, 10, 33}), fmt::join(layers_, ", "));
  }

private:
  std::string add(const std::string& kind, const std::string& arguments = "") {
    last_ = fmt::format("n{}", layers_.size());
    layers_.push_back(
        fmt::format("{}: {{name: {}{}{}}}", kind, last_, arguments.empty() ? "" : ", ", arguments));
    return last_;
  }

  void activate() { add(activation_, activation_ == "clip" ? "min: 0, max: 6" : ""); }

  std::string conv(int out, int kernel, const std::string& more = "") {
    channels_ = out;
    add("conv", fmt::format("out: {}, kernel: {}, pad: {}, bias: {}{}", out, kernel, kernel / 2,
                            biased_, more));
    return normalises_ ? add("batch_norm") : last_;
  }

  void unit(int out, int kernel, const std::string& more = "") {
    conv(out, kernel, more);
    activate();
  }

  void block() {
    const std::string input = last_;
    const int width = channels_;
    const int kind = random_.below(size_ >= 4 ? 9 : 6);
    if (kind == 0) {
      unit(random_.one_of({6, 8, 16, 24}), random_.one_of({1, 3, 3}));
    } else if (kind <= 2) {
      unit(width, 3);
      add("add", fmt::format("from: [{}, {}]", input, conv(width, 3)));
      activate();
    } else if (kind == 3) {
      add(normalises_ ? "batch_norm" : "dropout", normalises_ ? "" : "p: 0.1");
      activate();
      add("concat", fmt::format("from: [{}, {}]", input, add("conv", "out: 8, kernel: 3, pad: 1")));
      channels_ += 8;
    } else if (kind == 4) {
      unit(2 * width, 1);
      unit(2 * width, 3, ", groups: in");
      add("add", fmt::format("from: [{}, {}]", input, conv(width, 1)));
    } else if (kind == 5) {
      add("global_avg_pool");
      add("conv", "out: 4, kernel: 1, bias: true");
      activate();
      add("conv", fmt::format("out: {}, kernel: 1, bias: true", width));
      add("multiply",
          fmt::format("from: [{}, {}]", input, add(random_.one_of({"sigmoid", "hard_sigmoid"}))));
    } else {
      size_ /= 2;
      if (kind == 6) {
        unit(random_.one_of({8, 16, 32}), 3, ", stride: 2");
      } else {
        add(random_.one_of({"max_pool", "max_pool", "avg_pool"}),
            random_.one_of({"kernel: 2", "kernel: 3, stride: 2, pad: 1"}));
      }
    }
  }

  Random random_;
  bool normalises_ = random_.below(3) != 0;
  bool biased_ = random_.below(4) < (normalises_ ? 1 : 3);
  std::string activation_ =
      random_.one_of({"relu", "relu", "relu", "relu", "clip", "silu", "hard_swish", "sigmoid"});
  std::vector<std::string> layers_;
  std::string last_;
  int size_ = 0;
  int channels_ = 0;
};

} // namespace

std::string ordinary_network(std::uint64_t seed) { return NetworkGenerator(seed).run(); }

Network network_with_shared_parameters() {
  const char* text = R"({input: [5, 6, 6], classes: 3, blocks: {
      unit: {layers: [conv: {out: 5, kernel: 3, pad: 1, bias: true}, sigmoid]}},
      layers: [unit: {name: a}, batch_norm: {name: bn_a}, unit: {name: b},
               batch_norm: {name: bn_b}, unit: {name: c}, linear: {out: 3}]})";
  Network network = Model(parse_yaml(text, "shared")).build({2, 5, 6, 6}, 3, true);
  std::map<std::string, Tensors> first_inputs;
  for (Node& node : network.graph.nodes) {
    const Tensors& first = first_inputs.emplace(node.op, node.inputs).first->second;
    for (std::size_t i = 1; i < std::min<std::size_t>(first.size(), 3); ++i) {
      if (const std::int32_t own = std::exchange(node.inputs[i], first[i]); own != first[i]) {
        std::erase_if(network.variables, [=](const Variable& one) { return one.tensor == own; });
      }
    }
  }
  return network;
}

Names ordinary_settings(std::uint64_t seed, bool has_tf32, bool framework) {
  Random random(random_key(seed, "settings"));
  const std::string task = random.one_of(
      {"train", "train", "train", "train", "forward_backward", "forward", "inference"});
  std::string level = random.one_of({"O0 fp32", "O0 fp32", "O0 tf32", "O1 fp16", "O1 fp16",
                                     "O1 bf16", "O2 fp16", "O2 bf16", "O3 fp16", "O3 bf16"});
  level = level == "O0 tf32" && !has_tf32 ? "O0 fp32" : level;
  Names sets{"task=" + task, "amp=" + level.substr(0, 2), "precision=" + level.substr(3),
             fmt::format("batch={}", random.one_of({1, 2, 3, 8, 8, 16})),
             fmt::format("seed={}", seed)};
  if (task == "train" || task == "forward_backward") {
    sets.push_back(fmt::format("accumulate_steps={}", random.one_of({1, 1, 1, 2})));
    sets.push_back(fmt::format("grad_reset={}", random.one_of({"set_to_none", "set_to_none", "zero",
                                                               framework ? "zero" : "never"})));
  }
  if (task == "forward_backward") {
    sets.push_back(random.one_of<std::string>({"loss=sum", "input_grad=true", "augment=true"}));
  }
  if (sets.back() == "grad_reset=never") {
    sets.emplace_back(
        "optimizer.lr=0.00001"); // Or the accumulated gradients would make it diverge.
  } else if (task == "train" && random.below(3) == 0 && (!framework || !level.starts_with("O3"))) {
    sets.push_back(fmt::format("optimizer={{name: {}, weight_decay: 0.01}}",
                               random.one_of({"adam", "adamw"})));
  } else {
    sets.emplace_back("optimizer={name: sgd, lr: 0.01, momentum: 0.9, weight_decay: 0.0005}");
  }
  return sets;
}

} // namespace bh::host::test
