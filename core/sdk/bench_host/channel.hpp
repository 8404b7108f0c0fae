// Lines of text and runs of bytes between two processes, for the host and for frameworks.
#pragma once

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <optional>
#include <span>
#include <string>

namespace bh {

/// It owns its socket.
class Channel {
public:
  explicit Channel(int socket) : socket_(socket) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() { close(socket_); }

  /// Both do nothing if the other side has gone; receiving then reports the end.
  void send(const std::string& line) const {
    const std::string framed = line + '\n';
    send_bytes(std::as_bytes(std::span(framed)));
  }

  void send_bytes(std::span<const std::byte> rest) const {
    while (!rest.empty()) {
      const ssize_t sent = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) {
        return;
      }
      rest = rest.subspan(std::max<ssize_t>(sent, 0));
    }
  }

  /// Waits at most that long, or until a signal, for a line to begin or for the end.
  bool has_news(int milliseconds) const {
    pollfd watched{socket_, POLLIN, 0};
    return !pending_.empty() || poll(&watched, 1, milliseconds) > 0;
  }

  /// Empty at the end.
  std::optional<std::string> receive() {
    std::size_t end = pending_.find('\n');
    while (end == std::string::npos) {
      std::array<char, 16384> chunk{};
      const std::size_t count = read_some(chunk.data(), chunk.size());
      if (count == 0) {
        return std::nullopt;
      }
      pending_.append(chunk.data(), count);
      end = pending_.find('\n', pending_.size() - count);
    }
    std::string line = pending_.substr(0, end);
    pending_.erase(0, end + 1);
    return line;
  }

  /// False if the end comes first.
  bool receive_bytes(std::span<std::byte> rest) {
    const std::size_t early = std::min(rest.size(), pending_.size());
    std::copy_n(pending_.data(), early, reinterpret_cast<char*>(rest.data()));
    pending_.erase(0, early);
    for (rest = rest.subspan(early); !rest.empty();) {
      const std::size_t count = read_some(rest.data(), rest.size());
      if (count == 0) {
        return false;
      }
      rest = rest.subspan(count);
    }
    return true;
  }

private:
  std::size_t read_some(void* to, std::size_t most) const {
    ssize_t count = 0;
    while ((count = read(socket_, to, most)) < 0 && errno == EINTR) {
    }
    return std::max<ssize_t>(count, 0);
  }

  int socket_;
  std::string pending_;
};

} // namespace bh
