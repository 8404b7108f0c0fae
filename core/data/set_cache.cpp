// A cached set's name is a hash of the request, and a hash of its files' names, sizes and times.
// It gets that name only once it is whole and on the disk. It ends in its own modification time,
// so that a later write to it shows.
#include "data/set_cache.hpp"

#include <bench_host/folders.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <thread>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

/// Raise it with any change to what a reader makes of the same files.
constexpr int packing_version = 1;

class Sha256 {
public:
  Sha256() { EVP_DigestInit(context_.get(), EVP_sha256()); }

  Sha256& add(std::string_view bytes) {
    EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
    return *this;
  }

  std::string text() {
    std::array<unsigned char, 32> digest{};
    EVP_DigestFinal(context_.get(), digest.data(), nullptr);
    return fmt::format("{:02x}", fmt::join(digest.begin(), digest.begin() + 12, ""));
  }

private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

/// It is removed when it is closed, unless it has been renamed.
class CacheDraft {
public:
  explicit CacheDraft(fs::path path)
      : path_(std::move(path)), file_(std::fopen(path_.c_str(), "we"), std::fclose) {
    require(file_ != nullptr);
  }
  CacheDraft(const CacheDraft&) = delete;
  CacheDraft& operator=(const CacheDraft&) = delete;
  ~CacheDraft() { drop_name(); }

  void append(std::string_view bytes) {
    require(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) == 1);
  }

  /// So that nothing is left, however this process ends.
  void drop_name() const { unlink(path_.c_str()); }

  SharedBytes map() {
    require(std::fflush(file_.get()) == 0);
    return SharedBytes(fs::path(fmt::format("/proc/self/fd/{}", fileno(file_.get()))));
  }

  void publish(const fs::path& name) {
    const std::int64_t seal = (std::time(nullptr) - 2) / 2 * 2; // FAT keeps only even seconds.
    append(bytes_of(std::vector{seal}));
    const std::array times{timespec{0, UTIME_OMIT}, timespec{seal, 0}};
    require(std::fflush(file_.get()) == 0 && futimens(fileno(file_.get()), times.data()) == 0 &&
            fsync(fileno(file_.get())) == 0 && rename(path_.c_str(), name.c_str()) == 0);
  }

private:
  void require(bool done) const {
    if (!done) {
      throw InputError(fmt::format("cannot write {}: {}. XDG_CACHE_HOME names another folder.",
                                   path_.string(), std::strerror(errno)));
    }
  }

  fs::path path_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
};

/// In the user's cache, or among the temporary files if the user has none that can be written.
fs::path folder_for_sets() {
  fs::path folder = cache_folder("prepared");
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  if (access(folder.c_str(), W_OK) == 0) {
    return fs::absolute(folder);
  }
  folder = fs::temp_directory_path(ignored) / fmt::format("bench-host-{}", geteuid());
  mkdir(folder.c_str(), 0700);
  if (struct stat about{};
      lstat(folder.c_str(), &about) != 0 || !S_ISDIR(about.st_mode) || about.st_uid != geteuid()) {
    throw InputError("there is no folder to keep the prepared data in. Set XDG_CACHE_HOME.");
  }
  return fs::absolute(folder);
}

struct FileStamps {
  std::string hash;
  /// Until then, a file could be changed again within one tick of its clock, and keep its stamp.
  std::chrono::system_clock::time_point settled;
};

/// With the time of the last change of status, which no copying tool sets back.
FileStamps stamps_of(const Names& files) {
  using namespace std::chrono;
  Sha256 hash;
  nanoseconds settled{0};
  for (const std::string& file : files) {
    struct stat about{};
    if (stat(file.c_str(), &about) != 0) {
      Location(file).fail(fmt::format("cannot read this file: {}.", std::strerror(errno)));
    }
    hash.add(fmt::format("{} {} {} {} {}.{} {}.{}\n", file.size(), file, about.st_ino,
                         about.st_size, about.st_mtim.tv_sec, about.st_mtim.tv_nsec,
                         about.st_ctim.tv_sec, about.st_ctim.tv_nsec));
    const milliseconds tick(about.st_ctim.tv_nsec == 0 ? 2000 : 20);
    settled = std::max(settled,
                       seconds(about.st_ctim.tv_sec) + nanoseconds(about.st_ctim.tv_nsec) + tick);
  }
  return {hash.text(), std::min(system_clock::time_point(settled), system_clock::now() + 2s)};
}

