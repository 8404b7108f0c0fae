// Pieces of Markdown, in GitHub's dialect. All text is escaped, and each piece ends a paragraph.
#pragma once

#include "report/table.hpp"

namespace bh::host {

std::string markdown_list(const Row& sentences);
std::string markdown_table(const Table& table);

} // namespace bh::host
