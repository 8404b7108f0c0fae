// The scripts in share/completion pass the words on, so all shells complete alike.
#include "base/shipped.hpp"
#include "cli/command_table.hpp"
#include "cli/commands.hpp"
#include "cli/setting_hints.hpp"
#include "data/known_sets.hpp"
#include "loader/catalog.hpp"
#include "scenario/scenario.hpp"
#include "scenario/settings.hpp"

#include <fmt/format.h>

#include <set>

namespace bh::host {
namespace {

/// What the words before the one being typed amount to.
struct TypedWords {
  const Command* command = nullptr; ///< Null before the first operand.
  std::size_t operands = 0;
  const Option* awaiting = nullptr; ///< The option whose value comes next.
  std::vector<std::filesystem::path> plugin_dirs = {};

  const Command& in_effect() const { return command != nullptr ? *command : commands()[0]; }
};

TypedWords read_typed(const Names& words) {
  TypedWords typed;
  for (const std::string& word : words) {
    if (const Option* option = std::exchange(typed.awaiting, nullptr)) {
      typed.plugin_dirs.insert(typed.plugin_dirs.end(), option->name == "plugin-dir" ? 1 : 0, word);
    } else if (word.starts_with('-')) {
      const Option* named =
          word.starts_with("--") ? typed.in_effect().option(word.substr(2)) : nullptr;
      typed.awaiting = named != nullptr && !named->value.empty() ? named : nullptr;
    } else if (typed.command == nullptr && find_command(word) != nullptr) {
      typed.command = find_command(word);
    } else {
      typed.command = &typed.in_effect();
      ++typed.operands;
    }
  }
  return typed;
}

Names offered_names(Offered kind, const std::string& start, const TypedWords& typed) {
  Names names;
  if (kind == Offered::commands) {
    names = command_names();
  } else if (kind == Offered::scenarios || kind == Offered::models) {
    names = shipped_names(kind == Offered::models ? "model" : "scenario");
  } else if (kind == Offered::backends || kind == Offered::plugins) {
    const Catalog catalog = Catalog::discover(typed.plugin_dirs);
    for (const PluginEntry& entry : catalog.entries()) {
      names.insert(names.end(), kind == Offered::plugins || entry.kind == "backend" ? 1 : 0,
                   entry.name);
    }
  } else if (kind == Offered::data_sets) {
    for (const KnownSet& set : known_sets()) {
      names.insert(names.end(), set.downloads.empty() ? 0 : 1, set.name);
    }
  } else if (kind == Offered::settings) {
    names = setting_of(start) == start ? setting_names()
                                       : dotted_settings(setting_of(start), typed.plugin_dirs);
    std::ranges::for_each(names, [](std::string& name) { name += '='; });
  }
  return names;
}

Offer operand_offer(const TypedWords& typed) {
  const Command& command = typed.in_effect();
  const std::size_t named = 1 + std::ranges::count(command.operands, ' ');
  if (command.offers.empty() ||
      (typed.operands >= named && command.operands.find("...") == std::string::npos)) {
    return {};
  }
  Offer offer = command.offers[std::min(typed.operands, command.offers.size() - 1)];
  if (typed.command == nullptr) {
    offer.kinds.push_back(Offered::commands);
  }
  return offer;
}

} // namespace

std::string complete_words(const Names& words) {
  TypedWords typed = read_typed({words.begin(), words.end() - 1});
  const std::string& word = words.back();
  std::size_t kept = 0; // Of the word: "--amp=", and the earlier items of a list.
  if (typed.awaiting == nullptr && word.starts_with("--") && word.find('=') != std::string::npos) {
    kept = word.find('=') + 1;
    typed.awaiting = typed.in_effect().option(word.substr(2, kept - 3));
  }
  Offer offer;
  if (typed.awaiting != nullptr) {
    offer = typed.awaiting->offer;
    if (typed.awaiting->is_setting) {
      kept = std::max(kept, word.rfind(',') + 1);
    }
  } else if (word.starts_with('-')) {
    for (const Option& option : typed.in_effect().options) {
      offer.words.push_back("--" + option.name);
    }
    offer.words.insert(offer.words.end(), typed.command == nullptr ? 1 : 0, "--version");
  } else {
    offer = operand_offer(typed);
  }

  const std::string start = word.substr(kept);
  std::set<std::string> names(offer.words.begin(), offer.words.end());
  for (const Offered kind : offer.kinds) {
    std::ranges::copy(offered_names(kind, start, typed), std::inserter(names, names.end()));
  }
  std::string text = std::ranges::count(offer.kinds, Offered::files) != 0     ? "files\n"
                     : std::ranges::count(offer.kinds, Offered::folders) != 0 ? "folders\n"
                                                                              : "words\n";
  for (const std::string& name : names) {
    text += name.starts_with(start) ? fmt::format("{}{}\n", word.substr(0, kept), name) : "";
  }
  return text;
}

int completion_command(const Arguments& arguments) {
  const std::string shell =
      arguments.word(1).as_choice(find_command("completion")->offers[0].words);
  fmt::print("{}", shipped_text("completion/bench-host." + shell));
  return 0;
}

} // namespace bh::host
