// A framework that runs in the user's Python. This side keeps the step's counts and says which
// samples to draw; the framework's package does the rest.
#pragma once

#include "common/python/interpreter.hpp"
#include "common/python/python.hpp"

namespace bh::python {

constexpr bh_option_spec device_option =
    choice("device", "auto", "auto cpu cuda", "By default the GPU, if one is in use");

/// Starts Python, and makes the package's Server with these keyword `arguments`. Returns the `self`
/// of `framework_table`.
void* open_framework(const Package& package, const std::string& environment, Json arguments);

bh_framework_table framework_table(decltype(bh_framework_table::probe) probe,
                                   decltype(bh_framework_table::create) create) noexcept;

/// The table of a plugin that declares `interpreter_option`. Its Server is made with the device,
/// that device's index, and what `Arguments` takes from the options.
template <const Package& Served, Json (*Arguments)(const Options&)>
const bh_framework_table table = framework_table(
    [](const bh_options* options, bh_error* error) {
      return guard(error, [&] { Python(Served, Options(options).text("python")); });
    },
    [](const char* device, std::int32_t index, const bh_options* given, void** self,
       bh_error* error) {
      return guard(error, [&] {
        const Options options(given);
        Json arguments = Arguments(options);
        arguments["device"] = device;
        arguments["index"] = index;
        *self = open_framework(Served, options.text("python"), std::move(arguments));
      });
    });

/// The Python side gets the columns and the recipe too.
constexpr bh_framework_feed_table feed_table{sizeof(bh_framework_job)};
extern const bh_framework_input_table input_table;

} // namespace bh::python
