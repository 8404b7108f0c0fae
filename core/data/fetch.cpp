#include "data/fetch.hpp"

#include "base/replace_file.hpp"
#include "data/data_file.hpp"
#include "data/formats.hpp"

#include <boost/uuid/detail/md5.hpp>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

std::string md5_of(const fs::path& path) {
  boost::uuids::detail::md5 hash;
  std::ifstream file(path, std::ios::binary);
  std::vector<char> piece(1 << 20);
  while (file.read(piece.data(), std::ssize(piece)).gcount() > 0) {
    hash.process_bytes(piece.data(), file.gcount());
  }
  boost::uuids::detail::md5::digest_type digest; // Words or bytes, by Boost's version.
  hash.get_digest(digest);
  std::string text;
  for (const auto part : digest) {
    text += fmt::format("{:0{}x}", part, 2 * sizeof part);
  }
  return text;
}

/// Through the curl program, which brings TLS, proxies and a progress bar without the host having
/// to link any of them.
void download(const std::string& url, const fs::path& file) {
  Names words{"curl",
              "--fail",
              "--location",
              "--globoff",
              "--proto",
              "=http,https,file",
              "--connect-timeout",
              "30",
              "--speed-time",
              "60",
              "--show-error",
              isatty(STDERR_FILENO) != 0 ? "--progress-bar" : "--silent",
              "--output",
              file,
              "--url",
              url};
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, "curl", nullptr, nullptr, arguments.data(), environ);
      error != 0) {
    throw Error(fmt::format("cannot start curl: {}. Install it, or download {} by hand",
                            std::strerror(error), url));
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status != 0) {
    throw Error(fmt::format("cannot download {}. --mirror names another site", url));
  }
}

void fetch_file(const std::string& url, const std::string& md5, const fs::path& file,
                bool replace) {
  if (fs::exists(file) && md5_of(file) == md5) {
    fmt::print(stderr, "{} is there, and its checksum is right.\n", file.string());
    return;
  }
  if (fs::exists(file) && !replace) {
    throw InputError(fmt::format("{} is there, but is not the published file. --force replaces it.",
                                 file.string()));
  }
  fmt::print(stderr, "Fetching {}\n", url);
  const fs::path draft = fmt::format("{}.{}.draft", file.string(), getpid());
  try {
    download(url, draft);
    if (const std::string found = md5_of(draft); found != md5) {
      throw Error(
          fmt::format("{} has the MD5 sum {}, not {}, so it was discarded", url, found, md5));
    }
    fs::rename(draft, file);
  } catch (const std::exception&) {
    std::error_code ignored;
    fs::remove(draft, ignored);
    throw;
  }
}

/// So that no run has to inflate the archive again.
void unpack(const fs::path& archive, const Names& files, const fs::path& folder, bool replace) {
  Names wanted;
  std::ranges::copy_if(files, std::back_inserter(wanted), [&](const std::string& name) {
    return replace || !fs::exists(folder / name);
  });
  if (!wanted.empty()) {
    fs::create_directories(folder);
    read_tar(archive, wanted, [&](const std::string& name, const std::string& bytes) {
      replace_file(folder / name, bytes);
    });
  }
}

} // namespace

fs::path fetch(const KnownSet& set, const fs::path& root, bool replace) {
  fs::path folder = root / set.places.at(0);
  const bool archived = set.format == KnownSet::Format::cifar;
  const fs::path& target = archived ? root : folder;
  if (std::error_code error; !fs::create_directories(target, error) && error) {
    throw InputError(fmt::format("cannot make {}: {}. Name another folder with --out.",
                                 target.string(), error.message()));
  }
  for (const Download& part : set.downloads) {
    fetch_file(set.site + "/" + part.file, part.md5, target / part.file, replace);
    if (archived) {
      unpack(target / part.file, cifar_binary_files(set.classes), folder, replace);
    }
  }
  return folder;
}

} // namespace bh::host
