#include "common/python/python.hpp"

#include "common/python/interpreter.hpp"
#include "common/python/version.hpp"

namespace bh::python {
namespace {

ProcessOptions options_for(int shared_file) {
  ProcessOptions options{.socket = ProcessOptions::Socket::argument};
  if (shared_file >= 0) {
    options.files[shared_file] = shared_file;
  }
  return options;
}

} // namespace

std::string version_of(const Package& package, const std::string& release) {
  return version_with_sources(release, {(plugin_folder() / package.server).parent_path(),
                                        plugin_folder() / "python_framework"});
}

Python::Python(const Package& package, const std::string& environment, int shared_file)
    : process_({interpreter_of(environment), plugin_folder() / "python_framework",
                plugin_folder() / package.server, package.modules},
               options_for(shared_file)) {
  if (const auto greeting = process_.channel().receive(); greeting != "ready") {
    throw Unsupported(interpreter_of(environment) + " " +
                      greeting.value_or(process_.wait().text()) + ". Name a Python with " +
                      package.framework + " in the option \"python\", or in BENCH_HOST_PYTHON");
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

} // namespace bh::python
