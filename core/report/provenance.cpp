#include "report/provenance.hpp"

#include "results/builds.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace bh::host {
namespace {

const Environment& environment_of(const ResultsDocument& results, const CellResult& cell) {
  const auto run = std::ranges::find(results.runs, cell.run, &JoinedRun::label);
  return run != results.runs.end() ? run->environment : results.environment;
}

/// Without the options that say which cells run and where they go.
std::string plain_command(const Row& words) {
  std::string command = "bench-host";
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string option = words[i].substr(0, words[i].find('='));
    if (option == "--out" || option == "--filter" || option == "--shard") {
      i += option == words[i] ? 1 : 0;
    } else if (option != "--force" && option != "--resume" && option != "--quiet" &&
               option != "--retry-failed") {
      command += " " + shell_word(words[i]);
    }
  }
  return command;
}

} // namespace

std::string shell_word(const std::string& word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-./=,:+").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) {
    return word;
  }
  return "'" + boost::replace_all_copy(word, "'", "'\\''") + "'";
}

Facts facts_of(const ResultsDocument& results, const CellResult& cell) {
  const Environment& environment = environment_of(results, cell);
  Facts facts{{"bench_host", environment.bench_host},
              {"system", environment.system},
              {"compiler", environment.compiler}};
  for (const auto& [key, value] : cell.device) {
    facts["device " + key] = value;
  }
  facts.erase("device pci_bus");
  for (const auto& [key, value] : cell.libraries.value_or(Properties())) {
    facts["library " + key] = value;
  }
  facts.merge(builds_of(cell));
  return facts;
}

Table environment_table(const Overview& overview) {
  std::map<std::string, Cells> runs;
  for (const CellResult* cell : overview.cells()) {
    runs[cell->run].push_back(cell);
  }
  Table table{{"fact", "value"}, 2};
  for (const auto& [label, cells] : runs) {
    std::map<std::string, std::set<std::string>> values;
    for (const CellResult* cell : cells) {
      for (const auto& [name, value] : facts_of(overview.results(), *cell)) {
        values[name].insert(value);
      }
    }
    const Environment& environment = environment_of(overview.results(), *cells[0]);
    std::vector<Line> lines{{{"started"}, {environment.started}},
                            {{"command"}, {plain_command(environment.command)}}};
    for (const auto& [name, all] : values) {
      lines.push_back({{name}, {fmt::format("{}", fmt::join(all, "; "))}});
    }
    table.sections.push_back({label, lines});
  }
  return table;
}

std::string repeat_command(const ResultsDocument& results, const CellResult& cell) {
  return command_for(environment_of(results, cell).command, cell.id);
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
