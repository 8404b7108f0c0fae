// Exceptions on either side of the C interface, and their passage across it.
#pragma once

#include <bench_host/abi.h>

#include <cstdint>
#include <cstdio>
#include <new>
#include <stdexcept>
#include <string>

namespace bh {

class Error : public std::runtime_error {
public:
  explicit Error(const std::string& text, bh_status status = BH_FAILED)
      : std::runtime_error(text), status_(status) {}

  bh_status status() const { return status_; }

private:
  bh_status status_;
};

/// A valid request that this plugin or machine cannot serve.
struct Unsupported : Error {
  explicit Unsupported(const std::string& text) : Error(text, BH_UNSUPPORTED) {}
};

/// Runs `body` and turns whatever it throws into a status and a text.
template <class Body> bh_status guard(bh_error* error, Body&& body) noexcept {
  const auto report = [error](bh_status status, const char* text) {
    std::snprintf(error->text, sizeof error->text, "%s", text);
    return status;
  };
  try {
    body();
    return BH_OK;
  } catch (const Error& caught) {
    return report(caught.status(), caught.what());
  } catch (const std::bad_alloc&) {
    return report(BH_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& caught) {
    return report(BH_FAILED, caught.what());
  } catch (...) {
    return report(BH_FAILED, "unknown exception");
  }
}

/// Calls an interface function whose last parameter is the error, and throws if it fails.
template <class Function, class... Args> void call(Function function, Args... args) {
  bh_error error;
  error.text[0] = '\0';
  const bh_status status = function(args..., &error);
  if (status != BH_OK) {
    error.text[sizeof error.text - 1] = '\0';
    throw Error(error.text[0] != '\0' ? error.text : "a plugin failed and gave no reason", status);
  }
}

} // namespace bh
