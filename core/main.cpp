#include "base/child.hpp"
#include "check/conformance.hpp"
#include "cli/commands.hpp"
#include "cli/device_probe.hpp"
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
                                                          {"device", serve_device_probe},
                                                          {"job", serve_job},
                                                          {"import", serve_import},
                                                          {"check", serve_check}};
    roles.at(command[2])(channel);
    return 0;
  }
  if (command.size() > 2 && command[1] == "--complete") {
    std::cout << complete_words({command.begin() + 2, command.end()});
    return 0;
  }
  return run_command_line(command);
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
