#include "report/provenance.hpp"

#include "base/json.hpp"
#include "results/builds.hpp"
#include "scenario/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace bh::host {
namespace {

const Json& environment_of(const Json& results, const Json& cell) {
  for (const Json& run : list_at(results, "/runs")) {
    if (run["label"] == text_at(cell, "/run")) {
      return run["environment"];
    }
  }
  return results["environment"];
}

std::string shell_word(const std::string& word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-./=,:+").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) {
    return word;
  }
  std::string quoted = "'";
  for (const char c : word) {
    quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  }
  return quoted + "'";
}

/// Without the options that say which cells run and where they go.
std::string plain_command(const Row& words) {
  std::string command = "bench-host";
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string option = words[i].substr(0, words[i].find('='));
    if (option == "--out" || option == "--filter" || option == "--shard") {
      i += option == words[i] ? 1 : 0;
    } else if (option != "--force" && option != "--resume" && option != "--retry-failed") {
      command += " " + shell_word(words[i]);
    }
  }
  return command;
}

} // namespace

Facts facts_of(const Json& results, const Json& cell) {
  Facts facts;
  for (const std::string key : {"bench_host", "system", "compiler"}) {
    facts[key] = text_at(environment_of(results, cell), "/" + key);
  }
  const Json device = cell.value("device", Json::object());
  for (const auto& [key, value] : device.items()) {
    facts["device " + key] = brief(value);
  }
  facts.erase("device pci_bus");
  const Json libraries = cell.value("libraries", Json::object());
  for (const auto& [key, value] : libraries.items()) {
    facts["library " + key] = brief(value);
  }
  facts.merge(builds_of(cell));
  return facts;
}

Table environment_table(const Overview& overview) {
  std::map<std::string, Cells> runs;
  for (const Json* cell : overview.cells()) {
    runs[text_at(*cell, "/run")].push_back(cell);
  }
  Table table{{"fact", "value"}, 2};
  for (const auto& [label, cells] : runs) {
    std::map<std::string, std::set<std::string>> values;
    for (const Json* cell : cells) {
      for (const auto& [name, value] : facts_of(overview.results(), *cell)) {
        values[name].insert(value);
      }
    }
    const Json& environment = environment_of(overview.results(), *cells[0]);
    std::vector<Line> lines{{{"started"}, {text_at(environment, "/started")}},
                            {{"command"}, {plain_command(environment["command"])}}};
    for (const auto& [name, all] : values) {
      lines.push_back({{name}, {fmt::format("{}", fmt::join(all, "; "))}});
    }
    table.sections.push_back({label, lines});
  }
  return table;
}

std::string repeat_command(const Json& results, const Json& cell) {
  return command_for(environment_of(results, cell)["command"], cell["id"]);
}

std::string command_for(const Row& command, const std::string& id) {
  std::string pattern = "^";
  for (const char c : id) {
    pattern += std::string_view("\\^$.|?*+()[]{}").find(c) != std::string_view::npos ? "\\" : "";
    pattern += c;
  }
  return plain_command(command) + " --filter " + shell_word(pattern + '$');
}

} // namespace bh::host
