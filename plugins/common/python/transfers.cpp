#include "common/python/transfers.hpp"

#include <sys/mman.h>

#include <thread>
#include <utility>

namespace bh::python {
namespace {

constexpr std::int64_t window_elements = 8 << 20;
constexpr std::int64_t small_elements = 64 << 10;

/// One core cannot keep up with the bus.
void copy_floats(const float* from, std::int64_t count, float* to) {
  constexpr std::int64_t share = 2 << 20;
  std::vector<std::jthread> others;
  for (std::int64_t at = share; at < count; at += share) {
    others.emplace_back([=] { std::copy_n(from + at, std::min(share, count - at), to + at); });
  }
  std::copy_n(from, std::min(share, count), to);
}

} // namespace

SharedWindow::SharedWindow() : file_(memfd_create("bench-host tensors", MFD_CLOEXEC)) {
  if (file_ < 0) {
    throw Error(std::string("cannot make memory to share with Python: ") + std::strerror(errno));
  }
}

SharedWindow::~SharedWindow() {
  if (!values_.empty()) {
    munmap(values_.data(), values_.size_bytes());
  }
  close(file_);
}

void SharedWindow::map(std::size_t count) {
  const std::size_t bytes = count * sizeof(float);
  void* memory = ftruncate(file_, static_cast<off_t>(bytes)) == 0
                     ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0)
                     : MAP_FAILED;
  if (memory == MAP_FAILED) {
    throw Error(std::string("cannot share memory with Python: ") + std::strerror(errno),
                BH_OUT_OF_MEMORY);
  }
  values_ = {static_cast<float*>(memory), count};
}

void Transfers::open(const Graph& graph, const std::vector<std::int32_t>& variables) {
  std::int64_t elements = window_elements;
  for (const Tensor& tensor : graph.tensors) {
    shapes_.push_back(tensor.shape);
    elements = std::max(elements, tensor.shape.elements() / tensor.shape.n);
  }
  for (const std::int32_t tensor : variables) {
    variables_.insert(tensor);
    if (shapes_.at(tensor).elements() <= small_elements) {
      small_.insert(tensor);
    }
  }
  window_.map(elements);
  python_.ask({{"do", "share"}, {"file", window_.file()}, {"size", window_.values().size_bytes()}});
}

void Transfers::write(std::int32_t tensor, const float* values) {
  if (!variables_.contains(tensor)) {
    throw Error("tensor " + std::to_string(tensor) + " is no parameter and no running statistic");
  }
  copies_ = {};
  const std::int64_t size = row_size(tensor);
  for (std::int64_t row = 0; row < shapes_[tensor].n;) {
    const Piece piece = append(tensor, row);
    copy_floats(values + row * size, piece.rows * size, window_.values().data() + piece.offset);
    row += piece.rows;
    if (row < shapes_[tensor].n || !small_.contains(tensor)) {
      flush_writes();
    }
  }
}

void Transfers::read(std::int32_t tensor, bool gradient, float* values) {
  flush_writes();
  if (small_.contains(tensor)) {
    if (const Copies& copies = small_copies(gradient); copies.contains(tensor)) {
      std::ranges::copy(copies.at(tensor), values);
      return;
    }
  }
  if (!fetch({{tensor, values}}, gradient).empty()) {
    throw Error("the last step left no " + std::string(gradient ? "gradient" : "value") +
                " of tensor " + std::to_string(tensor));
  }
}

void Transfers::synchronize() {
  flush_writes();
  copies_ = {};
}

std::int64_t Transfers::row_size(std::int32_t tensor) const {
  return shapes_.at(tensor).elements() / shapes_.at(tensor).n;
}

Transfers::Piece Transfers::append(std::int32_t tensor, std::int64_t first_row) {
  const std::int64_t room = (std::ssize(window_.values()) - used_) / row_size(tensor);
  const Piece piece{tensor, first_row, std::min(room, shapes_[tensor].n - first_row), used_};
  if (piece.rows > 0) {
    pieces_.push_back(piece);
    used_ += piece.rows * row_size(tensor);
  }
  return piece;
}

Json Transfers::send(Json request) {
  request["used"] = std::exchange(used_, 0);
  for (const Piece& piece : std::exchange(pieces_, {})) {
    request["pieces"].push_back({piece.tensor, piece.first_row, piece.rows, piece.offset});
  }
  return python_.ask(std::move(request));
}

void Transfers::flush_writes() {
  if (!pieces_.empty()) {
    send({{"do", "write"}});
  }
}

std::set<std::int32_t> Transfers::fetch(const Destinations& destinations, bool gradient) {
  std::set<std::int32_t> absent;
  const auto receive = [&] {
    const std::vector<Piece> pieces = pieces_;
    absent.merge(
        send({{"do", "read"}, {"gradient", gradient}})["absent"].get<std::set<std::int32_t>>());
    for (const Piece& piece : pieces) {
      const std::int64_t size = row_size(piece.tensor);
      copy_floats(window_.values().data() + piece.offset, piece.rows * size,
                  destinations.at(piece.tensor) + piece.first_row * size);
    }
  };
  for (const auto& destination : destinations) {
    const std::int32_t tensor = destination.first;
    for (std::int64_t row = append(tensor, 0).rows; row < shapes_[tensor].n;
         row += append(tensor, row).rows) {
      receive();
    }
  }
  receive();
  return absent;
}

const Transfers::Copies& Transfers::small_copies(bool gradient) {
  std::optional<Copies>& kept = copies_.at(gradient ? 1 : 0);
  if (kept) {
    return *kept;
  }
  Copies copies;
  Destinations destinations;
  for (const std::int32_t tensor : small_) {
    copies[tensor].resize(shapes_[tensor].elements());
    destinations[tensor] = copies[tensor].data();
  }
  for (const std::int32_t tensor : fetch(destinations, gradient)) {
    copies.erase(tensor);
  }
  return kept.emplace(std::move(copies));
}

} // namespace bh::python
