#include "results/results.hpp"

#include "results/comparisons.hpp"
#include "results/journal.hpp"
#include "results/json.hpp"
#include "results/replace_file.hpp"
#include "results/stored.hpp"

#include <fmt/chrono.h>
#include <sys/file.h>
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

/// Empty if `stored` is of the same run.
std::string change_between(const Json& stored, const Json& wanted) {
  const auto differs = [](const Json& one, const Json& other, const std::string& key) {
    return canonical_text(one.value(key, Json())) != canonical_text(other.value(key, Json()));
  };
  for (const Json* scenario : {&stored["scenario"], &wanted["scenario"]}) {
    for (const auto& entry : scenario->items()) {
      if (differs(stored["scenario"], wanted["scenario"], entry.key())) {
        return fmt::format("the scenario's \"{}\" has changed", entry.key());
      }
    }
  }
  return differs(stored, wanted, "shard") ? "it was started with another --shard"
         : differs(stored, wanted, "fingerprint")
             ? "its cells have changed, through --filter, a model's file or the data that is found"
             : "";
}

} // namespace

Results::Results(const fs::path& folder, Earlier earlier, const Agenda& agenda)
    : file_(folder / "results.json"),
      document_(std::make_unique<Json>(
          Json{{"format", 1}, {"complete", false}, {"environment", environment(agenda.command)}})),
      cell_count_(agenda.ids.size()) {
  document_->update(agenda.facts);
  (*document_)["cells"] = Json::array();
  claim_folder(folder, earlier != Earlier::refuse);
  lock_.reset(opendir(folder.c_str()));
  // Some network file systems have no locks, and fail in other ways.
  if (lock_ != nullptr && flock(dirfd(lock_.get()), LOCK_EX | LOCK_NB) != 0 &&
      errno == EWOULDBLOCK) {
    throw InputError(fmt::format("another run is writing to {}.", folder.string()));
  }
  try {
    if (earlier == Earlier::resume && fs::exists(file_)) {
      resume(agenda);
    } else {
      remove_journal(file_);
    }
    save();
  } catch (const std::system_error& error) {
    refuse_folder(folder, error.code());
  }
}

Results::~Results() = default;

void Results::resume(const Agenda& agenda) {
  Json stored = read_results(file_);
  if (const std::string change = change_between(stored, *document_); !change.empty()) {
    throw InputError(
        fmt::format("cannot resume {}: {}. Start anew in another folder, or with --force.",
                    file_.parent_path().string(), change));
  }
  std::map<std::string, Json*> done;
  for (Json& cell : stored["cells"]) {
    done[cell["id"]] = &cell;
  }
  for (std::size_t i = 0; i < agenda.ids.size(); ++i) {
    if (const auto found = done.find(agenda.ids[i]); found != done.end()) {
      indices_.push_back(i);
      (*document_)["cells"].push_back(std::move(*found->second));
    }
  }
  (*document_)["environment"] = stored["environment"];
}

void Results::add(std::size_t index, Json record) {
  const auto place = indices_.insert(std::ranges::upper_bound(indices_, index), index);
  Json& cells = (*document_)["cells"];
  const auto added = cells.insert(cells.begin() + (place - indices_.begin()), std::move(record));
  if (std::chrono::steady_clock::now() >= next_save_) {
    save();
  } else {
    append_to_journal(file_, *added);
  }
}

void Results::attach(const fs::path& name, const std::string& text) const {
  const fs::path path = file_.parent_path() / name;
  fs::create_directories(path.parent_path());
  replace_file(path, text);
}

void Results::save() {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  (*document_)["complete"] = indices_.size() == cell_count_;
  add_comparisons((*document_)["cells"]);
  const std::string text = to_text(*document_, 1) + '\n';
  replace_file(file_, text);
  remove_journal(file_);
  // Once the file is large, rewriting it takes at most a twentieth of the run.
  constexpr std::size_t small_bytes = 1 << 20;
  next_save_ = text.size() > small_bytes ? start + 20 * (Clock::now() - start) : start;
}

void claim_folder(const fs::path& folder, bool overwrite) {
  try {
    if (const fs::path file = folder / "results.json"; !overwrite && fs::exists(file)) {
      throw InputError(fmt::format("{} exists. Name another folder, or replace it with --force. A "
                                   "run that was cut short goes on with --resume.",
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

fs::path newest_default_folder(const std::string& scenario_name) {
  const fs::path parent = fs::path("results") / scenario_name;
  fs::path newest;
  std::error_code ignored;
  for (const fs::path& folder : fs::directory_iterator(parent, ignored)) {
    newest = fs::exists(folder / "results.json", ignored) ? std::max(newest, folder) : newest;
  }
  if (newest.empty()) {
    throw InputError(fmt::format(
        "--resume: there are no results in {}. Name their folder with --out.", parent.string()));
  }
  return newest;
}

} // namespace bh::host
