// Downloads, from a server of the test's own on the loopback interface.
#include "data/fetch.hpp"
#include "support/shell.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <thread>

namespace bh::host::test {
namespace {

/// Serves the files in the folder "site".
class Site : public Shell {
public:
  Site() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    setenv("no_proxy", "127.0.0.1", 1);
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    BOOST_REQUIRE(bind(socket_, generic, size) == 0 && listen(socket_, 4) == 0 &&
                  getsockname(socket_, generic, &size) == 0);
    url = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    server_ = std::thread([this] {
      for (int client = 0; (client = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;
           close(client)) {
        answer(client);
      }
    });
  }

  ~Site() {
    shutdown(socket_, SHUT_RDWR);
    server_.join();
    close(socket_);
  }

  /// `name`'s set, as a single download from here.
  KnownSet local(const std::string& name, const Download& download) const {
    KnownSet set = *known_set(name);
    set.site = url;
    set.downloads = {download};
    return set;
  }

  std::string url;
  std::atomic<int> requests = 0;
  std::atomic<bool> hangs_up_early = false;

private:
  void answer(int client) {
    std::string request;
    for (char byte = 0; !request.ends_with("\r\n\r\n") && recv(client, &byte, 1, 0) == 1;) {
      request += byte;
    }
    ++requests;
    const fs::path file = path() / "site" / request.substr(5, request.find(' ', 5) - 5);
    const std::string body = read_text(file);
    const std::string reply = fmt::format("HTTP/1.0 {}\r\nContent-Length: {}\r\n\r\n{}",
                                          fs::exists(file) ? "200 OK" : "404 Not Found",
                                          body.size() + (hangs_up_early ? 1 : 0), body);
    send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
  }

  int socket_;
  std::thread server_;
};

// From RFC 1321.
constexpr const char* md5_of_abc = "900150983cd24fb0d6963f7d28e17f72";

} // namespace

BOOST_FIXTURE_TEST_SUITE(fetching, Site)

BOOST_AUTO_TEST_CASE(a_file_is_fetched_once_and_another_is_not_replaced_unasked) {
  write("site/part.gz", "abc");
  const KnownSet set = local("mnist", {"part.gz", md5_of_abc});
  BOOST_TEST(read_text(fetch(set, path() / "data", false) / "part.gz") == "abc");
  fetch(set, path() / "data", false);
  BOOST_TEST(requests == 1);

  const fs::path file = write("data/mnist/part.gz", "the user's own");
  BOOST_TEST(mentions(error_of([&] { fetch(set, path() / "data", false); }), "--force"));
  BOOST_TEST(read_text(file) == "the user's own");
  fetch(set, path() / "data", true);
  BOOST_TEST(read_text(file) == "abc");
}

BOOST_AUTO_TEST_CASE(cifar_is_unpacked_where_runs_look_for_it) {
  write_cifar10(path() / "site/inner");
  BOOST_REQUIRE(std::system(("cd '" + path().string() +
                             "/site' && tar -czf c.tar.gz inner && md5sum c.tar.gz >sum")
                                .c_str()) == 0);
  const KnownSet set = local("cifar10", {"c.tar.gz", read_text(path() / "site/sum").substr(0, 32)});
  const fs::path folder = fetch(set, path() / "data", false);
  BOOST_TEST((find_dataset(set, path() / "data") == folder));
  BOOST_TEST(read_dataset(set, folder).test.images.back() == 59'999 % 251);
}

BOOST_AUTO_TEST_CASE(a_failed_download_exits_with_1_and_leaves_nothing) {
  const auto expect = [&](const std::string& message) {
    const Outcome outcome = run("data fetch cifar10 --mirror " + url + "/");
    BOOST_TEST(outcome.code == 1);
    BOOST_TEST(mentions(outcome.err, message));
    BOOST_TEST(fs::is_empty(path() / "bench-host/data"));
  };
  expect("404");
  write("site/cifar-10-binary.tar.gz", "abc");
  expect(fmt::format("has the MD5 sum {}, not c32a1d4a", md5_of_abc));
  hangs_up_early = true;
  expect("cannot download");
}

BOOST_AUTO_TEST_CASE(a_missing_curl_is_named) {
  const Outcome outcome = run("data fetch mnist --mirror " + url, "PATH=nowhere");
  BOOST_TEST(outcome.code == 1);
  BOOST_TEST(mentions(outcome.err, "cannot start curl. Install it, or download " + url));
}

BOOST_AUTO_TEST_CASE(bad_usage_asks_the_site_for_nothing) {
  write("file", "");
  for (const auto& [arguments, message] : std::map<std::string, std::string>{
           {"fetch", "usage: bench-host data fetch NAME"},
           {"fetch cifar-10", "Did you mean \"cifar10\"?"},
           {"fech mnist", "Did you mean \"fetch\"?"},
           {"fetch mnist --out file/data", "cannot make file/data"}}) {
    const Outcome outcome = run("data " + arguments + " --mirror " + url);
    BOOST_TEST(outcome.code == 2, arguments);
    BOOST_TEST(mentions(outcome.err, message));
  }
  BOOST_TEST(requests == 0);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
