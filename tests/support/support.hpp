// What tests of several areas need.
#pragma once

#include "loader/catalog.hpp"
#include "scenario/cells.hpp"

#include <boost/test/unit_test.hpp>

#include <functional>

namespace bh::host::test {

/// Removed with all its contents.
class TempFolder {
public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(const std::string& name, const std::string& text) const;

private:
  std::filesystem::path path_;
};

/// A file in tests/data.
std::string data_file(const std::string& name);
std::string read_text(const std::filesystem::path& path);

/// The plugins that were built.
Catalog& built_plugins();

/// The cells of a scenario called test.yaml.
Expansion expand_text(const std::string& text, const Names& sets = {},
                      const std::string& no_gpu = "");

/// The message of what `body` throws, or "nothing was thrown".
std::string error_of(const std::function<void()>& body);

/// Says what the text was, where it does not hold `part`.
boost::test_tools::predicate_result mentions(const std::string& text, const std::string& part);

/// Writes the six files of a CIFAR-10 whose image i has the label i % 10 and the pixels i % 251.
void write_cifar10(const std::filesystem::path& folder);

} // namespace bh::host::test
