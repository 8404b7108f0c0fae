// Where results came from, and how to get them again.
#pragma once

#include "report/overview.hpp"
#include "report/table.hpp"

namespace bh::host {

/// Facts that can affect a time, by name: the machine, and the versions of all that ran on it.
using Facts = std::map<std::string, std::string>;

Facts facts_of(const ResultsDocument& results, const CellResult& cell);

/// Those facts, with each run's start and command.
Table environment_table(const Overview& overview);

/// Quoted for a POSIX shell, if it needs that.
std::string shell_word(const std::string& word);
/// For a POSIX shell, in the folder in which the run began.
std::string repeat_command(const ResultsDocument& results, const CellResult& cell);
/// The same for any `command`, with a --filter that matches just `id`.
std::string command_for(const Row& command, const std::string& id);

} // namespace bh::host
