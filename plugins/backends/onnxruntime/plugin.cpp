// ONNX Runtime as a framework, for inference. The package onnxruntime_backend does the work.
#include "common/python/framework.hpp"

#include <omp.h>

namespace bh::onnxruntime {
namespace {

constexpr python::Package package{"ONNX Runtime and onnx", "onnxruntime_backend/ort_server.py",
                                  "onnxruntime onnx numpy"};

constexpr std::array declared_options{
    option(BH_OPTION_TEXT, "provider", "auto",
           "The execution provider, or several in order; by default cpu or cuda, as the device is"),
    option(BH_OPTION_TEXT, "provider_options", "", "NAME=VALUE ..., for the first provider"),
    python::interpreter_option, python::device_option};

python::Json arguments(const Options& options) {
  return {{"provider", options.text("provider")},
          {"provider_options", options.text("provider_options")},
          {"threads", omp_get_max_threads()}};
}

} // namespace
} // namespace bh::onnxruntime

const bh_plugin* bh_plugin_entry() {
  using namespace bh::onnxruntime;
  static const std::string version = version_of(package, BH_VERSION);
  return bh::describe_plugin<bh::python::table<package, arguments>, bh::python::feed_table,
                             bh::python::input_table>(
      {.name = "onnxruntime",
       .version = version.c_str(),
       .description = "Inference with ONNX Runtime, in a Python process",
       .options = declared_options});
}
