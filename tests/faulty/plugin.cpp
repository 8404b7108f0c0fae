// The reference backend with one planted fault, to show that the host catches it.
#include "backends/reference/products.hpp"
#include "common/cpu/products.hpp"

#include <bench_host/dense.hpp>

#include <unistd.h>

#include <csignal>
#include <cstdio>

namespace bh {
namespace {

using Change = std::function<void(std::vector<double>&, const Shape&)>;

using Run = std::function<void(const OpCall&)>;

/// Calls `instead` for each `op` node, with the right kernel to hand.
void replace(Ops& ops, const std::string& op,
             const std::function<void(const Run&, OpCall)>& instead) {
  ops[op].prepare = [instead, right = ops[op].prepare](const Graph& graph, const Node& node,
                                                       std::uint32_t flags) {
    Kernel kernel = right(graph, node, flags);
    kernel.run = std::bind_front(instead, kernel.run);
    return kernel;
  };
}

/// Passes the first result of each `op` node through `change`.
void spoil(Ops& ops, const std::string& op, const Change& change) {
  replace(ops, op, [change](const Run& run, const OpCall& call) {
    run(call);
    const Operand& result = call.outputs[0];
    std::vector<double> values(result.tensor->shape.elements());
    read_dense(*result.tensor, result.data, values.data());
    change(values, result.tensor->shape);
    write_dense(*result.tensor, result.data, values.data(), false);
  });
}

/// Breaches of the interface, with the right arithmetic.
void misbehave(Ops& ops, const std::string& fault) {
  if (fault == "overrun" || fault == "clobber") {
    replace(ops, "relu", [fault](const Run& run, const OpCall& call) {
      run(call);
      const Operand& y = call.outputs[0];
      *static_cast<char*>(fault == "overrun" ? offset_by(y.data, y.tensor->bytes())
                                             : call.inputs[0].data) ^= 1;
    });
  } else if (fault == "lazy") {
    replace(ops, "relu", [](const Run&, const OpCall&) {});
  } else if (fault == "overwrite") {
    replace(ops, "bias_backward", [](const Run& run, OpCall call) {
      call.outputs[0].add = false;
      run(call);
    });
  }
}

Ops faulty_ops(const std::string& fault) {
  Ops ops = cpu::with_products(cpu::plain_ops<double>(), reference::prepare_product);
  if (fault == "border") {
    spoil(ops, "conv_backward_data", [](auto& values, const Shape& shape) {
      std::fill_n(values.begin(), shape.w * shape.c, 0);
    });
  } else if (fault == "gradient") {
    spoil(ops, "conv_backward_weights", [](auto& values, const Shape& shape) {
      std::ranges::for_each(values, [&](double& value) { value *= shape.h == 1 ? 1.25 : 1; });
    });
  } else if (fault == "tf32") {
    spoil(ops, "conv", [](auto& values, const Shape&) {
      std::ranges::for_each(values, [](double& value) { value = round_to(BH_F16, value); });
    });
  } else if (fault == "nan") {
    spoil(ops, "avg_pool", [](auto& values, const Shape&) { values.back() = std::nan(""); });
  } else if (fault == "mask") {
    ops["relu_backward"] = ops["cast"];
  } else if (fault == "crash") {
    spoil(ops, "relu", [](auto&, const Shape&) { std::raise(SIGSEGV); });
  } else if (const char* rank = std::getenv("OMPI_COMM_WORLD_RANK");
             fault == "second_rank" && rank != nullptr && *rank == '1') {
    spoil(ops, "relu", [](auto&, const Shape&) { std::raise(SIGKILL); });
  } else if (fault == "hang") {
    spoil(ops, "relu", [](auto&, const Shape&) { pause(); });
  } else if (fault == "leak") {
    spoil(ops, "relu", [](auto&, const Shape&) {
      for (std::vector<std::string> hoard; hoard.size() < 1000; usleep(5000)) {
        hoard.emplace_back(2 << 20, 'x');
      }
    });
  } else if (fault == "slows") {
    spoil(ops, "linear",
          [calls = std::make_shared<unsigned>()](auto&, const Shape&) { usleep(100 * ++*calls); });
  } else if (fault == "exit") {
    std::atexit(std::abort);
  } else if (fault == "refuse") {
    ops.erase("linear");
  } else if (fault == "memory") {
    throw std::bad_alloc();
  }
  misbehave(ops, fault);
  std::puts("chatter from a plugin");
  return ops;
}

class Faulty : public OpBackend {
public:
  Faulty(const Device& device, const Options& options)
      : OpBackend(faulty_ops(options.text("fault"))), fault_(options.text("fault")) {
    if (fault_ == "hungry") {
      device.allocate(50 << 20); // As tuning would, and gives it back.
    }
  }

  /// These faults are in no group taken alone.
  std::unique_ptr<Plan> compile(Graph graph, std::uint32_t flags) override {
    for (Node& node :
         std::span(graph.nodes).first(graph.nodes.size() > 10 ? graph.nodes.size() : 0)) {
      if (fault_ == "whole" && node.op == "cross_entropy_backward") {
        node.attributes["weight"][0] *= 1.25;
      } else if (fault_ == "wiring" && node.op == "add") {
        node.inputs[1] = node.inputs[0];
      } else if (fault_ == "input" && &node == &graph.nodes.back()) {
        node.attributes["pad"] = {0, 0};
      }
    }
    return OpBackend::compile(std::move(graph), flags);
  }

private:
  std::string fault_;
};

constexpr std::array declared_options{option(BH_OPTION_TEXT, "fault", "none", "What to get wrong")};

} // namespace
} // namespace bh

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::backend_table<bh::Faulty>>(
      {.name = "faulty", .device = "cpu", .options = bh::declared_options});
}
