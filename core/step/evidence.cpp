#include "step/evidence.hpp"

#include <bench_host/random.hpp>

namespace bh::host {
namespace {

constexpr std::size_t gradient_elements = 1536; // Of all the parameters together.
constexpr std::size_t weight_elements = 64;
constexpr std::uint64_t log_bytes = 16 << 20;

} // namespace

/// Elements spread evenly, up to the very last.
void Evidence::pick(const bh_view& view, std::size_t count, std::vector<bh_element>& elements) {
  const auto size = static_cast<std::size_t>(shape_of(view).elements());
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t at = size * i / count + random_bits(0, elements.size()) % (size / count);
    std::int64_t rest = indices_.emplace_back(i + 1 == count && count > 1 ? size - 1 : at);
    std::int64_t offset = 0;
    for (const int axis : {1, 3, 2, 0}) {
      offset += rest % view.dims[axis] * view.strides[axis];
      rest /= view.dims[axis];
    }
    elements.push_back({offset_by(view.data, offset * bh_dtype_bytes(view.dtype)), view.dtype});
  }
}

bool Evidence::Column::is_same(const Row& a, const Row& b) const {
  return std::ranges::equal(std::as_bytes(in(a)), std::as_bytes(in(b)));
}

Evidence::Evidence(Executor& executor, const std::filesystem::path& checker)
    : device_(executor.device()), checker_(executor.backend().device(), checker) {
  using Of = Column::Of;
  const BatchPlan& plan = executor.full_plan();
  const Network& network = plan.network;
  std::vector<bh_element> elements;
  const auto add = [&](Of of, std::int32_t tensor, std::size_t most) {
    if (tensor >= 0) {
      const auto count = std::min<std::size_t>(most, network.tensor(tensor).shape.elements());
      columns_.push_back({of, tensor, elements.size(), count});
      pick(executor.place(plan, tensor).view, count, elements);
    }
  };
  add(Of::input, network.input, 16);
  columns_.push_back({Of::skips, -1, elements.size(), 1});
  pick(dense_view({}, BH_I32, &executor.device_state()->skipped), 1, elements);
  for (const std::int32_t result : network.loss >= 0 ? network.losses : network.outputs) {
    add(network.loss >= 0 ? Of::loss : Of::output, result,
        std::max<std::size_t>(256 / network.outputs.size(), 16));
  }
  add(Of::gradient, network.input_gradient, 64);

  std::vector<std::size_t> trained;
  for (std::size_t i = 0; i < network.variables.size(); ++i) {
    if (network.variables[i].gradient >= 0) {
      trained.push_back(i);
    }
  }
  const std::size_t stride = 1 + 3 * trained.size() / gradient_elements;
  for (std::size_t i = 0; i < trained.size(); i += stride) {
    add(Of::gradient, network.variables[trained[i]].gradient,
        std::min<std::size_t>(32, gradient_elements * stride / trained.size()));
  }
  if (executor.workload().task == Task::train && !trained.empty()) {
    columns_.push_back({Of::weights, -1, elements.size(), weight_elements});
    for (std::size_t i = 0; i < weight_elements; ++i) {
      const std::size_t variable = trained[i * trained.size() / weight_elements];
      pick(executor.model().place(variable, Storage::value).view, 1, elements);
    }
  }

  const Workload& workload = executor.workload();
  start_log(elements, workload.input.n * workload.accumulate_steps * workload.comm->size(),
            executor.device_state());
}

Evidence::Evidence(const OpenDevice& device, const std::filesystem::path& checker,
                   const std::map<std::int32_t, bh_view>& results, const bh_step_state* state)
    : device_(device.get()), checker_(device, checker) {
  std::vector<bh_element> elements;
  for (const auto& [tensor, view] : results) {
    const auto count = std::min<std::size_t>(128, shape_of(view).elements());
    columns_.push_back({Column::Of::output, tensor, elements.size(), count});
    pick(view, count, elements);
  }
  start_log(elements, 1, state);
}

void Evidence::start_log(const std::vector<bh_element>& elements, std::int64_t samples_per_step,
                         const bh_step_state* state) {
  elements_ = device_.allocate_copy(elements.data(), elements.size() * sizeof(bh_element));
  log_ = device_.allocate(log_bytes);
  raw_ = {sizeof raw_,
          static_cast<const bh_element*>(elements_.get()),
          elements.size(),
          static_cast<float*>(log_.get()),
          log_bytes / sizeof(float) / elements.size(),
          static_cast<std::uint64_t>(samples_per_step),
          state};
  device_.fill(log_.get(), 0, log_bytes); // Or a timed step would be the first to touch a page.
}

std::vector<Evidence::Row> Evidence::read(std::uint64_t first_step, std::uint64_t count) const {
  const std::uint64_t width = raw_.element_count;
  std::vector<Row> rows;
  while (rows.size() < count) {
    // By the time that a step records, the cursor has moved past it.
    const std::uint64_t start = (first_step + rows.size() + 1) % raw_.rows;
    Row piece(std::min(count - rows.size(), raw_.rows - start) * width);
    device_.copy_now(piece.data(), raw_.log + start * width, piece.size() * sizeof(float));
    for (std::size_t at = 0; at < piece.size(); at += width) {
      rows.emplace_back(&piece[at], &piece[at] + width);
    }
  }
  return rows;
}

} // namespace bh::host
