#include "fuzz/readers.hpp"

#include "base/yaml.hpp"
#include "data/known_sets.hpp"
#include "data/set_source.hpp"
#include "report/files.hpp"
#include "report/regressions.hpp"
#include "report/terminal.hpp"
#include "results/stored.hpp"
#include "step/workload.hpp"
#include "support/support.hpp"
#include "sweep/job.hpp"

namespace bh::host::test {
namespace {

const TempFolder& scratch() {
  static const TempFolder folder;
  return folder;
}

/// Without frameworks, since probing one starts the program that the scenario names.
Catalog& inert_plugins() {
  static Catalog catalog = [] {
    std::list<PluginEntry> entries = built_plugins().entries();
    entries.remove_if([](const PluginEntry& entry) { return entry.framework; });
    return Catalog(entries);
  }();
  return catalog;
}

void feed_scenario(const std::string& bytes) {
  const Value file = parse_yaml(bytes, scratch().path() / "s.yaml");
  const Expansion expansion = expand(read_scenario(file, {}, ""), inert_plugins());
  try {
    read_message<Job>(write_json(Job{.cell = expansion.cells.at(0)}));
  } catch (const InputError& error) {
    throw std::logic_error(std::string("a worker would refuse this cell: ") + error.what());
  }
}

void feed_model(const std::string& bytes) {
  const Value scenario = parse_yaml(
      "{model: m.yaml, backend: reference, batch: 2, amp: O1, loss: sum}", scratch().path() / "s");
  scratch().write("m.yaml", bytes);
  const Cell cell = expand(read_scenario(scenario, {}, ""), inert_plugins()).cells.at(0);
  count_macs(workload_of(cell.settings).network(2).graph);
}

/// The first byte says what the rest is: an archive, a binary batch or a pickled one.
void feed_cifar(const std::string& bytes) {
  const Names names{"cifar.tar.gz", "bin/data_batch_1.bin", "py/data_batch_1"};
  const std::size_t kind = static_cast<unsigned char>(bytes[0]) % names.size();
  const auto file = scratch().write(names[kind], bytes.substr(bytes.empty() ? 0 : 1));
  read_dataset(*known_set("cifar10"), kind == 0 ? file : file.parent_path());
}

/// The four files, with "|||" between them.
void feed_idx(const std::string& bytes) {
  std::size_t start = 0;
  for (const char* name : {"train-images-idx3-ubyte", "train-labels-idx1-ubyte",
                           "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"}) {
    const std::size_t end = std::min(bytes.find("|||", start), bytes.size());
    scratch().write(name, bytes.substr(start, end - start));
    start = std::min(end + 3, bytes.size());
  }
  pack_in_memory(find_arrays({"idx", scratch().path(), {}, {1, 28, 28}}));
}

void feed_results(const std::string& bytes) {
  const ResultsDocument results = read_results(scratch().write("results.json", bytes));
  const Overview overview(results);
  for (const auto render :
       {render_html, render_chart, render_markdown, render_csv, render_gbench}) {
    render(overview);
  }
  ResultsDocument later = results;
  later.environment.started = "later";
  const ResultsDocument joined = join_results({results, later});
  render_terminal(Overview(joined), false, true);
  render_html(Overview(joined));
  find_regressions(results, joined, {}).markdown();
}

} // namespace

void feed_reader(const std::string& reader, const std::string& bytes) {
  static const std::map<std::string, void (*)(const std::string&)> readers{
      {"scenario", feed_scenario},
      {"model", feed_model},
      {"cifar", feed_cifar},
      {"idx", feed_idx},
      {"results", feed_results}};
  try {
    readers.at(reader)(bytes);
  } catch (const InputError&) {
    return;
  }
}

} // namespace bh::host::test
