// Each command returns the program's exit code, or throws InputError. command_table.cpp lists them.
#pragma once

#include "cli/arguments.hpp"

namespace bh::host {

/// Runs the command that the program's arguments name.
int run_command_line(const Names& command);

int run_command(const Arguments& arguments);
int report_command(const Arguments& arguments);
int compare_command(const Arguments& arguments);
int check_command(const Arguments& arguments);
int new_plugin_command(const Arguments& arguments);
int predict_command(const Arguments& arguments);
int data_command(const Arguments& arguments);
int list_command(const Arguments& arguments);
int describe_command(const Arguments& arguments);
int doctor_command(const Arguments& arguments);
int completion_command(const Arguments& arguments);
int help_command(const Arguments& arguments);

/// For the completion scripts. `words` follow the program's name, and end with the one being typed.
/// The first line is "files", "folders" or "words", and each further one a candidate.
std::string complete_words(const Names& words);

} // namespace bh::host
