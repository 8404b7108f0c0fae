#include "results/folder.hpp"

#include "base/files.hpp"
#include "base/value.hpp"
#include "results/weights_files.hpp"

#include <fmt/chrono.h>
#include <fmt/ranges.h>
#include <sys/file.h>

#include <regex>
#include <set>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

/// Each report's name, with texts that identify such a file as written by bench-host.
const std::map<std::string, Names>& report_signatures() {
  static const std::map<std::string, Names> all{
      {"report.html", {" - bench-host</title>"}},
      {"report.md", {"<details><summary>Environment</summary>", "\n\nOn .\n\n"}},
      {"results.csv", {"id,run,model,backend,amp,precision,"}},
      {"chart.svg",
       {"<desc>A chart by bench-host</desc>", ": speed-up over the baseline, with 95% intervals"}},
      {"gbench.json", {R"("executable": "bench-host")"}}};
  return all;
}

bool is_own_report(const fs::path& file) {
  const std::string text = file_text(file);
  return std::ranges::any_of(report_signatures().at(file.filename()), [&](const std::string& part) {
    return text.find(part) != std::string::npos;
  });
}

/// The files in profile/ that are named as a cell's are.
Names profile_names(const fs::path& folder) {
  return files_matching(folder, "profile", R"([1-9]\d*\.(txt|trace\.json)(\.draft)?)");
}

/// The files that new results would replace or remove.
Names files_to_replace(const fs::path& folder, bool gbench) {
  Names names{"results.json", "results.json.journal", "results.json.draft"};
  for (const auto& [name, signatures] : report_signatures()) {
    if (name != "gbench.json" || gbench || has_gbench_export(folder)) {
      names.insert(names.end(), {name, name + ".draft"});
    }
  }
  std::erase_if(names, [&](const std::string& name) {
    return !fs::exists(fs::symlink_status(folder / name));
  });
  std::ranges::copy(profile_names(folder), std::back_inserter(names));
  std::ranges::copy(weights_names(folder), std::back_inserter(names));
  return names;
}

void require_replaceable(const fs::path& folder, Replace replace, bool gbench) {
  constexpr std::size_t most_named = 5;
  Names names = files_to_replace(folder, gbench);
  for (const std::string& name : names) {
    if (fs::is_directory(fs::symlink_status(folder / name))) {
      throw InputError(fmt::format("{} is a folder, where a file must go. Name another --out.",
                                   (folder / name).string()));
    }
  }
  std::erase_if(names, [&](const std::string& name) {
    return replace == Replace::anything ||
           (replace == Replace::own &&
            (!report_signatures().contains(name) || is_own_report(folder / name)));
  });
  if (names.empty()) {
    return;
  }
  if (names[0] == "results.json") {
    throw InputError(fmt::format("{} exists. Name another folder, or replace it with --force. A "
                                 "run that was cut short goes on with --resume.",
                                 (folder / names[0]).string()));
  }
  if (names.size() > most_named) {
    names.resize(most_named);
    names.emplace_back("and more");
  }
  throw InputError(fmt::format(
      "{} holds files that are not of these results, and would be lost: {}. Move them, name "
      "another folder with --out, or replace them with --force.",
      folder.string(), fmt::join(names, ", ")));
}

} // namespace

void claim_folder(const fs::path& folder, Replace replace, bool gbench) {
  try {
    fs::create_directories(folder);
    require_replaceable(folder, replace, gbench);
  } catch (const std::system_error& error) {
    refuse_folder(folder, error.code());
  }
}

void remove_reports(const fs::path& folder, const ResultsDocument& results) {
  for (const auto& [name, signatures] : report_signatures()) {
    if (name != "gbench.json" || has_gbench_export(folder)) {
      fs::remove(folder / name);
      fs::remove(folder / (name + ".draft"));
    }
  }
  std::set<std::string> named;
  for (const CellResult& cell : results.cells) {
    if (cell.profile) {
      named.insert({cell.profile->text, cell.profile->trace});
    }
    std::ranges::transform(cell.seeds, std::inserter(named, named.end()), &SeedResult::weights);
  }
  for (const std::string& name : weights_names(folder)) {
    if (!named.contains(name)) {
      fs::remove(folder / name);
    }
  }
  bool removed = false;
  for (const std::string& name : profile_names(folder)) {
    removed |= !named.contains(name) && fs::remove(folder / name);
  }
  if (removed && !fs::is_symlink(folder / "profile") && fs::is_empty(folder / "profile")) {
    fs::remove(folder / "profile");
  }
}

Names files_matching(const fs::path& folder, const fs::path& subfolder, const char* pattern) {
  const std::regex regex(pattern);
  Names names;
  std::error_code absent;
  for (const fs::path& file : fs::directory_iterator(folder / subfolder, absent)) {
    if (std::regex_match(file.filename().string(), regex)) {
      names.push_back(subfolder / file.filename());
    }
  }
  return names;
}

bool has_gbench_export(const fs::path& folder) { return is_own_report(folder / "gbench.json"); }

FolderLock::FolderLock(const fs::path& folder) {
  if (std::error_code error; !fs::create_directories(folder, error) && error) {
    refuse_folder(folder, error);
  }
  folder_.reset(opendir(folder.c_str()));
  // Some network file systems have no locks, and fail in other ways.
  if (folder_ != nullptr && flock(dirfd(folder_.get()), LOCK_EX | LOCK_NB) != 0 &&
      errno == EWOULDBLOCK) {
    throw InputError(fmt::format("another run is writing to {}.", folder.string()));
  }
}

void refuse_folder(const fs::path& folder, const std::error_code& error) {
  throw InputError(fmt::format("cannot write results to {}: {}. Name another folder with --out.",
                               folder.string(), error.message()));
}

fs::path make_default_folder(const std::string& scenario_name) {
  const fs::path first = fs::path("results") / scenario_name /
                         fmt::format("{:%Y%m%d-%H%M%S}", fmt::gmtime(std::time(nullptr)));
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
