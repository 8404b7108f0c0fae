#include "cli/arguments.hpp"

#include <boost/program_options.hpp>
#include <fmt/format.h>

#include <regex>
#include <sstream>

namespace bh::host {
namespace {

namespace po = boost::program_options;

po::options_description described_options() {
  po::options_description options("Options", 100);
  const auto one = [](const char* name) { return po::value<std::string>()->value_name(name); };
  const auto many = [](const char* name) { return po::value<Names>()->value_name(name); };
  auto add = options.add_options();
  add("set", many("KEY=VALUE"),
      "change a setting; may be repeated (--set amp=O1, --set 'matrix.batch=[64,128]')");
  add("filter", one("REGEX"), "take only the cells whose id matches");
  add("out", one("DIR"), "folder for the results (default: results/NAME/TIMESTAMP)");
  add("force", "replace the results and reports in that folder");
  add("resume", "run only the cells that its results lack (default: the newest folder)");
  add("retry-failed", "resume, and run again the cells that are not ok");
  add("shard", one("I/N"), "run the I-th of N shares, counted from 1; report joins them");
  add("dry-run", "check the scenario and list its cells");
  add("profile", "after timing, show where the time goes: by kernel, op and layer");
  add("device", one("auto|cpu|gpu|N,..."),
      "which GPUs to use, if any; gpu and numbers never fall back to the CPU");
  add("launcher", one("COMMAND"),
      "starts the ranks of a cell (default: mpirun; under Slurm, srun)");
  add("strict", "exit with 1 if a cell is unsupported; compare: also if one is inconclusive");
  add("in-process", "run a single cell without a worker, for debuggers");
  add("export", one("gbench"), "report: also write Google Benchmark's JSON");
  add("threshold", one("PCT"), "compare: the slowdown that counts as a regression (default: 5)");
  add("allow-missing", "compare: pass although cells are missing or cannot be judged");
  add("json", "describe: print JSON");
  add("mirror", one("URL"), "data fetch: the folder to download from, instead of the usual site");
  add("plugin-dir", many("DIR"), "look for plugins here first; may be repeated");
  add("version", "print the version");
  add("help,h", "print this text");
  return options;
}

po::variables_map parse(const Names& command, Names& words) {
  const po::options_description options = described_options();
  po::variables_map values;
  try {
    // No abbreviations: a later option would change what they mean.
    const auto parsed =
        po::command_line_parser(Names(command.begin() + 1, command.end()))
            .options(options)
            .style(po::command_line_style::unix_style ^ po::command_line_style::allow_guessing)
            .run();
    po::store(parsed, values);
    words = po::collect_unrecognized(parsed.options, po::include_positional);
  } catch (const po::unknown_option& error) {
    Names known;
    for (const auto& option : options.options()) {
      known.push_back("--" + option->long_name());
    }
    const std::string name = error.get_option_name().substr(0, error.get_option_name().find('='));
    throw InputError(fmt::format("unknown option {}.{}", name, suggestion(name, known)));
  } catch (const po::error& error) {
    throw InputError(fmt::format("{}. See bench-host --help.", error.what()));
  }
  return values;
}

} // namespace

bool Arguments::has(const std::string& option) const {
  return std::ranges::count(given, option) != 0;
}

std::string Arguments::text_of(const std::string& option, const std::string& fallback) const {
  return texts.contains(option) ? texts.at(option) : fallback;
}

Value Arguments::value_of(const std::string& option, const std::string& fallback) const {
  return {
      .kind = Value::Kind::scalar, .text = text_of(option, fallback), .location = {"--" + option}};
}

Value Arguments::word(std::size_t index) const {
  return {.kind = Value::Kind::scalar, .text = words.at(index), .location = {words[0]}};
}

std::vector<std::size_t> Arguments::filtered(const Names& ids) const {
  const Location where{"--filter " + text_of("filter")};
  std::vector<std::size_t> places;
  try {
    const std::regex pattern(text_of("filter"));
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (std::regex_search(ids[i], pattern)) {
        places.push_back(i);
      }
    }
  } catch (const std::regex_error& error) {
    where.fail(fmt::format("this is not a regular expression: {}", error.what()));
  }
  if (places.empty()) {
    where.fail((words[0] == "check" ? "no case matches." : "no cell matches.") +
               (ids.empty() ? std::string() : " Ids look like " + ids.back()));
  }
  return places;
}

void Arguments::expect(std::size_t count, const std::string& usage, const Names& options) const {
  if (words.size() != count) {
    throw InputError(fmt::format(
        "{}usage: bench-host {}",
        words.size() > count ? "did not expect \"" + words[count] + "\"; " : "", usage));
  }
  for (const std::string& option : given) {
    if (option != "plugin-dir" && std::ranges::count(options, option) == 0) {
      throw InputError(fmt::format("--{} does not apply to bench-host {}", option, usage));
    }
  }
}

Arguments parse_arguments(const Names& command) {
  Arguments arguments;
  arguments.command = command;
  for (const auto& [name, value] : parse(command, arguments.words)) {
    arguments.given.push_back(name);
    if (name == "set") {
      arguments.sets = value.as<Names>();
    } else if (name == "plugin-dir") {
      arguments.plugin_dirs.assign(value.as<Names>().begin(), value.as<Names>().end());
    } else if (const auto* text = boost::any_cast<std::string>(&value.value())) {
      arguments.texts[name] = *text;
    }
  }
  for (const auto& folder : arguments.plugin_dirs) {
    if (std::error_code unreadable; !std::filesystem::is_directory(folder, unreadable)) {
      throw InputError(fmt::format("--plugin-dir: there is no folder {}.", folder.string()));
    }
  }
  return arguments;
}

std::string help_text() {
  std::ostringstream text;
  text
      << "Benchmarks neural networks across backends and precisions, and checks each "
         "result.\n\n"
         "Usage:\n"
         "  bench-host SCENARIO [options]           run a scenario file, or a shipped one by name\n"
         "  bench-host report RESULTS... [options]  make the reports again, or join several runs\n"
         "  bench-host compare OLD NEW [options]    look for regressions\n"
         "  bench-host list plugins|models|scenarios\n"
         "  bench-host describe MODEL [--json]      show a model's layers and counts\n"
         "  bench-host predict MODEL IN... OUT      compute a model's output\n"
         "  bench-host new-plugin KIND NAME         start a backend, an optimizer or a grad_reset\n"
         "  bench-host check PLUGIN [options]       test a plugin against the interface and the "
         "reference\n"
         "  bench-host data fetch NAME [--out DIR]  download cifar10, cifar100, mnist or "
         "fashion_mnist\n\n"
      << described_options()
      << "\nExit codes: 0 done; 1 a cell was wrong, failed or ran out of memory, none could run, "
         "or\n"
         "compare or check found a fault; 2 bad usage or input, with nothing run.\n";
  return text.str();
}

} // namespace bh::host
