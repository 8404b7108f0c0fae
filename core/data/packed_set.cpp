#include "data/packed_set.hpp"

#include "graph/model_inputs.hpp"

#include <bench_host/numeric.hpp>

namespace bh::host {
namespace {

constexpr std::int64_t word_bytes = 4;

/// Removes it from the front of `rest`.
Split take_split(SharedBytes& rest, const SetFacts& facts, std::int64_t count) {
  const Shape sample = facts.sample();
  const bool is_text = facts.kind == SampleKind::text;
  const std::int64_t bytes =
      count * sample.elements() * (facts.kind == SampleKind::pixels ? 1 : word_bytes);
  const std::int64_t padded = round_up(bytes, word_bytes) + (is_text ? word_bytes : 0);
  const SharedBytes labels = rest.slice(padded, count * word_bytes);
  Split split{{}, std::vector<std::int32_t>(count)};
  labels.read(0, labels.size(), split.labels.data());
  if (facts.kind == SampleKind::pixels) {
    split.images = rest.slice(0, bytes);
  } else {
    split.columns = {
        {sample, facts.kind == SampleKind::values ? BH_F32 : BH_I32, rest.slice(0, bytes)},
        {is_text ? sample : Shape(), BH_I32, is_text ? rest.slice(word_bytes, bytes) : labels}};
  }
  rest = rest.slice(padded + labels.size());
  return split;
}

} // namespace

Shape SetFacts::sample() const {
  return sample_shape(kind >= SampleKind::tokens ? Input::Type::tokens : Input::Type::values, input,
                      {});
}

void SetWriter::add_samples(std::string_view bytes) {
  if (facts_.kind == SampleKind::pixels && facts_.train_count == 0) {
    sums_.add(facts_.sample(), bytes);
  }
  checksum_.add(bytes);
  sink_(bytes);
  split_bytes_ += bytes.size();
}

void SetWriter::end_split(const std::vector<std::int32_t>& labels) {
  sink_(std::string(-std::exchange(split_bytes_, 0) % word_bytes, '\0'));
  checksum_.add(labels);
  sink_(bytes_of(labels));
  (facts_.train_count == 0 ? facts_.train_count : facts_.test_count) = std::ssize(labels);
}

void SetWriter::finish() {
  facts_.mean = sums_.mean();
  facts_.deviation = sums_.deviation();
  facts_.checksum = checksum_.text();
  const std::string text = write_json(facts_);
  sink_(text);
  sink_(bytes_of(std::vector<std::uint64_t>{text.size()}));
}

SetFacts facts_in(const SharedBytes& packed) {
  std::uint64_t size = 0;
  const std::size_t end = packed.size() - sizeof size;
  packed.read(end, sizeof size, &size);
  return read_message<SetFacts>(packed.slice(end - size, size).text());
}

Dataset unpack_set(const SharedBytes& packed) {
  const SetFacts facts = facts_in(packed);
  Dataset data{facts.sample(), facts.classes, facts.mean, facts.deviation, {}, {}};
  SharedBytes rest = packed;
  data.train = take_split(rest, facts, facts.train_count);
  data.test = take_split(rest, facts, facts.test_count);
  return data;
}

} // namespace bh::host
