#include "backends/python/embedded.hpp"

#include "backends/python/installation.hpp"

#include <bench_host/error.hpp>

#include <dlfcn.h>

namespace bh::python {
namespace {

nlohmann::json checked(const std::string& text) {
  nlohmann::json reply = nlohmann::json::parse(text);
  if (reply.contains("error")) {
    throw Error(reply["error"].get<std::string>(), reply["status"].get<bh_status>());
  }
  return reply;
}

} // namespace

template <class Function> Function* Embedded::symbol(const char* name) const {
  void* found = dlsym(library_, name);
  if (found == nullptr) {
    throw Unsupported(std::string("this Python's library lacks ") + name);
  }
  return reinterpret_cast<Function*>(found);
}

template <class... Args>
std::string Embedded::call(const char* function, const char* format, Args... args) const {
  const int lock = lock_();
  void* reply = call_method_(module_, function, format, args...);
  if (reply == nullptr) {
    print_error_();
    unlock_(lock);
    throw Error("Python could not report on the kernel; its traceback is above");
  }
  std::string text = bytes_of_(reply);
  release_(reply);
  unlock_(lock);
  return text;
}

const Embedded& Embedded::start(const std::string& environment) {
  static const Embedded python(environment);
  return python;
}

Embedded::Embedded(const std::string& environment) {
  const Installation found = find_installation(environment);
  // Global, because extension modules expect Python's symbols from the program.
  library_ = dlopen(found.library.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (library_ == nullptr) {
    throw Unsupported(std::string("cannot load Python: ") + dlerror());
  }
  lock_ = symbol<int()>("PyGILState_Ensure");
  unlock_ = symbol<void(int)>("PyGILState_Release");
  call_method_ = symbol<void*(void*, const char*, const char*, ...)>("PyObject_CallMethod");
  bytes_of_ = symbol<const char*(void*)>("PyBytes_AsString");
  release_ = symbol<void(void*)>("Py_DecRef");
  print_error_ = symbol<void()>("PyErr_Print");

  // From its program's path, Python finds its standard library and its virtual environment.
  symbol<void(const wchar_t*)>("Py_SetProgramName")(symbol<wchar_t*(const char*, std::size_t*)>(
      "Py_DecodeLocale")(found.executable.c_str(), nullptr));
  symbol<void(int)>("Py_InitializeEx")(0); // The signals stay the host's.
  void* (*const get)(const char*) = symbol<void*(const char*)>("PySys_GetObject");
  void* root = symbol<void*(const char*)>("PyUnicode_DecodeFSDefault")(package_root().c_str());
  call_method_(get("path"), "insert", "iO", 0, root);
  symbol<int(const char*, void*)>("PySys_SetObject")("dont_write_bytecode",
                                                     symbol<void*(long)>("PyBool_FromLong")(1));
  module_ = symbol<void*(const char*)>("PyImport_ImportModule")("bench_host.kernels.serving");
  if (module_ == nullptr) {
    print_error_();
    throw Error(found.executable + " cannot import bench_host.kernels; its traceback is above");
  }
  symbol<void*()>("PyEval_SaveThread")(); // Lets Python's own threads run between calls.
}

nlohmann::json Embedded::ask(const char* action, const std::string& file,
                             nlohmann::json arguments) const {
  const nlohmann::json request{{"do", action}, {"file", file}, {"with", std::move(arguments)}};
  const std::string text = request.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  return checked(call("ask", "(y)", text.c_str()));
}

void Embedded::run(std::int32_t plan, const bh_run& run) const {
  const auto address = [](const void* pointer) {
    return static_cast<unsigned long long>(reinterpret_cast<std::uintptr_t>(pointer));
  };
  const std::string reply =
      call("run", "iKKKi", plan, address(static_cast<const void*>(run.buffers)),
           address(run.workspace), address(run.stream), run.write_mode);
  if (!reply.empty()) {
    checked(reply);
  }
}

} // namespace bh::python
