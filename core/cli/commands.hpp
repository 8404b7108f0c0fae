// Each command returns the program's exit code, or throws InputError.
#pragma once

#include "cli/arguments.hpp"

namespace bh::host {

int run_command(const Arguments& arguments);
int data_command(const Arguments& arguments);
int list_command(const Arguments& arguments);
int describe_command(const Arguments& arguments);

} // namespace bh::host
