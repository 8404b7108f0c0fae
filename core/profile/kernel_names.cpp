#include "profile/kernel_names.hpp"

#include <boost/algorithm/string/erase.hpp>
#include <boost/core/demangle.hpp>

namespace bh::host {

std::string short_kernel_name(const std::string& name) {
  if (!name.starts_with("_Z")) {
    return name;
  }
  std::string full = boost::core::demangle(name.c_str());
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
