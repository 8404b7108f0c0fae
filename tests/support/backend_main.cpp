// backend_tests [Boost.Test options] -- BACKEND, which is a name or {name: NAME, options...}.
// BACKEND may follow a number, which multiplies the count of seeded cases that take one.
// Exits with 77 where that backend cannot run.

#include "support/rig.hpp"

#include <iostream>
#include <regex>

namespace bh::host::test {
namespace {

std::string& backend_name() {
  static std::string name;
  return name;
}

double& effort() {
  static double factor = 1;
  return factor;
}

} // namespace

std::uint64_t seeded_cases(std::uint64_t usual) {
  return std::llround(effort() * static_cast<double>(usual));
}

const std::string& tested_backend() { return backend_name(); }

} // namespace bh::host::test

int main(int argc, char** argv) {
  using namespace bh::host::test;
  backend_name() = argv[argc - 1];
  if (argc > 2 && std::isdigit(static_cast<unsigned char>(*argv[argc - 2])) != 0) {
    effort() = std::stod(argv[argc - 2]);
  }
  std::smatch match;
  const bool has_options = std::regex_search(backend_name(), match, std::regex(R"(name: *(\w+))"));
  const auto* plugin = built_plugins().find("backend", has_options ? match[1] : backend_name());
  if (plugin == nullptr) {
    std::cerr << "usage: backend_tests [options] -- BACKEND\n";
    return 2;
  }
  if (const std::string why_unavailable = built_plugins().why_unavailable(*plugin);
      !why_unavailable.empty()) {
    std::cout << "skipped: " << why_unavailable << '\n';
    return 77;
  }
  return boost::unit_test::unit_test_main([] { return true; }, argc, argv);
}
