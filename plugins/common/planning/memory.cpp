#include "common/planning/memory.hpp"

#include <bench_host/device.hpp>
#include <bench_host/workspace.hpp>

namespace bh::planning {
namespace {

constexpr std::size_t forever = std::numeric_limits<std::size_t>::max();

std::vector<Lifetime> lifetimes_of(const Graph& graph, const std::vector<Demand>& launches) {
  std::vector<Lifetime> lives(graph.tensors.size());
  for (std::size_t i = 0; i < launches.size(); ++i) {
    for (const std::int32_t tensor : launches[i].tensors) {
      if (tensor >= 0) {
        lives[tensor].bytes =
            graph.tensors[tensor].role == BH_INTERNAL ? graph.tensors[tensor].bytes() : 0;
        lives[tensor].use_at(i);
        lives[tensor].use_at(launches[i].retired);
      }
    }
  }
  return lives;
}

/// Returns, for each tensor, the one whose buffer it uses. That one's life covers both.
std::vector<std::int32_t> share_buffers(const std::vector<Demand>& launches,
                                        std::vector<Lifetime>& lives) {
  std::vector<std::int32_t> owners(lives.size());
  std::iota(owners.begin(), owners.end(), 0);
  std::vector<std::size_t> free_from(lives.size()); // Of earlier launches, which may run on.
  for (std::size_t i = 0; i < launches.size(); ++i) {
    for (const auto [result, input] : launches[i].reuses) {
      if (result < 0 || input < 0) {
        continue;
      }
      Lifetime& held = lives[owners[input]];
      Lifetime& own = lives[result];
      if (own.bytes > 0 && own.bytes == held.bytes && held.last == i && free_from[input] <= i &&
          owners[input] != result) {
        held.last = own.last;
        own.bytes = 0;
        owners[result] = owners[input];
      }
    }
    for (const std::int32_t tensor : launches[i].tensors) {
      if (tensor >= 0) {
        free_from[tensor] = std::max(free_from[tensor], launches[i].retired + 1);
      }
    }
  }
  return owners;
}

/// Launches on the side stream come one after another, so each may use the scratch memory of an
/// earlier one that is not retired yet, if that is of much the same size.
void add_scratch(const std::vector<Demand>& launches, std::vector<Lifetime>& lives,
                 std::vector<std::int32_t>& owners) {
  std::int32_t aside = -1;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    const Lifetime own{launches[i].scratch_bytes, i, launches[i].retired};
    owners.push_back(static_cast<std::int32_t>(lives.size()));
    lives.push_back(own);
    if (own.bytes == 0 || own.last == i) {
      continue;
    }
    if (aside >= 0 && lives[aside].last + 1 >= i &&
        std::max(own.bytes, lives[aside].bytes) <= 4 * std::min(own.bytes, lives[aside].bytes)) {
      lives[aside].bytes = std::max(own.bytes, lives[aside].bytes);
      lives[aside].use_at(own.last);
      lives.back().bytes = 0;
      owners.back() = aside;
    }
    aside = owners.back();
  }
}

/// The spare gradients as the start of one range of offsets, with the workspace after them.
/// Offsets rise as addresses fall, since the last layers' gradients lie highest and are written
/// first: a buffer then takes the memory that is spare for the shortest time that will do.
struct Lenders {
  Lenders(const Graph& graph, const std::vector<Lifetime>& lives) {
    std::map<char*, std::size_t, std::greater<>> spares;
    for (std::size_t i = 0; i < graph.tensors.size(); ++i) {
      if (const Tensor& tensor = graph.tensors[i]; tensor.spare != nullptr &&
                                                   tensor.bytes() % buffer_alignment == 0 &&
                                                   lives[i].first != forever) {
        spares[static_cast<char*>(tensor.spare) + tensor.bytes()] = i;
      }
    }
    for (const auto& [limit, tensor] : spares) {
      top = top != nullptr ? top : limit;
      add({static_cast<std::uint64_t>(top - limit) - end, 0, forever});
      add({graph.tensors[tensor].bytes(), lives[tensor].first, forever});
    }
    add({buffer_alignment, 0, forever}); // No buffer may straddle the border.
  }

  void add(const Lifetime& life) {
    if (life.bytes > 0) {
      fixtures.push_back({life, end});
      end += life.bytes;
    }
  }

  char* top = nullptr;
  std::uint64_t end = 0;
  std::vector<Fixture> fixtures;
};

} // namespace

Memory::Memory(const Graph& graph, const std::vector<Demand>& launches)
    : tensor_count_(graph.tensors.size()) {
  std::vector<Lifetime> lives = lifetimes_of(graph, launches);
  const Lenders lenders(graph, lives);
  owners_ = share_buffers(launches, lives);
  add_scratch(launches, lives, owners_);
  const Placement placement = place_buffers(lives, lenders.fixtures);
  workspace_bytes_ = std::max(placement.bytes, lenders.end) - lenders.end;
  places_.resize(lives.size());
  for (std::size_t i = 0; i < lives.size(); ++i) {
    const std::int32_t owner = owners_[i];
    const std::uint64_t offset = placement.offsets[owner];
    if (offset >= lenders.end) {
      places_[i].offset = offset - lenders.end;
    } else if (lives[owner].bytes > 0) {
      places_[i].borrowed = lenders.top - offset - aligned(lives[owner].bytes);
      borrows_ = true;
    }
  }
}

void* Memory::at(std::size_t index, void* workspace) const {
  const Place& place = places_[index];
  return place.borrowed != nullptr ? place.borrowed : offset_by(workspace, place.offset);
}

} // namespace bh::planning
