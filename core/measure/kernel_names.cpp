#include "measure/kernel_names.hpp"

#include <boost/algorithm/string/erase.hpp>
#include <boost/core/demangle.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

namespace bh::host {
namespace {

/// The demangler refuses names of more than 1,024 characters, as CUTLASS's can be. Each identifier
/// in one follows its length, and those of types, unlike those of namespaces, have a capital.
std::string leading_types(const std::string& name) {
  constexpr std::size_t most_types = 6;
  std::vector<std::string> types;
  for (std::size_t at = 0; at < name.size() && types.size() < most_types;) {
    std::size_t length = 0;
    const char* digits_end = std::from_chars(&name[at], name.data() + name.size(), length).ptr;
    at = std::max<std::size_t>(digits_end - name.data(), at + 1);
    // A number that is a template's argument is followed by E and a capital, or by an underscore.
    const std::string word = name.substr(at, length);
    if (word.size() >= 3 && std::islower(static_cast<unsigned char>(word[1])) != 0 &&
        word[0] != '_') {
      at += word.size();
      if (std::isupper(static_cast<unsigned char>(word[0])) != 0) {
        types.push_back(word);
      }
    }
  }
  return types.size() < 2 ? name
                          : fmt::format("{}<{}, ...>", types[0],
                                        fmt::join(types.begin() + 1, types.end(), ", "));
}

} // namespace

std::string short_kernel_name(const std::string& name) {
  if (!name.starts_with("_Z")) {
    return name;
  }
  std::string full = boost::core::demangle(name.c_str());
  if (full == name) {
    return leading_types(name);
  }
  boost::erase_all(full, "(anonymous namespace)::");
  const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::string kept;
  int depth = 0;
  for (std::size_t i = full.starts_with("void ") ? 5 : 0; i < full.size(); ++i) {
    depth += full[i] == '<' ? 1 : full[i] == '>' ? -1 : 0;
    if (full[i] == '(' && depth == 0) {
      break;
    }
    if (full.compare(i, 2, "::") == 0 && !kept.empty() && in_word(kept.back())) {
      kept.erase(std::find_if_not(kept.rbegin(), kept.rend(), in_word).base(), kept.end());
      ++i;
    } else if (full.compare(i, 2, " >") != 0) {
      kept += full[i];
    }
  }
  return kept;
}

std::string display_name(const Activity& activity) {
  return activity.kind == BH_KERNEL ? short_kernel_name(activity.name) : "[" + activity.name + "]";
}

} // namespace bh::host
