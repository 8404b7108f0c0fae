// Class folders of JPEG and PNG files, as a data set.
#include "data/class_folders.hpp"
#include "data/picture.hpp"
#include "data/set_source.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <omp.h>

#include <atomic>
#include <future>

namespace bh::host {
namespace {

/// Not with OpenMP, whose threads would hang the children that this process goes on to fork.
void on_all_cores(std::size_t count, const std::function<void(std::size_t)>& body) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < count; i = next++) {
      body(i);
    }
  };
  std::vector<std::future<void>> helpers(std::min<std::size_t>(omp_get_max_threads(), count) - 1);
  std::ranges::generate(helpers, [&] { return std::async(std::launch::async, work); });
  work();
  std::ranges::for_each(helpers, [](std::future<void>& helper) { helper.get(); });
}

class ImageDecoder {
public:
  ImageDecoder(const Framing& framing, std::size_t total, SetWriter& writer, Progress& progress)
      : framing_(framing), total_(total), writer_(writer), progress_(progress) {}

  void write_split(const LabelledFiles& split) {
    const std::size_t sample_bytes = framing_.input.elements();
    const std::size_t at_once = std::clamp<std::size_t>((32 << 20) / sample_bytes, 1, 512);
    for (std::size_t first = 0; first < split.files.size(); first += at_once) {
      progress_.update("decoding images", static_cast<double>(done_), static_cast<double>(total_));
      const std::span files =
          std::span(split.files).subspan(first, std::min(at_once, split.files.size() - first));
      std::vector<std::uint8_t> images(files.size() * sample_bytes);
      Names faults(files.size());
      on_all_cores(files.size(), [&](std::size_t i) {
        try {
          fit_picture(read_picture(files[i]), framing_, &images[i * sample_bytes]);
        } catch (const Error& error) {
          faults[i] = fmt::format("{}: cannot read this image: {}.", files[i], error.what());
        }
      });
      std::erase(faults, "");
      faults_.insert(faults_.end(), faults.begin(), faults.end());
      if (faults_.size() > most_faults) {
        require_no_faults();
      }
      writer_.add_samples(bytes_of(images));
      done_ += files.size();
    }
    writer_.end_split(split.labels);
  }

  /// They are named together, so that one attempt finds them all.
  void require_no_faults() const {
    if (!faults_.empty()) {
      const std::span shown = std::span(faults_).first(std::min(faults_.size(), most_faults));
      throw InputError(fmt::format("{}{}", fmt::join(shown, "\n"),
                                   shown.size() < faults_.size() ? "\nThere are more." : ""));
    }
  }

private:
  static constexpr std::size_t most_faults = 20;

  Framing framing_;
  std::size_t total_;
  SetWriter& writer_;
  Progress& progress_;
  std::size_t done_ = 0;
  Names faults_;
};

Framing framing_for(const SetRequest& request) {
  const Location where(request.path);
  const std::vector<std::int64_t>& input = request.input;
  if (input.size() != 3 || (input[0] != 1 && input[0] != 3)) {
    where.fail(fmt::format("images give an input of [3, height, width] or [1, height, width], not "
                           "{}.",
                           input));
  }
  const std::int64_t side = request.options.resize;
  if (side > 0 && side < std::max(input[1], input[2])) {
    where.fail(fmt::format("resize is {}, which is too small to crop {} x {} from.", side, input[1],
                           input[2]));
  }
  return {{1, input[0], input[1], input[2]}, side, request.options.interpolation == "bicubic"};
}

void split_off_test_set(ClassFolders& found, const SetRequest& request) {
  LabelledFiles all = std::exchange(found.train, {});
  const std::vector<bool> held = hold_out(all.labels, request, found.notes);
  for (std::size_t i = 0; i < held.size(); ++i) {
    LabelledFiles& split = held[i] ? found.test : found.train;
    split.files.push_back(std::move(all.files[i]));
    split.labels.push_back(all.labels[i]);
  }
}

} // namespace

SetSource find_images(const SetRequest& request) {
  const Framing framing = framing_for(request);
  const auto found = std::make_shared<ClassFolders>(list_class_folders(request.path));
  if (found->test.files.empty()) {
    split_off_test_set(*found, request);
  }
  Names files = found->train.files;
  files.insert(files.end(), found->test.files.begin(), found->test.files.end());
  const std::size_t total = files.size();
  const auto write = [=](SetWriter& writer, Progress& progress) {
    writer.facts() = {SampleKind::pixels, request.input, found->classes};
    ImageDecoder decoder(framing, total, writer, progress);
    decoder.write_split(found->train);
    decoder.write_split(found->test);
    decoder.require_no_faults();
  };
  return {std::move(files), write, found->notes, total * framing.input.elements()};
}

} // namespace bh::host
