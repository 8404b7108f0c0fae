#include "results/results.hpp"

#include "results/comparisons.hpp"
#include "results/json.hpp"
#include "results/replace_file.hpp"

#include <fmt/chrono.h>
#include <sys/utsname.h>

#include <thread>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

std::tm utc_now() { return fmt::gmtime(std::time(nullptr)); }

Json environment(const Names& command) {
  utsname system{};
  uname(&system);
  return {{"bench_host", BH_VERSION},
          {"started", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", utc_now())},
          {"command", command},
          {"system", fmt::format("{} {} {}", system.sysname, system.release, system.machine)},
          {"cpu_threads", std::thread::hardware_concurrency()},
          {"compiler", __VERSION__}};
}

[[noreturn]] void refuse_folder(const fs::path& folder, const std::error_code& error) {
  throw InputError(fmt::format("cannot write results to {}: {}. Name another folder with --out.",
                               folder.string(), error.message()));
}

} // namespace

Results::Results(const fs::path& folder, bool overwrite, const Json& scenario, const Names& command,
                 const Names& notes)
    : file_(folder / "results.json"),
      document_(std::make_unique<Json>(Json{{"format", 1},
                                            {"complete", false},
                                            {"environment", environment(command)},
                                            {"scenario", scenario},
                                            {"notes", notes},
                                            {"cells", Json::array()}})) {
  claim_folder(folder, overwrite);
  try {
    save();
  } catch (const std::system_error& error) {
    refuse_folder(folder, error.code());
  }
}

Results::~Results() = default;

void Results::add(std::size_t index, Json record) {
  const auto place = indices_.insert(std::ranges::upper_bound(indices_, index), index);
  Json& cells = (*document_)["cells"];
  cells.insert(cells.begin() + (place - indices_.begin()), std::move(record));
  add_comparisons(cells);
  save();
}

void Results::attach(const fs::path& name, const std::string& text) const {
  const fs::path path = file_.parent_path() / name;
  fs::create_directories(path.parent_path());
  replace_file(path, text);
}

void Results::finish() {
  (*document_)["complete"] = true;
  save();
}

void Results::save() const { replace_file(file_, to_text(*document_, 1) + '\n'); }

void claim_folder(const fs::path& folder, bool overwrite) {
  try {
    if (const fs::path file = folder / "results.json"; !overwrite && fs::exists(file)) {
      throw InputError(fmt::format("{} exists. Name another folder, or replace it with --force.",
                                   file.string()));
    }
    fs::create_directories(folder);
  } catch (const std::system_error& error) {
    refuse_folder(folder, error.code());
  }
}

fs::path make_default_folder(const std::string& scenario_name) {
  const fs::path first =
      fs::path("results") / scenario_name / fmt::format("{:%Y%m%d-%H%M%S}", utc_now());
  fs::path folder = first;
  std::error_code error;
  for (int number = 2; !fs::create_directories(folder, error); ++number) {
    if (error) {
      refuse_folder(folder, error);
    }
    folder = fmt::format("{}-{}", first.string(), number);
  }
  return folder;
}

} // namespace bh::host
