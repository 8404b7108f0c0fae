#include "base/yaml.hpp"

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <functional>
#include <map>
#include <sstream>
#include <utility>

namespace bh::host {
namespace {

constexpr std::size_t most_bytes = 1 << 20;
constexpr int most_depth = 64;
constexpr std::size_t most_values = 100'000;
constexpr std::size_t most_expanded_bytes = 16 << 20;

/// A hint about stray characters that come from pasting out of a web page.
const char* hint_for(const std::string& text) {
  return text.find("```") != std::string::npos        ? " Remove the lines of backticks."
         : text.find("\xC2\xA0") != std::string::npos ? " The text holds a no-break space."
                                                      : "";
}

/// Calls `on_value` for each value, without expanding aliases or building a tree.
struct ValueCounter : YAML::EventHandler {
  using Mark = const YAML::Mark&;
  using Text = const std::string&;
  using Style = YAML::EmitterStyle::value;

  // At some characters, such as a lone comma, yaml-cpp starts new documents forever.
  void OnDocumentStart(Mark mark) override {
    if (std::exchange(document_start, mark.pos) == mark.pos) {
      throw YAML::ParserException(mark, "did not expect this character");
    }
  }
  void OnDocumentEnd() override {}
  void OnNull(Mark mark, YAML::anchor_t) override { on_value(mark); }
  void OnAlias(Mark mark, YAML::anchor_t) override { on_value(mark); }
  void OnScalar(Mark mark, Text, YAML::anchor_t, Text) override { on_value(mark); }
  void OnSequenceStart(Mark mark, Text, YAML::anchor_t, Style) override { on_value(mark); }
  void OnSequenceEnd() override {}
  void OnMapStart(Mark mark, Text, YAML::anchor_t, Style) override { on_value(mark); }
  void OnMapEnd() override {}

  std::function<void(Mark)> on_value;
  int document_start = -1;
};

class Reader {
public:
  Reader(std::string source, bool has_lines) : source_(std::move(source)), has_lines_(has_lines) {}

  Value read(std::string text) {
    if (text.find('\n') == std::string::npos) {
      std::ranges::replace(text, '\r', '\n');
    }
    refuse_tabs(text);
    try {
      refuse_too_many_values(text);
      std::vector<YAML::Node> documents = YAML::LoadAll(text);
      std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
      if (documents.size() > 1) {
        at(documents[1].Mark()).fail("a second YAML document starts here. Keep one to a file.");
      }
      const Location start = at(YAML::Mark());
      return documents.empty() ? Value{.location = start} : convert(documents[0], "", start, 0);
    } catch (const YAML::DeepRecursion& error) {
      at(error.mark).fail(too_deep);
    } catch (const YAML::Exception& error) {
      at(error.mark).fail("this is not valid YAML: " + error.msg + "." + hint_for(text));
    }
  }

private:
  static constexpr const char* too_deep = "values are nested too deeply, or contain themselves.";

  Location at(const YAML::Mark& mark) const {
    return {source_, has_lines_ ? std::max(mark.line, 0) + 1 : 0, std::max(mark.column, 0) + 1};
  }

  // yaml-cpp takes some tabs for the end of a block and drops what follows.
  void refuse_tabs(const std::string& text) const {
    std::istringstream lines(text);
    YAML::Mark mark;
    for (std::string line; std::getline(lines, line); ++mark.line) {
      std::erase(line, '\0'); // UTF-16
      const std::size_t content = line.find_first_not_of(" \t\r");
      if (content != std::string::npos && line[content] != '#' && line.find('\t') < content) {
        mark.column = static_cast<int>(line.find('\t'));
        at(mark).fail("this line is indented with a tab. YAML needs spaces.");
      }
    }
  }

  // Runs before yaml-cpp builds its tree, which takes 500 bytes per value.
  void refuse_too_many_values(const std::string& text) const {
    std::size_t count = 0;
    ValueCounter counter;
    counter.on_value = [&](const YAML::Mark& mark) {
      if (++count > most_values) {
        refuse_size(at(mark));
      }
    };
    std::istringstream stream(text);
    for (YAML::Parser parser(stream); parser.HandleNextDocument(counter);) {
    }
  }

  [[noreturn]] static void refuse_size(const Location& where) {
    where.fail(fmt::format("the file expands to more than {} values or {} MiB.", most_values,
                           most_expanded_bytes >> 20));
  }

  Value convert(const YAML::Node& node, const std::string& key, const Location& key_location,
                int depth) {
    // An empty value's own mark points at whatever follows it.
    Value value{.key = key,
                .key_location = key_location,
                .location = node.IsNull() ? key_location : at(node.Mark())};
    if (depth > most_depth) {
      value.location.fail(too_deep);
    }
    bytes_ += key.size() + (node.IsScalar() ? node.Scalar().size() : 0);
    if (++values_ > most_values || bytes_ > most_expanded_bytes) {
      refuse_size(value.location);
    }
    if (node.IsScalar()) {
      value.kind = Value::Kind::scalar;
      value.text = node.Scalar();
      value.quoted = node.Tag() == "!";
    } else if (node.IsSequence()) {
      value.kind = Value::Kind::list;
      for (const YAML::Node& item : node) {
        value.items.push_back(convert(item, key, key_location, depth + 1));
      }
    } else if (node.IsMap()) {
      value.kind = Value::Kind::map;
      value.items = convert_entries(node, depth);
    }
    return value;
  }

  std::vector<Value> convert_entries(const YAML::Node& node, int depth) {
    std::vector<Value> entries;
    std::vector<Value> merged;
    std::map<std::string, int> lines;
    for (const auto& pair : node) {
      const Location where = at(pair.first.Mark());
      if (!pair.first.IsScalar()) {
        where.fail("a key must be a plain name.");
      }
      const std::string& key = pair.first.Scalar();
      if (const auto [first, fresh] = lines.emplace(key, where.line); !fresh) {
        where.fail(fmt::format("\"{}\" is given twice{}.", key,
                               has_lines_ ? fmt::format(", first on line {}", first->second) : ""));
      }
      Value entry = convert(pair.second, key, where, depth + 1);
      if (key == "<<") {
        merged = entry.as_list();
      } else {
        entries.push_back(std::move(entry));
      }
    }
    for (const Value& source : merged) {
      for (const Value& entry : source.entries()) {
        if (lines.emplace(entry.key, 0).second) {
          entries.push_back(entry);
        }
      }
    }
    return entries;
  }

  std::string source_;
  bool has_lines_;
  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
};

} // namespace

Value read_yaml_file(const std::filesystem::path& path) {
  const Location whole{path.string()};
  if (std::error_code unreadable; std::filesystem::is_directory(path, unreadable)) {
    whole.fail("this is a folder, not a YAML file.");
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    whole.fail(fmt::format("cannot read the file: {}.", std::strerror(errno)));
  }
  std::string text(most_bytes + 1, '\0');
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  if (text.size() > most_bytes) {
    whole.fail("the file is larger than 1 MiB.");
  }
  return parse_yaml(text, path.string());
}

Value parse_yaml(const std::string& text, const std::string& source) {
  return Reader(source, true).read(text);
}

Value parse_yaml_argument(const std::string& text, const std::string& source) {
  return Reader(source, false).read(text);
}

} // namespace bh::host
