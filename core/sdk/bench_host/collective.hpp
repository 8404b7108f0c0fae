// The collective table, made from two C++ classes.
#pragma once

#include <bench_host/device.hpp>
#include <bench_host/plugin.hpp>

namespace bh {

/// `Team` has the static functions join(bh_team&), leave(), broadcast(span<byte>) and
/// combine(how, span<double>). `Averager` is made from (const Device&, const Options&), and has
/// describe(), average(const bh_span&, span<const bh_stream>) and finish(bh_stream).
template <class Team, class Averager>
inline constexpr bh_collective_table collective_table{
    .join = [](bh_team* team, bh_error* error) { return guard(error, [&] { Team::join(*team); }); },
    .leave = [] { Team::leave(); },
    .broadcast =
        [](void* bytes, std::uint64_t count, bh_error* error) {
          return guard(error, [&] { Team::broadcast({static_cast<std::byte*>(bytes), count}); });
        },
    .combine =
        [](std::int32_t how, double* values, std::uint64_t count, bh_error* error) {
          return guard(error, [&] { Team::combine(how, {values, count}); });
        },
    .create =
        [](const bh_device* device, const bh_options* options, void** self, bh_error* error) {
          return guard(error, [&] { *self = new Averager(Device(device), Options(options)); });
        },
    .destroy = [](void* self) { delete static_cast<Averager*>(self); },
    .describe =
        [](void* self, const bh_property_sink* sink) {
          bh_error ignored;
          guard(&ignored, [&] { send_properties(static_cast<Averager*>(self)->describe(), sink); });
        },
    .average =
        [](void* self, const bh_span* bucket, const bh_stream* after, std::uint64_t after_count,
           bh_error* error) {
          return guard(
              error, [&] { static_cast<Averager*>(self)->average(*bucket, {after, after_count}); });
        },
    .finish =
        [](void* self, bh_stream stream, bh_error* error) {
          return guard(error, [&] { static_cast<Averager*>(self)->finish(stream); });
        }};

} // namespace bh
