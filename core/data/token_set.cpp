// Files of token ids, as a data set. The text is cut into samples that follow one another.
#include "data/set_source.hpp"
#include "data/token_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

/// Those for training and for testing. A training file that is named brings its own test file.
std::pair<Names, Names> token_files_at(const fs::path& path) {
  const bool is_folder = fs::is_directory(path);
  const auto named = split_and_rest(path.filename());
  if (!is_folder && named.first != SplitName::train) {
    return {{path}, {}};
  }
  const fs::path folder = is_folder ? path : path.parent_path();
  std::map<SplitName, Names> files;
  for (const std::string& name : visible_entries(folder)) {
    const auto [split, words] = split_and_rest(name);
    const std::string extension = lower_case(fs::path(name).extension());
    if ((is_folder ? extension == ".bin" || extension == ".npy" : words == named.second) &&
        !fs::is_directory(folder / name)) {
      files[split].push_back(folder / name);
    }
  }
  const Names& train = files[files.contains(SplitName::train) ? SplitName::train : SplitName::none];
  if (train.empty()) {
    Location(path).fail("expected token files here, such as train.bin and val.bin.");
  }
  return {is_folder ? train : Names{path},
          files[files.contains(SplitName::validation) ? SplitName::validation : SplitName::test]};
}

class TokenPacker {
public:
  TokenPacker(const SetRequest& request, SetWriter& writer, Progress& progress)
      : request_(request), writer_(writer), facts_(writer.facts()), progress_(progress) {
    facts_ = {SampleKind::text, request.input};
    length_ = facts_.sample().elements();
  }

  void run(const Names& train, const Names& test) {
    const std::int64_t samples = count_samples(train);
    if (!test.empty()) {
      write(train, 0, samples);
      write(test, 0, count_samples(test));
    } else if (samples == 1) {
      facts_.notes.emplace_back("it is one sample, which is both trained and tested on.");
      write(train, 0, 1);
      write(train, 0, 1);
    } else {
      const double share = request_.options.share_for_testing();
      const auto held = std::clamp<std::int64_t>(std::llround(share * static_cast<double>(samples)),
                                                 1, samples - 1);
      facts_.notes.push_back(
          fmt::format("it has no test set, so its last {:g}% is held out as one (test_share {:g}).",
                      100 * share, share));
      write(train, 0, samples - held);
      write(train, samples - held, held);
    }
  }

private:
  std::int64_t count_samples(const Names& files) {
    std::int64_t tokens = 0;
    for (const std::string& file : files) {
      const StoredArray array = read_token_file(file, request_.options.dtype);
      tokens += array.count();
      add_once(facts_.notes, fmt::format("its ids have {} bits.", 8 * array.type.bytes));
    }
    if (tokens <= length_) {
      Location(files[0]).fail(fmt::format(
          "there are {} tokens, but one sample needs {} and the next as its last label. "
          "Give the scenario a shorter input.",
          tokens, length_));
    }
    return (tokens - 1) / length_;
  }

  std::int32_t checked(double id, const StoredArray& array, std::int64_t index) {
    if (id < 0 || id > INT32_MAX) {
      array.where.fail(fmt::format("token {} has the id {}.", index + 1, id));
    }
    if (id > static_cast<double>(facts_.largest_token)) {
      facts_.largest_token = std::llround(id);
      facts_.place_of_largest = fmt::format("{}: token {}", array.where.text(), index + 1);
    }
    return static_cast<std::int32_t>(id);
  }

  /// The files are one text.
  void write(const Names& files, std::int64_t first_sample, std::int64_t samples) {
    std::int64_t begin = first_sample * length_; // Both count from the current file's start.
    std::int64_t end = begin + samples * length_ + 1;
    const auto total = static_cast<double>(end - begin);
    std::vector<std::int32_t> ids;
    for (const std::string& file : files) {
      const StoredArray array = read_token_file(file, request_.options.dtype);
      if (array.count() > std::max<std::int64_t>(begin, 0) && end > 0) {
        array.for_each_piece([&](std::int64_t first, std::span<const double> values) {
          progress_.update("reading tokens", static_cast<double>(first - begin), total);
          const std::int64_t from = std::max(begin, first);
          ids.resize(std::max<std::int64_t>(std::min(end, first + std::ssize(values)) - from, 0));
          for (std::int64_t i = 0; i < std::ssize(ids); ++i) {
            ids[i] = checked(values[from - first + i], array, from + i);
          }
          writer_.add_samples(bytes_of(ids));
        });
      }
      begin -= array.count();
      end -= array.count();
    }
    writer_.end_split(std::vector<std::int32_t>(samples));
  }

  const SetRequest& request_;
  SetWriter& writer_;
  SetFacts& facts_;
  Progress& progress_;
  std::int64_t length_ = 0;
};

} // namespace

SetSource find_tokens(const SetRequest& request) {
  const std::pair<Names, Names> splits = token_files_at(request.path);
  Names files = splits.first;
  files.insert(files.end(), splits.second.begin(), splits.second.end());
  return {files, [=](SetWriter& writer, Progress& progress) {
            TokenPacker(request, writer, progress).run(splits.first, splits.second);
          }};
}

} // namespace bh::host