bool is_sealed(const fs::path& file) {
  std::int64_t seal = 0;
  struct stat about{};
  if (stat(file.c_str(), &about) != 0 || std::cmp_less(about.st_size, sizeof seal)) {
    return false;
  }
  SharedBytes(file).read(about.st_size - sizeof seal, sizeof seal, &seal);
  return about.st_mtim.tv_sec == seal && about.st_mtim.tv_nsec == 0;
}

void require_room(const fs::path& folder, std::uint64_t bytes) {
  std::error_code unknown;
  if (const std::uintmax_t room = fs::space(folder, unknown).available; room < bytes) {
    throw InputError(fmt::format("the prepared data needs {} MiB, and {} has room for {}. "
                                 "XDG_CACHE_HOME names another folder.",
                                 bytes >> 20, folder.string(), room >> 20));
  }
}

} // namespace

fs::path cache_set(const SetRequest& request, const SetSource& source, Progress& progress) {
  const fs::path folder = folder_for_sets();
  const std::string name =
      Sha256().add(fmt::format("{} {}", packing_version, write_json(request))).text();
  const FileStamps stamps = stamps_of(source.files);
  fs::path file = folder / fmt::format("{}-{}.set", name, stamps.hash);
  if (is_sealed(file)) {
    return file;
  }
  // Runs that start together, such as shards, wait for the first one's work.
  const fs::path lock_file = folder / (name + ".lock");
  const std::unique_ptr<FILE, int (*)(FILE*)> lock(std::fopen(lock_file.c_str(), "we"),
                                                   std::fclose);
  progress.update("preparing the data", 0, 0);
  if (lock == nullptr || flock(fileno(lock.get()), LOCK_EX) != 0) {
    throw InputError(fmt::format("cannot lock {}: {}. XDG_CACHE_HOME names another folder.",
                                 lock_file.string(), std::strerror(errno)));
  }
  if (is_sealed(file)) {
    return file;
  }
  for (const std::string& earlier : visible_entries(folder)) {
    if (earlier.starts_with(name + "-")) {
      unlink((folder / earlier).c_str());
    }
  }
  require_room(folder, source.least_bytes);
  std::this_thread::sleep_until(stamps.settled);
  CacheDraft draft(folder / (name + "-draft"));
  SetWriter writer(std::bind_front(&CacheDraft::append, &draft));
  source.write(writer, progress);
  writer.finish();
  draft.publish(file);
  return file;
}

SharedBytes open_cached_set(const fs::path& file) {
  if (!is_sealed(file)) {
    Location(file).fail("this prepared copy of the data is gone, or has changed since the run "
                        "began. Run it again.");
  }
  const SharedBytes whole(file);
  return whole.slice(0, whole.size() - sizeof(std::int64_t));
}

SharedBytes spool(const std::function<std::string()>& next) {
  constexpr std::size_t most_in_memory = 48 << 20;
  std::vector<std::uint8_t> head;
  head.reserve(most_in_memory + (1 << 20)); // Untouched pages cost nothing.
  while (head.size() <= most_in_memory) {
    const std::string piece = next();
    if (piece.empty()) {
      return SharedBytes(std::move(head));
    }
    head.insert(head.end(), piece.begin(), piece.end());
  }
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  CacheDraft draft(folder_for_sets() / fmt::format("spool.{}.{}", getpid(), now));
  draft.drop_name();
  draft.append(bytes_of(head));
  for (std::string piece = next(); !piece.empty(); piece = next()) {
    draft.append(piece);
  }
  return draft.map();
}

} // namespace bh::host
