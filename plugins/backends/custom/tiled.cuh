// Implicit GEMM through a ring of stages that all threads fill with cp.async. `Math` multiplies:
// it has name, tensor_cores, built, resident, clocks, step(a, b) and stage(tile).
#pragma once

#include "backends/custom/tiled_loads.cuh"

namespace bh::custom {

inline constexpr int tiled_stages = 4;

template <class Loads, class Math>
__global__ void __launch_bounds__(tiled_threads, Math::blocks_per_sm)
    tiled_product(const __grid_constant__ typename Loads::Arguments args, const Divisor channels,
                  int steps_per_split) {
  if constexpr (Math::compiled) {
    using A = typename Loads::A;
    using B = typename Loads::B;
    const auto a_of = [](int step) {
      return reinterpret_cast<typename A::Element*>(dynamic_shared()) +
             step % tiled_stages * (A::elements + B::elements);
    };
    cuda::wait_for_prior_grids();
    Loads loads(args, channels, steps_per_split);
    const int steps = loads.steps();
    Math math;
#pragma unroll 1
    for (int next = 0; next < steps + tiled_stages - 1; ++next) {
      const int step = next - (tiled_stages - 1);
      cp_async_wait<tiled_stages - 2>();
      __syncthreads();
      if (next < steps) {
        loads.load(next, a_of(next), a_of(next) + A::elements);
      }
      cp_async_commit();
      if (step >= 0) {
        math.step(a_of(step), a_of(step) + A::elements);
        loads.sum_bias(a_of(step));
      }
    }
    __syncthreads();
    const StagingTile<B::extent> stage(dynamic_shared());
    math.stage(stage);
    loads.finish(stage);
  }
}

template <template <class, class> class MathOf, class T, Pass P, int Rows, int Columns>
void add_tiled(const Task& task, Engines& engines) {
  using Loads = std::conditional_t<P == Pass::weights, GradientLoads<T, Rows, Columns>,
                                   GatherLoads<T, Rows, Columns, P>>;
  using Math = MathOf<typename Loads::A, typename Loads::B>;
  constexpr int depth = Loads::A::depth;
  constexpr int ring_bytes = tiled_stages * (Loads::A::elements + Loads::B::elements) * sizeof(T);
  constexpr int shared_bytes = std::max(ring_bytes, Loads::epilogue_bytes);
  if (shared_bytes > task.max_shared_bytes) {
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
  for (const Tiling& tiling : split_k_choices(task, whole, Math::cycles)) {
    const auto run = [=](const Stream& stream, const Operands& operands) {
      const LaunchConfig grid{dim3(tiling.tiles(), tiling.splits * task.geometry.phases()),
                              tiled_threads, shared_bytes};
      const Divisor channels(task.geometry.source_channels);
      if constexpr (P == Pass::weights) {
        const WgradArgs args(task, operands, tiling.splits > 1);
        launch(tiled_product<Loads, Math>, grid, stream, args, channels, tiling.steps);
        add_partials(args, tiling.splits, stream);
      } else {
        launch(tiled_product<Loads, Math>, grid, stream, GatherArgs(task.geometry, operands),
               channels, 0);
      }
    };
    engines.push_back({{Math::name + (" " + tiling.name()), tiling.workspace_bytes(task),
                        Math::tensor_cores, run},
                       tiling.cycles});
  }
}

/// Tiles of 64x64 and, if `Large`, of 128x128 and of the half that suits 64 channels.
template <template <class, class> class MathOf, class T, bool Large>
void tiled_engines(const Task& task, Engines& engines) {
  with_pass(task.pass, [&](auto pass) {
    constexpr Pass P = decltype(pass)::value;
    add_tiled<MathOf, T, P, 64, 64>(task, engines);
    if constexpr (Large) {
      add_tiled<MathOf, T, P, 128, 128>(task, engines);
      add_tiled<MathOf, T, P, P == Pass::weights ? 64 : 128, P == Pass::weights ? 128 : 64>(
          task, engines);
    }
  });
}

} // namespace bh::custom
