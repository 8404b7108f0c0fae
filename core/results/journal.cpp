#include "results/journal.hpp"

#include "base/json.hpp"
#include "base/replace_file.hpp"

#include <fstream>
#include <set>

namespace bh::host {
namespace {

std::string journal_of(const std::filesystem::path& file) { return file.string() + ".journal"; }

} // namespace

void append_to_journal(const std::filesystem::path& file, const Json& record) {
  append_to_file(journal_of(file), to_line(record) + '\n');
}

void remove_journal(const std::filesystem::path& file) {
  std::filesystem::remove(journal_of(file));
}

void add_journal(const std::filesystem::path& file, Json& cells) {
  std::set<Json> ids;
  for (const Json& cell : cells) {
    ids.insert(cell["id"]);
  }
  std::ifstream journal(journal_of(file));
  for (std::string line; std::getline(journal, line);) {
    Json record = Json::parse(line, nullptr, false);
    if (record.is_object() && ids.insert(record.value("id", Json())).second) {
      cells.push_back(std::move(record));
    }
  }
}

} // namespace bh::host
