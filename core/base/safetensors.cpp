#include "base/safetensors.hpp"

#include <bench_host/numeric.hpp>

#include <fmt/format.h>

#include <cstring>
#include <fstream>

namespace bh::host {
namespace {

constexpr std::uint64_t most_header_bytes = 100'000'000; // The format's own limit.
constexpr const char* metadata_key = "__metadata__";

/// 0 for a type that is not known.
std::uint64_t element_bytes(const std::string& dtype) {
  static const std::map<std::string, std::uint64_t> sizes{
      {"F64", 8}, {"I64", 8},  {"U64", 8},     {"C64", 8},    {"F32", 4}, {"I32", 4},
      {"U32", 4}, {"F16", 2},  {"BF16", 2},    {"I16", 2},    {"U16", 2}, {"I8", 1},
      {"U8", 1},  {"BOOL", 1}, {"F8_E4M3", 1}, {"F8_E5M2", 1}};
  return sizes.contains(dtype) ? sizes.at(dtype) : 0;
}

template <class Stored> std::vector<float> widened(const std::string& bytes) {
  std::vector<float> values(bytes.size() / sizeof(Stored));
  for (std::size_t i = 0; i < values.size(); ++i) {
    Stored value{};
    std::memcpy(static_cast<void*>(&value), bytes.data() + i * sizeof value, sizeof value);
    values[i] = static_cast<float>(value);
  }
  return values;
}

/// What a file is, by its first bytes, if that is no safetensors header.
std::string other_format(std::string_view start) {
  if (start.starts_with("PK\3\4") || start.starts_with("\x80\2")) {
    return "this is a file of torch.save. Save its state_dict with safetensors.torch.save_file.";
  }
  return start.starts_with("version ")
             ? "this is a Git LFS pointer, not the weights. Fetch them with git lfs pull."
             : "this is not a safetensors file, or it is cut short.";
}

} // namespace

bool StoredTensor::is_real() const {
  return dtype == "F32" || dtype == "F16" || dtype == "BF16" || dtype == "F64";
}

std::vector<float> StoredTensor::floats() const {
  return dtype == "F32"    ? widened<float>(bytes)
         : dtype == "F16"  ? widened<Half>(bytes)
         : dtype == "BF16" ? widened<BFloat>(bytes)
         : dtype == "F64"  ? widened<double>(bytes)
         : dtype == "I64"  ? widened<std::int64_t>(bytes)
                           : std::vector<float>();
}

SafetensorsFile::SafetensorsFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(path_, error);
  if (error) {
    fail(fmt::format("cannot read it: {}.", error.message()));
  }
  std::ifstream file(path_, std::ios::binary);
  if (!file) {
    fail(fmt::format("cannot read it: {}.", std::strerror(errno)));
  }
  std::uint64_t length = 0;
  std::string start(sizeof length, '\0');
  file.read(start.data(), std::ssize(start));
  std::memcpy(&length, start.data(), sizeof length);
  if (!file || length > most_header_bytes || length > size - sizeof length) {
    fail(other_format(start));
  }
  std::string header(length, '\0');
  file.read(header.data(), std::ssize(header));
  data_start_ = sizeof length + length;
  try {
    const JsonDocument document(header);
    const JsonReader root = document.reader();
    for (const JsonReader& member : root.members()) {
      if (member.key() != metadata_key) {
        entries_[member.key()] = read_json<Entry>(member);
      }
    }
  } catch (const JsonError& fault) {
    fail(fmt::format("its header is damaged ({}).", fault.what()));
  }
  check_layout(size - data_start_);
}

void SafetensorsFile::check_layout(std::uint64_t data_bytes) const {
  std::multimap<std::vector<std::uint64_t>, std::string> ranges;
  for (const auto& [name, entry] : entries_) {
    auto bytes = static_cast<double>(element_bytes(entry.dtype));
    if (bytes == 0) {
      fail(fmt::format("{} is of the type {}, which is not supported.", name, entry.dtype));
    }
    for (const std::int64_t size : entry.shape) {
      bytes *= static_cast<double>(size);
    }
    const std::vector<std::uint64_t>& range = entry.data_offsets;
    if (range.size() != 2 || range[1] < range[0] ||
        static_cast<double>(range[1] - range[0]) != bytes) {
      fail(fmt::format("its header is damaged: the bytes of {} do not fit its shape.", name));
    }
    ranges.emplace(range, name);
  }
  std::uint64_t end = 0;
  for (const auto& [range, name] : ranges) {
    if (range[0] != end) {
      fail(fmt::format("its header is damaged: {} does not follow the tensor before it.", name));
    }
    end = range[1];
  }
  if (end != data_bytes) {
    fail(fmt::format("it is {}: its tensors take {} bytes, and it has {} for them.",
                     end > data_bytes ? "cut short" : "damaged", end, data_bytes));
  }
}

StoredTensor SafetensorsFile::read(const std::string& name) const {
  const Entry& entry = entries_.at(name);
  StoredTensor tensor{entry.dtype, entry.shape,
                      std::string(entry.data_offsets[1] - entry.data_offsets[0], '\0')};
  std::ifstream file(path_, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(data_start_ + entry.data_offsets[0]));
  if (!file.read(tensor.bytes.data(), std::ssize(tensor.bytes))) {
    fail(fmt::format("cannot read {} from it.", name));
  }
  return tensor;
}

void SafetensorsFile::overwrite(const std::string& name, const std::string& bytes) const {
  std::fstream file(path_, std::ios::binary | std::ios::in | std::ios::out);
  file.seekp(static_cast<std::streamoff>(data_start_ + entries_.at(name).data_offsets[0]));
  if (!file.write(bytes.data(), std::ssize(bytes)).flush()) {
    fail(fmt::format("cannot write {} to it.", name));
  }
}

void SafetensorsFile::fail(const std::string& message) const { Location(path_).fail(message); }

std::string safetensors_bytes(const std::map<std::string, StoredTensor>& tensors,
                              const std::map<std::string, std::string>& metadata) {
  // With the widest types first, every tensor is aligned.
  std::multimap<std::uint64_t, const std::string*, std::greater<>> order;
  for (const auto& [name, tensor] : tensors) {
    order.emplace(element_bytes(tensor.dtype), &name);
  }
  std::string header = fmt::format("{{\"{}\":{}", metadata_key, write_json(metadata));
  std::uint64_t end = 0;
  for (const auto& [width, name] : order) {
    const StoredTensor& tensor = tensors.at(*name);
    const SafetensorsFile::Entry entry{
        tensor.dtype, tensor.shape, {end, end + tensor.bytes.size()}};
    header += fmt::format(",{}:{}", write_json(*name), write_json(entry));
    end += tensor.bytes.size();
  }
  header += '}';
  header.resize(round_up(std::ssize(header), 8), ' ');
  const std::uint64_t length = header.size();
  std::string bytes(reinterpret_cast<const char*>(&length), sizeof length);
  bytes.reserve(bytes.size() + length + end);
  bytes += header;
  for (const auto& [width, name] : order) {
    bytes += tensors.at(*name).bytes;
  }
  return bytes;
}

} // namespace bh::host
