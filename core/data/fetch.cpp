#include "data/fetch.hpp"

#include "base/files.hpp"
#include "data/data_file.hpp"
#include "data/formats.hpp"

#include <bench_host/process.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <fstream>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

std::string md5_of(const fs::path& path) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (EVP_DigestInit(hash.get(), EVP_md5()) != 1) {
    throw Error("this system's OpenSSL does not offer MD5, so downloads cannot be checked");
  }
  std::ifstream file(path, std::ios::binary);
  std::vector<char> chunk(1 << 20);
  while (file.read(chunk.data(), std::ssize(chunk)).gcount() > 0) {
    EVP_DigestUpdate(hash.get(), chunk.data(), file.gcount());
  }
  std::array<unsigned char, 16> digest{};
  EVP_DigestFinal(hash.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

/// Runs the curl program, which handles TLS, proxies and the progress bar.
void download(const std::string& url, const fs::path& file) {
  const char* progress = isatty(STDERR_FILENO) != 0 ? "--progress-bar" : "--silent";
  Process curl({"curl", "--fail", "--location", "--globoff", "--proto", "=http,https,file",
                "--connect-timeout", "30", "--speed-time", "60", "--show-error", progress,
                "--output", file, "--url", url},
               {});
  const ExitStatus status = curl.wait();
  if (status.code == ExitStatus::not_started) {
    throw Error(fmt::format("cannot start curl. Install it, or download {} by hand", url));
  }
  if (!status.ok()) {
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

/// Extracts `files` once, so that runs need not decompress the archive.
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
