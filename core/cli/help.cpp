// The table of commands as --help and as a man page.
#include "cli/help.hpp"

#include "cli/commands.hpp"
#include "report/text.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

namespace bh::host {
namespace {

using Glossary = std::vector<std::pair<std::string, std::string>>;

constexpr const char* tagline =
    "Benchmarks neural networks across backends and precisions, and checks each result.";

Glossary exit_codes() {
  return {{"0", "done"},
          {"1", "a cell was wrong, failed or ran out of memory, none could run, or a command "
                "found a fault"},
          {"2", "bad usage or input, with nothing run"}};
}

Glossary variables() {
  return {{"BENCH_HOST_PYTHON", "the Python, or its virtual environment (default: python3)"},
          {"BENCH_HOST_PLUGIN_PATH", "further folders of plugins, with colons between them"},
          {"XDG_CACHE_HOME", "holds bench-host/, with data and tuning results (default: ~/.cache)"},
          {"OMP_NUM_THREADS", "how many cores a CPU backend uses"},
          {"NO_COLOR", "turns colour off"}};
}

Glossary options_glossary(const Command& command) {
  Glossary entries;
  entries.reserve(command.options.size());
  for (const Option& option : command.options) {
    entries.emplace_back(fmt::format("{}--{}{}{}",
                                     option.letter != 0 ? fmt::format("-{}, ", option.letter) : "",
                                     option.name, option.value.empty() ? "" : " ", option.value),
                         option.help);
  }
  return entries;
}

std::string help_section(const std::string& title, const Glossary& entries) {
  std::size_t width = 0;
  for (const auto& [term, meaning] : entries) {
    width = std::max(width, term.size());
  }
  std::string text = fmt::format("\n{}:\n", title);
  for (const auto& [term, meaning] : entries) {
    text += wrapped(fmt::format("  {:{}}  {}", term, width, meaning), std::string(width + 4, ' '));
  }
  return text;
}

std::string help_examples(const Command& command) {
  std::string text = "\nExamples:\n";
  for (const Example& example : command.examples) {
    text += fmt::format("  bench-host {}\n      {}\n", example.words, example.purpose);
  }
  return text;
}

/// As text on a line that does not start with it.
std::string roff(std::string text) {
  for (const auto& [plain, escape] :
       {std::pair{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"\"", "\\(dq"}, {"~", "\\(ti"}}) {
    boost::replace_all(text, plain, escape);
  }
  return text;
}

std::string man_list(const Glossary& entries) {
  std::string text;
  for (const auto& [term, meaning] : entries) {
    text += fmt::format(".TP\n\\fB{}\\fR\n\\&{}\n", roff(term), roff(meaning));
  }
  return text;
}

std::string man_page() {
  std::string text = fmt::format(
      ".TH BENCH\\-HOST 1 \"\" \"bench\\-host " BH_VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
      ".SH NAME\nbench\\-host \\- verified benchmarks of neural networks\n.SH SYNOPSIS\n.nf\n"
      "bench\\-host {} [options]\n",
      commands()[0].operands);
  for (const Command& command : commands()) {
    text += fmt::format("{}\n", roff(command.usage()));
  }
  text +=
      fmt::format("bench\\-host \\-\\-version\n.fi\n.SH DESCRIPTION\n{}\n.SH COMMANDS\n", tagline);
  for (const Command& command : commands()) {
    text += fmt::format(".SS \"{} \\- {}\"\n\\&{}\n{}.PP\nExamples:\n", roff(command.name),
                        roff(command.summary), roff(command.about),
                        man_list(options_glossary(command)));
    for (const Example& example : command.examples) {
      text += man_list({{"bench-host " + example.words, example.purpose}});
    }
  }
  return fmt::format("{}.SH \"EXIT STATUS\"\n{}.SH ENVIRONMENT\n{}.SH \"SEE ALSO\"\n"
                     "The manual, in the installation's share/doc/bench\\-host.\n",
                     text, man_list(exit_codes()), man_list(variables()));
}

} // namespace

std::string general_help() {
  const Command& run = commands()[0];
  Glossary summaries;
  summaries.reserve(commands().size());
  for (const Command& command : commands()) {
    summaries.emplace_back(command.name, command.summary);
  }
  return fmt::format("{}\n\nUsage: bench-host {} [options]\n       bench-host COMMAND [options]\n"
                     "       bench-host --version\n{}{}{}{}\n"
                     "Each command has its own --help.\n",
                     tagline, run.operands, help_examples(run), help_section("Commands", summaries),
                     help_section("Options of run", options_glossary(run)),
                     help_section("Exit codes", exit_codes()));
}

std::string command_help(const Command& command) {
  std::string summary = command.summary;
  summary[0] = static_cast<char>(std::toupper(summary[0]));
  return fmt::format("Usage: {}\n\n{}{}{}", command.usage(),
                     wrapped(fmt::format("{}. {}", summary, command.about), ""),
                     help_section("Options", options_glossary(command)), help_examples(command));
}

int help_command(const Arguments& arguments) {
  const Command* asked = arguments.words.size() > 1
                             ? find_command(arguments.word(1).as_choice(command_names()))
                             : nullptr;
  fmt::print("{}", arguments.has("man") ? man_page()
                   : asked != nullptr   ? command_help(*asked)
                                        : general_help());
  return 0;
}

} // namespace bh::host
