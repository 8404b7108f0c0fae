#include "support/support.hpp"

#include "base/shipped.hpp"
#include "base/yaml.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace bh::host::test {

namespace fs = std::filesystem;

TempFolder::TempFolder() {
  std::string name = fs::temp_directory_path() / "bench host test XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw std::runtime_error("cannot make a temporary folder");
  }
  path_ = name;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TempFolder::write(const std::string& name, const std::string& text) const {
  fs::create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << text;
  return path_ / name;
}

std::string data_file(const std::string& name) {
  return fs::canonical(program_path().parent_path() / "../tests/data" / name);
}

std::string read_text(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

Catalog& built_plugins() {
  static Catalog catalog = Catalog::discover({});
  return catalog;
}

Expansion expand_text(const std::string& text, const Names& sets, const std::string& no_gpu) {
  return expand(read_scenario(parse_yaml(text, "test.yaml"), sets, no_gpu), built_plugins());
}

std::string error_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "nothing was thrown";
}

boost::test_tools::predicate_result mentions(const std::string& text, const std::string& part) {
  boost::test_tools::predicate_result result(text.find(part) != std::string::npos);
  result.message() << "expected \"" << part << "\" in:\n" << text;
  return result;
}

void write_cifar10(const fs::path& folder) {
  fs::create_directories(folder);
  for (int part = 1; part <= 6; ++part) {
    std::ofstream file(folder /
                       (part < 6 ? fmt::format("data_batch_{}.bin", part) : "test_batch.bin"));
    for (int i = (part - 1) * 10'000; i < part * 10'000; ++i) {
      file << static_cast<char>(i % 10) << std::string(3072, static_cast<char>(i % 251));
    }
  }
}

} // namespace bh::host::test
