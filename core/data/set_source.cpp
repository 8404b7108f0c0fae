#include "data/set_source.hpp"

#include <bench_host/input_pipeline.hpp>

#include <fmt/format.h>

namespace bh::host {

Dataset pack_in_memory(const SetSource& source) {
  std::vector<std::uint8_t> packed;
  packed.reserve(64 << 20); // Untouched pages cost nothing, and growing would copy.
  SetWriter writer(
      [&](std::string_view bytes) { packed.insert(packed.end(), bytes.begin(), bytes.end()); });
  Progress silent;
  source.write(writer, silent);
  writer.finish();
  return unpack_set(SharedBytes(std::move(packed)));
}

SplitName split_named(const std::string& word) {
  using enum SplitName;
  static const std::map<std::string, SplitName> names{
      {"train", train},           {"training", train}, {"val", validation}, {"valid", validation},
      {"validation", validation}, {"test", test},      {"testing", test},   {"t10k", test}};
  const auto found = names.find(word);
  return found != names.end() ? found->second : none;
}

Names words_of(const std::string& name) {
  Names words(1);
  for (const char letter : lower_case(name)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || (letter & 0x80) != 0) {
      words.back() += letter;
    } else {
      words.emplace_back();
    }
  }
  std::erase(words, "");
  return words;
}

std::pair<SplitName, Names> split_and_rest(const std::string& name) {
  Names words = words_of(name);
  SplitName split = SplitName::none;
  std::erase_if(words, [&](const std::string& word) {
    split = std::max(split, split_named(word));
    return split_named(word) != SplitName::none;
  });
  return {split, words};
}

Names visible_entries(const std::filesystem::path& folder) {
  Names names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::string name = entry->path().filename();
    if (!name.starts_with('.') && name != "__MACOSX" && name != "@eaDir") {
      names.push_back(std::move(name));
    }
  }
  if (error) {
    Location(folder).fail(fmt::format("cannot read this folder: {}.", error.message()));
  }
  std::ranges::sort(names);
  return names;
}

std::vector<bool> hold_out(const std::vector<std::int32_t>& labels, const SetRequest& request,
                           Names& notes) {
  struct Class {
    std::int64_t size = 0;
    std::int64_t tested = 0;
    std::int64_t seen = 0;
  };
  std::map<std::int32_t, Class> classes;
  for (const std::int32_t label : labels) {
    ++classes[label].size;
  }
  // Rounding carries over from class to class, so that small classes together give their share.
  const double share = request.options.share_for_testing();
  std::int64_t samples = 0;
  std::int64_t tested = 0;
  for (auto& [label, one] : classes) {
    samples += one.size;
    const std::int64_t due = std::llround(std::max(share * static_cast<double>(samples), 1.0));
    one.tested = std::clamp<std::int64_t>(due - tested, 0, one.size - 1);
    tested += one.tested;
  }
  if (tested == 0) {
    Location(request.path).fail("there is no test set, and no class has two samples to split.");
  }
  std::vector<bool> held(labels.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    Class& one = classes[labels[i]];
    const std::uint64_t key = random_bits(request.options.split_seed, labels[i]);
    held[i] = std::cmp_less(shuffled(key, one.seen++, one.size), one.tested);
  }
  notes.push_back(fmt::format("it has no test set, so {:g}% of each class is held out as one "
                              "(test_share {:g}, split_seed {}).",
                              100 * share, share, request.options.split_seed));
  return held;
}

} // namespace bh::host
