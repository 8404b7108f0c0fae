#include "common/planning/memory.hpp"

#include <bench_host/device.hpp>
#include <bench_host/workspace.hpp>

namespace bh::planning {
namespace {

constexpr std::size_t forever = std::numeric_limits<std::size_t>::max();

std::vector<Lifetime> lifetimes_of(const Graph& graph, const std::vector<MemoryRequest>& launches) {
  std::vector<Lifetime> lives(graph.tensors.size());
  for (std::size_t i = 0; i < launches.size(); ++i) {
    for (const std::int32_t tensor : launches[i].tensors) {
      if (tensor >= 0) {
        lives[tensor].bytes =
            graph.tensors[tensor].role == BH_INTERNAL ? graph.tensors[tensor].bytes() : 0;
        lives[tensor].use_at(i);
        lives[tensor].use_at(launches[i].last_overlap);
      }
    }
  }
  return lives;
}

/// Returns, for each tensor, the one whose buffer it uses. That one's lifetime covers both.
std::vector<std::int32_t> share_buffers(const std::vector<MemoryRequest>& launches,
                                        std::vector<Lifetime>& lives) {
  std::vector<std::int32_t> owners(lives.size());
  std::iota(owners.begin(), owners.end(), 0);
  std::vector<std::size_t> free_from(lives.size()); // When no earlier launch can still use it.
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
        free_from[tensor] = std::max(free_from[tensor], launches[i].last_overlap + 1);
      }
    }
  }
  return owners;
}

/// Launches on the side stream come one after another, so each may use the scratch memory of an
/// earlier one whose lifetime overlaps its own, if their sizes are similar.
void add_scratch(const std::vector<MemoryRequest>& launches, std::vector<Lifetime>& lives,
                 std::vector<std::int32_t>& owners) {
  std::int32_t side_scratch = -1;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    const Lifetime own{launches[i].scratch_bytes, i, launches[i].last_overlap};
    owners.push_back(static_cast<std::int32_t>(lives.size()));
    lives.push_back(own);
    if (own.bytes == 0 || own.last == i) {
      continue;
    }
    if (side_scratch >= 0 && lives[side_scratch].last + 1 >= i &&
        std::max(own.bytes, lives[side_scratch].bytes) <=
            4 * std::min(own.bytes, lives[side_scratch].bytes)) {
      lives[side_scratch].bytes = std::max(own.bytes, lives[side_scratch].bytes);
      lives[side_scratch].use_at(own.last);
      lives.back().bytes = 0;
      owners.back() = side_scratch;
    }
    side_scratch = owners.back();
  }
}

/// The spare gradients as the start of one range of offsets, with the workspace after them.
/// Offsets rise as addresses fall, since the last layers' gradients lie highest and are written
/// first: a buffer then takes the memory that is spare for the shortest time that will do.
struct SpareGradients {
  SpareGradients(const Graph& graph, const std::vector<Lifetime>& lives) {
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

MemoryPlan::MemoryPlan(const Graph& graph, const std::vector<MemoryRequest>& launches)
    : tensor_count_(graph.tensors.size()) {
  std::vector<Lifetime> lives = lifetimes_of(graph, launches);
  const SpareGradients spare(graph, lives);
  owners_ = share_buffers(launches, lives);
  add_scratch(launches, lives, owners_);
  const Placement placement = place_buffers(lives, spare.fixtures);
  workspace_bytes_ = std::max(placement.bytes, spare.end) - spare.end;
  locations_.resize(lives.size());
  for (std::size_t i = 0; i < lives.size(); ++i) {
    const std::int32_t owner = owners_[i];
    const std::uint64_t offset = placement.offsets[owner];
    if (offset >= spare.end) {
      locations_[i].offset = offset - spare.end;
    } else if (lives[owner].bytes > 0) {
      locations_[i].borrowed = spare.top - offset - aligned(lives[owner].bytes);
      borrows_ = true;
    }
  }
}

void* MemoryPlan::at(std::size_t index, void* workspace) const {
  const Location& location = locations_[index];
  return location.borrowed != nullptr ? location.borrowed : offset_by(workspace, location.offset);
}

} // namespace bh::planning
