// A folder with a small scenario, in which the program runs as it does for a user.
#pragma once

#include "base/json.hpp"
#include "base/shipped.hpp"
#include "support/support.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

namespace bh::host::test {

namespace fs = std::filesystem;

struct Outcome {
  int code;
  std::string out;
  std::string err;
};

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
                    "'{1}/bench-host' {2} >out 2>err",
                    path().string(), program_path().parent_path().string(), arguments, variables);
    const int status = std::system(command.c_str());
    return {WEXITSTATUS(status), read_text(path() / "out"), read_text(path() / "err")};
  }

  Json cells() const { return Json::parse(read_text(path() / "r/results.json"))["cells"]; }
};

inline std::string text_of(const Json& json) { return json; }

} // namespace bh::host::test
