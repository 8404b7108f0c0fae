// Implicit GEMM through a ring of stages that all threads fill with cp.async. `Math` multiplies:
// it has name, tensor_cores, built, resident, clocks, step(a, b) and stage(tile).
#pragma once

#include "backends/custom/tiled_loads.cuh"

namespace bh::custom {

inline constexpr int tiled_stages = 4;

template <class Loads, class Math>
__global__ void __launch_bounds__(tiled_threads, Math::resident)
    tiled_product(const __grid_constant__ typename Loads::Arguments args, const Divisor channels,
                  int steps_per_split) {
  if constexpr (Math::built) {
    using A = typename Loads::A;
    using B = typename Loads::B;
    const auto a_of = [](int step) {
      return reinterpret_cast<typename A::Element*>(dynamic_shared()) +
             step % tiled_stages * (A::elements + B::elements);
    };
    cuda::await_earlier_kernels();
    Loads loads(args, channels, steps_per_split);
    const int steps = loads.steps();
    Math math;
#pragma unroll 1
    for (int next = 0; next < steps + tiled_stages - 1; ++next) {
      const int step = next - (tiled_stages - 1);
      await_copies<tiled_stages - 2>();
      __syncthreads();
      if (next < steps) {
        loads.load(next, a_of(next), a_of(next) + A::elements);
      }
      commit_copies();
      if (step >= 0) {
        math.step(a_of(step), a_of(step) + A::elements);
        loads.observe(a_of(step));
      }
    }
    __syncthreads();
    const Stage<B::extent> stage(dynamic_shared());
    math.stage(stage);
    loads.finish(stage);
  }
}

template <template <class, class> class MathOf, class T, Pass P, int Rows, int Columns>
void offer_tiled(const Task& task, Offers& offers) {
  using Loads = std::conditional_t<P == Pass::weights, GradientLoads<T, Rows, Columns>,
                                   GatherLoads<T, Rows, Columns, P>>;
  using Math = MathOf<typename Loads::A, typename Loads::B>;
  constexpr int depth = Loads::A::depth;
  constexpr int ring_bytes = tiled_stages * (Loads::A::elements + Loads::B::elements) * sizeof(T);
  constexpr int shared_bytes = std::max(ring_bytes, Loads::tail_bytes);
  if (shared_bytes > task.most_shared_bytes) {
    return;
  }
  const Geometry& geometry = task.geometry;
  const int terms = geometry.taps() * geometry.source_channels;
  const Tiling whole =
      P == Pass::weights
          ? Tiling{Rows, Columns, divide_up(geometry.result_channels, Rows),
                   divide_up(terms, Columns), divide_up(geometry.rows, depth)}
          : Tiling{Rows, Columns, divide_up(geometry.rows, Rows),
                   divide_up(geometry.result_channels, Columns), divide_up(terms, depth)};
  for (const Tiling& tiling : splittings(task, whole, Math::clocks)) {
    const auto run = [=](const Lane& lane, const Operands& operands) {
      const Grid grid{dim3(tiling.tiles(), tiling.splits * task.geometry.phases()), tiled_threads,
                      shared_bytes};
      const Divisor channels(task.geometry.source_channels);
      if constexpr (P == Pass::weights) {
        const Gradient args(task, operands, tiling.splits > 1);
        launch(tiled_product<Loads, Math>, grid, lane, args, channels, tiling.steps);
        add_partials(args, tiling.splits, lane);
      } else {
        launch(tiled_product<Loads, Math>, grid, lane, Gather(task.geometry, operands), channels,
               0);
      }
    };
    offers.push_back({{Math::name + (" " + tiling.name()), tiling.workspace_bytes(task),
                       Math::tensor_cores, run},
                      tiling.clocks});
  }
}

/// Tiles of 64x64 and, if `Large`, of 128x128 and of the half that suits 64 channels.
template <template <class, class> class MathOf, class T, bool Large>
void tiled_offers(const Task& task, Offers& offers) {
  with_pass(task.pass, [&](auto pass) {
    constexpr Pass P = decltype(pass)::value;
    offer_tiled<MathOf, T, P, 64, 64>(task, offers);
    if constexpr (Large) {
      offer_tiled<MathOf, T, P, 128, 128>(task, offers);
      offer_tiled<MathOf, T, P, P == Pass::weights ? 64 : 128, P == Pass::weights ? 128 : 64>(
          task, offers);
    }
  });
}

} // namespace bh::custom
