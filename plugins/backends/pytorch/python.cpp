#include "backends/pytorch/python.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

namespace bh::pytorch {
namespace {

namespace fs = std::filesystem;

constexpr int cannot_start = 127;

std::string interpreter_of(std::string environment) {
  if (const char* named = std::getenv("BENCH_HOST_PYTHON"); environment.empty()) {
    environment = named != nullptr && named[0] != '\0' ? named : "python3";
  }
  if (const char* home = std::getenv("HOME"); home != nullptr && environment.starts_with("~/")) {
    environment.replace(0, 1, home);
  }
  std::error_code absent;
  return fs::is_directory(environment, absent) ? environment + "/bin/python" : environment;
}

fs::path package_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&package_folder), &library);
  return fs::canonical(library.dli_fname).parent_path() / "pytorch_backend";
}

} // namespace

Python::Python(const std::string& environment, int shared_file)
    : channel_(start(interpreter_of(environment), shared_file)) {
  const auto greeting = channel_.receive();
  if (greeting != "ready") {
    const std::string end = ending();
    throw Unsupported(
        interpreter_of(environment) + " " + greeting.value_or(end) +
        ". Name a Python with PyTorch in the option \"python\", or in BENCH_HOST_PYTHON");
  }
}

int Python::start(const std::string& interpreter, int shared_file) {
  const std::string package = package_folder();
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error("cannot make a socket for Python");
  }
  const std::string socket = std::to_string(ends[1]);
  process_ = fork();
  if (process_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    fcntl(ends[1], F_SETFD, 0);
    if (shared_file >= 0) {
      fcntl(shared_file, F_SETFD, 0);
    }
    execlp(interpreter.c_str(), interpreter.c_str(), package.c_str(), socket.c_str(), nullptr);
    _exit(cannot_start);
  }
  close(ends[1]);
  return ends[0];
}

Python::~Python() {
  channel_.send(R"({"do": "quit", "arrays": []})");
  ending();
}

std::string Python::ending() {
  int status = cannot_start << 8;
  while (process_ > 0 && waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = -1;
  return WIFSIGNALED(status) ? std::string("crashed (") + strsignal(WTERMSIG(status)) + ")"
         : WEXITSTATUS(status) == cannot_start
             ? "cannot be started"
             : "exited with code " + std::to_string(WEXITSTATUS(status));
}

Json Python::ask(Json order, const std::vector<Bytes>& arrays) {
  order["arrays"] = Json::array();
  for (const Bytes& array : arrays) {
    order["arrays"].push_back(array.size());
  }
  channel_.send(order.dump(-1, ' ', false, Json::error_handler_t::replace));
  for (const Bytes& array : arrays) {
    channel_.send_bytes(array);
  }
  const auto line = channel_.receive();
  Json answer = Json::parse(line.value_or("{}"));
  if (answer.contains("error")) {
    throw Error(answer["error"], answer["status"]);
  }
  if (!line) {
    throw Error("Python " + ending());
  }
  return answer;
}

} // namespace bh::pytorch
