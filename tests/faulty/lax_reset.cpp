// Clears the gradients, except in some calls.
#include "shipped.hpp"

#include <bench_host/device.hpp>

namespace {

constexpr bh_grad_reset_table table{
    .write_mode = BH_ADD,
    .create =
        [](const bh_device*, const bh_options* options, const bh_trainables*, void** self,
           bh_error* error) {
          return bh::guard(error, [&] { *self = new bh::Schedule(bh::Options(options)); });
        },
    .destroy = [](void* self) { delete static_cast<bh::Schedule*>(self); },
    .reset =
        [](void* self, const bh_device* device, const bh_trainables* trainables, bh_stream stream,
           bh_error* error) {
          return bh::guard(error, [&] {
            const bool forgets = static_cast<bh::Schedule*>(self)->strikes();
            for (std::uint64_t i = 0; !forgets && i < trainables->gradient_arena_count; ++i) {
              bh::Device(device).clear(trainables->gradient_arenas[i], stream);
            }
          });
        }};

constexpr auto declared_options = bh::with_schedule();

} // namespace

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<table>({.name = "lax_reset", .options = declared_options});
}
