// A folder with a small scenario, in which the program runs as it does for a user.
#pragma once

#include "base/json.hpp"
#include "base/shipped.hpp"
#include "support/support.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <regex>

namespace bh::host::test {

namespace fs = std::filesystem;

struct Outcome {
  int code;
  std::string out;
  std::string err;
};

/// The program in an installation without the GPU's plugins, which are slow to load.
inline const fs::path& cpu_program() {
  static const TempFolder prefix;
  static const fs::path program = [] {
    const fs::path built = program_path().parent_path().parent_path();
    const fs::path plugins = "lib/bench-host/plugins";
    fs::create_directories(prefix.path() / plugins);
    for (const fs::path& file : fs::directory_iterator(built / plugins)) {
      if (!std::regex_search(file.filename().string(), std::regex("cuda|^(cu|hybrid|nccl|nvml)"))) {
        fs::create_symlink(file, prefix.path() / plugins / file.filename());
      }
    }
    for (const char* folder : {"include", "share"}) {
      fs::create_directory_symlink(built / folder, prefix.path() / folder);
    }
    fs::create_directory(prefix.path() / "bin");
    fs::copy(built / "bin/bench-host", prefix.path() / "bin");
    return prefix.path() / "bin/bench-host";
  }();
  return program;
}

struct Shell : TempFolder {
  Shell() {
    write("nets/small.yaml", read_text(data_file("small_resnet.yaml")));
    write("runs/small.yaml",
          "model: ../nets/small.yaml\nbackend: reference\nbatch: 8\nmeasure: {steps: 3}\n");
  }

  /// `arguments` go through the shell. "$FAULTY" is the folder of the test plugins.
  Outcome run(const std::string& arguments, const std::string& variables = "") const {
    const std::string command =
        fmt::format("cd '{0}' && FAULTY='{1}/../tests/plugins' && XDG_CACHE_HOME='{0}' {3} "
                    "'{4}' {2} >out 2>err",
                    path().string(), program_path().parent_path().string(), arguments, variables,
                    program.string());
    const int status = std::system(command.c_str());
    return {WEXITSTATUS(status), read_text(path() / "out"), read_text(path() / "err")};
  }

  Json cells() const { return Json::parse(read_text(path() / "r/results.json"))["cells"]; }

  void use_all_plugins() { program = program_path().parent_path() / "bench-host"; }

  fs::path program = cpu_program();
};

inline std::string text_of(const Json& json) { return json; }

} // namespace bh::host::test
