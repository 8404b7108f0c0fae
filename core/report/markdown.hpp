#pragma once

#include "report/overview.hpp"

namespace bh::host {

/// report.md, in GitHub's dialect.
std::string render_markdown(const Overview& overview);

} // namespace bh::host
