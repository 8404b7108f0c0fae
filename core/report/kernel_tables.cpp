#include "report/kernel_tables.hpp"

#include "ops/op_def.hpp"
#include "report/breakdown.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

Entry figure(double x) { return x > 0 && std::isfinite(x) ? Entry{rounded(x), x} : Entry{""}; }
Entry count(double x) { return x > 0 ? Entry{fmt::format("{:g}", x), x} : Entry{""}; }
Entry share(double x) { return x > 0 && std::isfinite(x) ? Entry{share_text(x), x} : Entry{""}; }

/// Work whose data stays in the cache can beat the memory's ceiling, and has no share of it.
Entry ceiling_share(double x) { return x > 1.005 ? Entry{"-", x, Tone::faint} : share(x); }

/// By the first column of figures.
Table ranked(Table table) {
  for (Section& section : table.sections) {
    std::ranges::sort(section.lines, std::greater(),
                      [&](const Line& line) { return std::fmax(line[table.labels].order, 0); });
  }
  return table;
}

/// The family of the engine that runs each layer's three passes.
struct EngineFamilies {
  explicit EngineFamilies(const CellResult& cell) {
    for (const LaunchGroup& group : cell.launch_groups) {
      std::string engines = group.engine;
      for (const NodeName& node : group.nodes) {
        const std::string& op = node.op;
        if (is_product(op)) {
          add(node.layer, op, engines.substr(0, engines.find_first_of(" :,")));
          engines.erase(0, engines.find(" + ") != std::string::npos ? engines.find(" + ") + 3 : 0);
        }
      }
    }
  }

  void add(const std::string& layer, const std::string& op, const std::string& family) {
    add_once(layers, layer);
    const std::size_t pass = op.ends_with("_weights")                    ? 2
                             : op.find("_backward") != std::string::npos ? 1
                                                                         : 0;
    by_layer[layer][pass] = family;
    ++counts[family][pass];
  }

  Row layers;
  std::map<std::string, std::array<std::string, 3>> by_layer;
  std::map<std::string, std::array<int, 3>> counts;
};

} // namespace

Table engine_table(const CellResult& cell) {
  Table table{{"layer", "forward", "data gradient", "weight gradient"}, 4};
  const EngineFamilies engines(cell);
  if (engines.counts.size() < 2) {
    return table;
  }
  for (const auto& [family, counts] : engines.counts) {
    table.add(
        "In all",
        {family, std::to_string(counts[0]), std::to_string(counts[1]), std::to_string(counts[2])},
        {});
  }
  for (const std::string& layer : engines.layers) {
    const auto& families = engines.by_layer.at(layer);
    table.add("By layer", {layer, families[0], families[1], families[2]}, {});
  }
  return table;
}

Table op_table(const CellResult& cell) {
  Table table{{"op type", "us", "of step"}};
  for (const auto& [only, parts] : break_down({&cell})) {
    for (const auto& [ops, ms] : parts.ops) {
      if (ms > 0) {
        table.add("", {ops}, {figure(1000 * ms), share(ms / cell.median_ms())});
      }
    }
  }
  return ranked(table);
}

Table launch_group_table(const CellResult& cell) {
  Table table{{"layer", "op", "engine", "us", "of step", "TFLOP/s", "GB/s", "of ceiling"}, 3};
  const Ceilings ceilings = ceilings_of(cell);
  for (const LaunchGroup& group : cell.launch_groups) {
    const double ms = or_nan(group.ms);
    const double flop_rate = 1000 * or_nan(group.flops) / ms;
    const double byte_rate = 1000 * or_nan(group.bytes) / ms;
    if (const auto [layers, ops] = name_nodes(group.nodes); ms > 0) {
      table.add("",
                {layers, ops, (group.backend.empty() ? "" : group.backend + ": ") + group.engine},
                {figure(1000 * ms), share(ms / cell.median_ms()), figure(flop_rate / 1e12),
                 figure(byte_rate / 1e9),
                 ceiling_share(std::fmax(flop_rate / ceilings.flops_per_second,
                                         byte_rate / ceilings.bytes_per_second))});
    }
  }
  return ranked(table);
}

Table kernel_table(const CellResult& cell) {
  Table table{{"kernel", "us", "share", "calls", "mean us", "min us", "max us"}};
  const auto us = [](std::optional<double> ms) { return figure(1000 * or_nan(ms)); };
  for (const KernelRow& row : cell.profile.value_or(Profile()).kernels) {
    table.add("", {row.name},
              {us(row.time_ms), share(row.share), count(or_nan(row.calls)), us(row.avg_ms),
               us(row.min_ms), us(row.max_ms)});
  }
  return ranked(table);
}

Table conv_layer_table(const CellResult& cell) {
  Table table{{"shape", "pass", "engine", "us", "count", "TFLOP/s", "of ceiling"}, 3};
  for (const ConvLayer& row : cell.conv_layers.value_or(ConvLayers()).rows) {
    table.add("", {row.shape, row.pass, row.engine},
              {figure(1000 * row.ms), count(row.count),
               figure(static_cast<double>(row.flops) / row.ms / 1e9),
               ceiling_share(row.floor_ms / row.ms)});
  }
  return ranked(table);
}

} // namespace bh::host
