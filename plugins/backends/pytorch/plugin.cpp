// PyTorch as a framework. The package pytorch_backend does the work.
#include "common/python/framework.hpp"

namespace bh::pytorch {
namespace {

constexpr python::Package package{"PyTorch", "pytorch_backend/server.py", "torch numpy"};

constexpr std::array declared_options{
    choice("mode", "compiled", "eager graph compiled tuned",
           "graph adds channels last, a fused optimizer and CUDA graphs; tuned adds max-autotune"),
    python::interpreter_option, python::device_option};

python::Json arguments(const Options& options) { return {{"mode", options.text("mode")}}; }

} // namespace
} // namespace bh::pytorch

const bh_plugin* bh_plugin_entry() {
  using namespace bh::pytorch;
  static const std::string version = version_of(package, BH_VERSION);
  return bh::describe_plugin<bh::python::table<package, arguments>, bh::python::feed_table,
                             bh::python::input_table>(
      {.name = "pytorch",
       .version = version.c_str(),
       .description = "PyTorch, in a Python process",
       .options = declared_options});
}
