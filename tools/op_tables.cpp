// Writes, or checks, the parts of the source tree that are generated from the ops' definitions.
#include "base/files.hpp"
#include "ops/initialisers.hpp"
#include "ops/op_def.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

using Type = Argument::Type;

std::string op_rows(const OpDef& def) {
  std::string rows;
  for (const NodeType& node : def.nodes) {
    rows += fmt::format(
        "\n| `{}` | {} | {} |{} |", node.op, node.inputs, node.outputs,
        node.attributes.empty() ? "" : fmt::format(" `{}`", fmt::join(node.attributes, "`, `")));
  }
  return rows;
}

std::string default_of(const Argument& argument) {
  if (!argument.fallback) {
    return !argument.same_as.empty() ? " as `" + argument.same_as + '`'
           : argument.choices.empty()
               ? argument.optional ? " (optional)" : ""
               : fmt::format(" (optional: {})", fmt::join(argument.choices, ", "));
  }
  const double fallback = *argument.fallback;
  return argument.type == Type::flag ? fmt::format(" {}", fallback != 0)
         : argument.type == Type::choice
             ? fmt::format(" {} (one of {})", argument.choices[static_cast<std::size_t>(fallback)],
                           fmt::join(argument.choices, ", "))
             : fmt::format(" {:g}", fallback);
}

std::string layer_row(const OpDef& def) {
  Names arguments =
      def.least_inputs > 1
          ? Names{def.most_inputs > 2 ? "`from`, with two names or more" : "`from`, with two names"}
          : Names();
  for (const Argument& argument : def.arguments) {
    arguments.push_back('`' + argument.name + '`' + default_of(argument));
  }
  return fmt::format("\n| `{}` | {} | {} |", def.name, fmt::join(arguments, ", "), def.about);
}

std::string schema_of(const Argument& argument) {
  std::string expression = R"({"$ref": "#/$defs/expression"})";
  switch (argument.type) {
  case Type::initialiser:
    return R"({"$ref": "#/$defs/initialiser"})";
  case Type::names:
    return R"({"$ref": "#/$defs/names"})";
  case Type::sizes:
  case Type::pair:
    return R"({"$ref": "#/$defs/expressions"})";
  case Type::shape:
    return R"({"type": "array", "items": )" + expression + R"(, "minItems": 3, "maxItems": 3})";
  case Type::real:
    return fmt::format(R"({{"type": "number", "minimum": {}, "maximum": {}}})", argument.least,
                       argument.most);
  case Type::choice:
    return fmt::format(R"({{"enum": {}}})", argument.choices);
  default:
    return expression;
  }
}

std::string layer_schema(const OpDef& def) {
  Names required = def.least_inputs > 1 ? Names{"from"} : Names();
  Names properties;
  for (const Argument& argument : def.arguments) {
    properties.push_back(fmt::format("\"{}\": {}", argument.name, schema_of(argument)));
    if (argument.required()) {
      required.push_back(argument.name);
    }
  }
  return fmt::format(R"(
        "{}": {{"$ref": "#/$defs/arguments", "required": {}, "properties": {{{}}}, )"
                     R"("unevaluatedProperties": false}})",
                     def.name, required, fmt::join(properties, ", "));
}

/// A block for each sample, and one that adds up their scores.
std::string sample_blocks() {
  std::string blocks;
  Names uses;
  Names names;
  for (const OpDef& def : op_defs()) {
    for (std::size_t i = 0; i < def.samples.size(); ++i) {
      const std::string name = names.emplace_back(fmt::format("{}_{}", def.name, i + 1));
      blocks += fmt::format("\n  {}: {{layers: [{}{}, linear: {{out: 2}}]}}", name,
                            def.kinks != nullptr ? "offset, " : "", def.samples[i]);
      uses.push_back(name + ": {from: input}");
    }
  }
  return fmt::format(
      "{}\n  samples: {{layers: [{}, add: {{from: [{}]}}, linear: {{out: classes}}]}}", blocks,
      fmt::join(uses, ", "), fmt::join(names, ", "));
}

/// The text of a file from the end of `begin` up to the next `end`.
struct Region {
  std::string file;
  std::string begin;
  std::string end;
  std::string text;
};

std::vector<Region> regions() {
  std::string ops;
  std::string layers;
  Names schemas;
  for (const OpDef& def : op_defs()) {
    ops += op_rows(def);
    if (def.build != nullptr) {
      layers += layer_row(def);
      schemas.push_back(layer_schema(def));
    }
  }
  Names initialisers;
  for (const std::string& key : initialiser_keys()) {
    initialisers.push_back("\n        \"" + key + R"(": {"$ref": "#/$defs/initialiser"})");
  }
  const auto in_schema = [](const std::string& what, const Names& entries) {
    return Region{"share/schemas/model.schema.json",
                  what + " are generated from core/ops.\",\n      \"properties\": {", "\n      },",
                  fmt::format("{}", fmt::join(entries, ","))};
  };
  return {
      {"docs/ops.md", "| Attributes |\n|---|---|---|---|", "\n\n", ops},
      {"docs/models.md", "| Notes |\n|---|---|---|", "\n\n", layers},
      in_schema("initialisers", initialisers),
      in_schema("layers", schemas),
      {"share/conformance/every_layer.yaml", "generated from core/ops.", "\n\n", sample_blocks()}};
}

} // namespace
} // namespace bh::host

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  if (words.size() != 3 || (words[1] != "write" && words[1] != "check")) {
    fmt::print(stderr, "usage: op_tables write|check SOURCE_FOLDER\n");
    return 2;
  }
  for (const auto& region : bh::host::regions()) {
    const std::string path = words[2] + '/' + region.file;
    std::string text = bh::host::file_text(path);
    const std::size_t marker = text.find(region.begin);
    const std::size_t first = marker + region.begin.size();
    if (marker == std::string::npos || text.find(region.end, first) == std::string::npos) {
      fmt::print(stderr, "{} has lost the lines around its generated part.\n", path);
      return 1;
    }
    const std::size_t count = text.find(region.end, first) - first;
    if (words[1] == "write") {
      bh::host::replace_file(path, text.replace(first, count, region.text));
    } else if (text.compare(first, count, region.text) != 0) {
      fmt::print(stderr, "{} is out of date. Run: scripts/build update_op_tables\n", path);
      return 1;
    }
  }
}
