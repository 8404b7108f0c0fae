#include "report/kernel_tables.hpp"

#include "base/json.hpp"
#include "report/breakdown.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

Entry figure(double x) { return x > 0 && std::isfinite(x) ? Entry{rounded(x), x} : Entry{""}; }
Entry count(double x) { return x > 0 ? Entry{fmt::format("{:g}", x), x} : Entry{""}; }
Entry share(double x) {
  return x > 0 && std::isfinite(x) ? Entry{fmt::format("{:.1f}%", 100 * x), x} : Entry{""};
}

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

/// Engines' names for each layer's three passes.
struct Argmax {
  explicit Argmax(const Json& cell) {
    for (const Json& group : list_at(cell, "/launch_groups")) {
      std::string engines = text_at(group, "/engine");
      for (const Json& node : group["nodes"]) {
        const std::string op = node["op"];
        if (op.starts_with("conv") || op.starts_with("linear")) {
          add(node["layer"], op, engines.substr(0, engines.find_first_of(" :,")));
          engines.erase(0, engines.find(" + ") != std::string::npos ? engines.find(" + ") + 3 : 0);
        }
      }
    }
  }

  void add(const std::string& layer, const std::string& op, const std::string& family) {
    if (!by_layer.contains(layer)) {
      layers.push_back(layer);
    }
    const std::size_t pass = op.ends_with("_data") ? 1 : op.ends_with("_weights") ? 2 : 0;
    by_layer[layer][pass] = family;
    ++counts[family][pass];
  }

  Row layers;
  std::map<std::string, std::array<std::string, 3>> by_layer;
  std::map<std::string, std::array<int, 3>> counts;
};

} // namespace

Table engine_table(const Json& cell) {
  Table table{{"layer", "forward", "data gradient", "weight gradient"}, 4};
  const Argmax argmax(cell);
  if (argmax.counts.size() < 2) {
    return table;
  }
  for (const auto& [family, counts] : argmax.counts) {
    table.add(
        "In all",
        {family, std::to_string(counts[0]), std::to_string(counts[1]), std::to_string(counts[2])},
        {});
  }
  for (const std::string& layer : argmax.layers) {
    const auto& families = argmax.by_layer.at(layer);
    table.add("By layer", {layer, families[0], families[1], families[2]}, {});
  }
  return table;
}

Table op_table(const Json& cell) {
  Table table{{"op type", "us", "of step"}};
  for (const auto& [only, parts] : break_down({&cell})) {
    for (const auto& [ops, ms] : parts.ops) {
      if (ms > 0) {
        table.add("", {ops}, {figure(1000 * ms), share(ms / number_at(cell, "/step_ms/median"))});
      }
    }
  }
  return ranked(table);
}

Table launch_group_table(const Json& cell) {
  Table table{{"layer", "op", "engine", "us", "of step", "TFLOP/s", "GB/s", "of ceiling"}, 3};
  const double ceiling = flop_ceiling(cell);
  for (const Json& group : list_at(cell, "/launch_groups")) {
    const double ms = number_at(group, "/ms");
    const double flop_rate = 1000 * number_at(group, "/flops") / ms;
    const double byte_rate = 1000 * number_at(group, "/bytes") / ms;
    if (const auto [layers, ops] = name_nodes(group["nodes"]); ms > 0) {
      table.add(
          "",
          {layers, ops,
           (group.contains("backend") ? text_at(group, "/backend") + ": " : "") +
               text_at(group, "/engine")},
          {figure(1000 * ms), share(ms / number_at(cell, "/step_ms/median")),
           figure(flop_rate / 1e12), figure(byte_rate / 1e9),
           ceiling_share(std::fmax(flop_rate / ceiling,
                                   byte_rate / number_at(cell, "/ceilings/bytes_per_second")))});
    }
  }
  return ranked(table);
}

Table kernel_table(const Json& cell) {
  Table table{{"kernel", "us", "share", "calls", "mean us", "least us", "most us"}};
  for (const Json& row : list_at(cell, "/profile/kernels")) {
    const auto us = [&](const char* pointer) { return figure(1000 * number_at(row, pointer)); };
    table.add("", {text_at(row, "/name")},
              {us("/time_ms"), share(number_at(row, "/share")), count(number_at(row, "/calls")),
               us("/avg_ms"), us("/min_ms"), us("/max_ms")});
  }
  return ranked(table);
}

Table conv_layer_table(const Json& cell) {
  Table table{{"shape", "pass", "engine", "us", "count", "TFLOP/s", "of ceiling"}, 3};
  for (const Json& row : list_at(cell, "/conv_layers/rows")) {
    const double ms = number_at(row, "/ms");
    table.add("", {text_at(row, "/shape"), text_at(row, "/pass"), text_at(row, "/engine")},
              {figure(1000 * ms), count(number_at(row, "/count")),
               figure(number_at(row, "/flops") / ms / 1e9),
               ceiling_share(number_at(row, "/floor_ms") / ms)});
  }
  return ranked(table);
}

} // namespace bh::host
