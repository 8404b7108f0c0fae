// An IDX file is two zero bytes, a type, a rank, a size for each dimension, and the data, all
// big-endian.
#include "data/data_file.hpp"
#include "data/set_cache.hpp"
#include "data/stored_array.hpp"

#include <boost/endian/conversion.hpp>
#include <fmt/format.h>

namespace bh::host {

StoredArray read_idx_file(const std::filesystem::path& file) {
  static const std::map<char, ElementType> types{{8, {'u', 1}},        {9, {'i', 1}},
                                                 {11, {'i', 2, true}}, {12, {'i', 4, true}},
                                                 {13, {'f', 4, true}}, {14, {'f', 8, true}}};
  DataFile stream(file);
  const std::string magic = stream.read(4);
  const std::size_t rank = magic.size() == 4 ? static_cast<std::uint8_t>(magic[3]) : 0;
  const std::string sizes = stream.read(4 * rank);
  if (rank == 0 || sizes.size() < 4 * rank || magic[0] != 0 || magic[1] != 0 ||
      !types.contains(magic[2])) {
    stream.where().fail("this is not an IDX file.");
  }
  StoredArray array{stream.where(), std::vector<std::int64_t>(rank), types.at(magic[2])};
  for (std::size_t i = 0; i < rank; ++i) {
    array.dims[i] =
        boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(&sizes[4 * i]));
  }
  const std::int64_t bytes = array.checked_bytes();
  std::int64_t left = bytes + 1; // One more, which must not be there.
  array.bytes = spool([&] {
    std::string piece = stream.read(std::min<std::int64_t>(left, 1 << 18));
    left -= std::ssize(piece);
    return piece;
  });
  if (left > 1) {
    array.where.fail(fmt::format("the file ends in record {} of {}. Download it again.",
                                 std::ssize(array.bytes) / (bytes / array.count()) + 1,
                                 array.count()));
  }
  if (left == 0) {
    array.where.fail(fmt::format("the file holds more than {} records.", array.count()));
  }
  return array;
}

} // namespace bh::host
