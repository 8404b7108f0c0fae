#include "base/child.hpp"
#include "check/conformance.hpp"
#include "cli/commands.hpp"
#include "loader/catalog.hpp"
#include "loader/import.hpp"
#include "report/text.hpp"
#include "sweep/job.hpp"

#include <csignal>
#include <iostream>

namespace bh::host {
namespace {

int dispatch(const Names& command) {
  if (command.size() == 4 && command[1] == "--child" && command[2] == "rank") {
    serve_rank(command[3]);
    return 0;
  }
  if (command.size() == 4 && command[1] == "--child") {
    Channel channel(std::stoi(command[3]));
    const std::map<std::string, void (*)(Channel&)> roles{{"probe", serve_probe},
                                                          {"job", serve_job},
                                                          {"import", serve_import},
                                                          {"check", serve_check}};
    roles.at(command[2])(channel);
    return 0;
  }
  const Arguments arguments = parse_arguments(command);
  if (arguments.has("help") || arguments.has("version")) {
    std::cout << (arguments.has("help") ? help_text() : "bench-host " BH_VERSION "\n");
    return 0;
  }
  if (arguments.words.empty()) {
    std::cerr << help_text();
    return 2;
  }
  const auto named = named_commands().find(arguments.words[0]);
  return (named != named_commands().end() ? named->second : run_command)(arguments);
}

} // namespace
} // namespace bh::host

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN); // A file past its limit is then an error like a full disk.
  try {
    return bh::host::dispatch({argv, argv + argc});
  } catch (const bh::host::InputError& error) {
    std::cerr << bh::host::printable(error.what()) << '\n';
    return 2;
  } catch (const std::exception& error) {
    std::cerr << "bench-host: " << bh::host::printable(error.what()) << '\n';
    return 1;
  }
}
