// Each command returns the program's exit code, or throws InputError.
#pragma once

#include "cli/arguments.hpp"

namespace bh::host {

int run_command(const Arguments& arguments);
int report_command(const Arguments& arguments);
int compare_command(const Arguments& arguments);
int check_command(const Arguments& arguments);
int new_plugin_command(const Arguments& arguments);
int predict_command(const Arguments& arguments);
int data_command(const Arguments& arguments);
int list_command(const Arguments& arguments);
int describe_command(const Arguments& arguments);

/// By the first word. Any other is a scenario.
inline const std::map<std::string, int (*)(const Arguments&)>& named_commands() {
  static const std::map<std::string, int (*)(const Arguments&)> all{
      {"list", list_command},
      {"describe", describe_command},
      {"data", data_command},
      {"report", report_command},
      {"compare", compare_command},
      {"check", check_command},
      {"new-plugin", new_plugin_command},
      {"predict", predict_command}};
  return all;
}

} // namespace bh::host
