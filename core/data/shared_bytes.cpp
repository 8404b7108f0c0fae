#include "data/shared_bytes.hpp"

#include "base/value.hpp"

#include <bench_host/error.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

namespace bh::host {

struct SharedBytes::Owner {
  Owner() = default;
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;

  ~Owner() {
    if (mapping != MAP_FAILED) {
      munmap(mapping, mapped_bytes);
    }
    if (descriptor >= 0) {
      close(descriptor);
    }
  }

  std::vector<std::uint8_t> memory;
  std::filesystem::path file;
  int descriptor = -1;
  void* mapping = MAP_FAILED;
  std::size_t mapped_bytes = 0;
};

SharedBytes::SharedBytes(std::vector<std::uint8_t> bytes) {
  const auto owner = std::make_shared<Owner>();
  owner->memory = std::move(bytes);
  bytes_ = owner->memory;
  owner_ = owner;
}

SharedBytes::SharedBytes(const std::filesystem::path& file) {
  const auto require = [&](bool done) {
    if (!done) {
      Location(file).fail(fmt::format("cannot read this file: {}.", std::strerror(errno)));
    }
  };
  const auto owner = std::make_shared<Owner>();
  owner->file = file;
  owner->descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat about{};
  require(owner->descriptor >= 0 && fstat(owner->descriptor, &about) == 0);
  if (about.st_size > 0) {
    owner->mapped_bytes = about.st_size;
    owner->mapping = mmap(nullptr, about.st_size, PROT_READ, MAP_SHARED, owner->descriptor, 0);
    require(owner->mapping != MAP_FAILED);
    bytes_ = {static_cast<const std::uint8_t*>(owner->mapping), owner->mapped_bytes};
    owner_ = owner;
  }
}

SharedBytes SharedBytes::slice(std::size_t offset, std::size_t count) const {
  SharedBytes part = *this;
  offset = std::min(offset, size());
  part.bytes_ = bytes_.subspan(offset, std::min(count, size() - offset));
  return part;
}

std::filesystem::path SharedBytes::file() const { return owner_ != nullptr ? owner_->file : ""; }

const std::uint8_t* SharedBytes::file_start() const {
  return owner_ != nullptr && owner_->descriptor >= 0
             ? static_cast<const std::uint8_t*>(owner_->mapping)
             : nullptr;
}

void SharedBytes::read(std::size_t offset, std::size_t count, void* to) const {
  if (file_start() == nullptr) {
    std::copy_n(data() + offset, count, static_cast<std::uint8_t*>(to));
    return;
  }
  for (std::size_t done = 0; done < count;) {
    const ssize_t got = pread(owner_->descriptor, static_cast<char*>(to) + done, count - done,
                              data() + offset + done - file_start());
    if (got <= 0) {
      throw Error(fmt::format("cannot read {}: {}", owner_->file.string(),
                              got < 0 ? std::strerror(errno) : "it has become shorter"));
    }
    done += got;
  }
}

void SharedBytes::prefetch(std::size_t offset, std::size_t count) const {
  if (file_start() != nullptr) {
    posix_fadvise(owner_->descriptor, data() + offset - file_start(), static_cast<off_t>(count),
                  POSIX_FADV_WILLNEED);
  }
}

} // namespace bh::host
