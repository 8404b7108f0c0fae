#include "results/results.hpp"

#include "results/json.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/utsname.h>
#include <unistd.h>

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

/// Readers see the old text or the new, and a failure leaves the old.
void replace_file(const fs::path& path, std::string_view text) {
  const std::string draft = path.string() + ".draft";
  const int file = open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  bool good = file >= 0;
  while (good && !text.empty()) {
    const ssize_t written = write(file, text.data(), text.size());
    good = written >= 0;
    text.remove_prefix(good ? written : 0);
  }
  good = good && fsync(file) == 0 && rename(draft.c_str(), path.c_str()) == 0;
  const int error = errno;
  if (file >= 0) {
    close(file);
  }
  if (!good) {
    unlink(draft.c_str());
    throw std::system_error(error, std::generic_category(), "cannot write " + path.string());
  }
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
  try {
    if (!overwrite && fs::exists(file_)) {
      throw InputError(fmt::format("{} exists. Name another folder, or replace it with --force.",
                                   file_.string()));
    }
    fs::create_directories(folder);
    save();
  } catch (const std::system_error& error) {
    refuse_folder(folder, error.code());
  }
}

Results::~Results() = default;

void Results::add(Json record, bool preferred_baseline) {
  if (preferred_baseline) {
    preferred_.insert(record["id"].get<std::string>());
  }
  Json& cells = (*document_)["cells"];
  cells.push_back(std::move(record));
  compute_speedups(cells, preferred_);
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
