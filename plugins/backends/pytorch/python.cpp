#include "backends/pytorch/python.hpp"

#include <dlfcn.h>

#include <filesystem>

namespace bh::pytorch {
namespace {

namespace fs = std::filesystem;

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

ProcessOptions options_for(int shared_file) {
  ProcessOptions options{.socket = ProcessOptions::Socket::argument};
  if (shared_file >= 0) {
    options.files[shared_file] = shared_file;
  }
  return options;
}

} // namespace

Python::Python(const std::string& environment, int shared_file)
    : process_({interpreter_of(environment), package_folder()}, options_for(shared_file)) {
  if (const auto greeting = process_.channel().receive(); greeting != "ready") {
    throw Unsupported(
        interpreter_of(environment) + " " + greeting.value_or(process_.wait().text()) +
        ". Name a Python with PyTorch in the option \"python\", or in BENCH_HOST_PYTHON");
  }
}

Python::~Python() {
  process_.channel().send(R"({"do": "quit", "arrays": []})");
  process_.wait();
}

Json Python::ask(Json request, const std::vector<Bytes>& arrays) {
  Channel& channel = process_.channel();
  request["arrays"] = Json::array();
  for (const Bytes& array : arrays) {
    request["arrays"].push_back(array.size());
  }
  channel.send(request.dump(-1, ' ', false, Json::error_handler_t::replace));
  for (const Bytes& array : arrays) {
    channel.send_bytes(array);
  }
  const auto line = channel.receive();
  if (!line) {
    throw Error("Python " + process_.wait().text());
  }
  Json reply = Json::parse(*line);
  if (reply.contains("error")) {
    throw Error(reply["error"], reply["status"]);
  }
  return reply;
}

} // namespace bh::pytorch
