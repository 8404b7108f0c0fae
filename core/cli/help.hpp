#pragma once

#include "cli/command_table.hpp"

namespace bh::host {

/// The commands, and the options and examples of `run`.
std::string general_help();
std::string command_help(const Command& command);

} // namespace bh::host
