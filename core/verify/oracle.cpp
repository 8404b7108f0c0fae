#include "verify/oracle.hpp"

#include "ops/op_def.hpp"

#include <bench_host/workspace.hpp>

namespace bh::host {

Oracle::Oracle(const OpenDevice& device, const std::filesystem::path& file)
    : device_(device.get()), backend_(device, {file}), checker_(device, file),
      state_(device_.allocate_zeroed(sizeof(bh_step_state))) {}

std::shared_ptr<void> Oracle::allocate(std::uint64_t bytes) {
  bytes = aligned(std::max<std::uint64_t>(bytes, 1));
  Buffer buffer;
  if (const auto fit = unused_.lower_bound(bytes);
      fit != unused_.end() && fit->first <= 2 * bytes) {
    bytes = fit->first;
    buffer = std::move(unused_.extract(fit).mapped());
  } else {
    try {
      buffer = device_.allocate(bytes);
    } catch (const Error&) {
      release_memory();
      buffer = device_.allocate(bytes);
    }
  }
  auto release = buffer.get_deleter();
  return {buffer.release(), [this, bytes, release = std::move(release)](void* memory) {
            unused_.emplace(bytes, Buffer(memory, release));
          }};
}

void Oracle::release_memory() {
  device_.synchronize();
  unused_.clear();
}

Array Oracle::make(const Shape& shape, bh_dtype dtype) {
  return {shape, dtype, allocate(shape.elements() * bh_dtype_bytes(dtype))};
}

Array Oracle::random(const Shape& shape, bh_dtype dtype, std::uint64_t key, double bound,
                     double centre) {
  Array made = make(shape, dtype);
  bh_conversion filling{};
  filling.from = dense_view(shape, dtype, nullptr);
  filling.to = made.view();
  filling.offset = centre;
  filling.absolute_noise = bound;
  filling.key = key;
  checker_.convert(filling);
  return made;
}

void Oracle::copy(const bh_view& from, const bh_view& to, const Scaling& scaling) const {
  checker_.convert({0, from, to, 0, scaling.gain, scaling.noise, 0, 0, scaling.key});
}

Array Oracle::convert(const Array& from, bh_dtype dtype, const Scaling& scaling) {
  if (from.dtype == dtype && scaling.gain == 1 && scaling.noise == 0) {
    return from;
  }
  Array made = make(from.shape, dtype);
  copy(from.view(), made.view(), scaling);
  return made;
}

void Oracle::add(const Array& sum, const Array& term, double gain) const {
  bh_view from = term.view();
  if (term.shape != sum.shape) {
    from = {from.data, from.dtype, {sum.shape.n, sum.shape.c, sum.shape.h, sum.shape.w}, {0, 1}};
  }
  checker_.convert({0, from, sum.view(), 1, gain, 0, 0, 0, 0});
}

const Device& Oracle::copying_device(const TensorRef& other) const {
  return other.device != nullptr ? *other.device : device_;
}

Array Oracle::fetch(const TensorRef& from) {
  Array made = make(shape_of(from.view), static_cast<bh_dtype>(from.view.dtype));
  bh_view source = from.view;
  std::shared_ptr<void> staged;
  if (from.device != &device_) {
    staged = allocate(bytes_spanned(source));
    copying_device(from).copy_now(staged.get(), source.data, bytes_spanned(source));
    source.data = staged.get();
  }
  copy(source, made.view(), {from.gain});
  return made;
}

void Oracle::store(const Array& from, const TensorRef& to) {
  if (to.device == &device_) {
    copy(from.view(), to.view);
    return;
  }
  const std::uint64_t bytes = bytes_spanned(to.view);
  const std::shared_ptr<void> staged = allocate(bytes);
  bh_view target = to.view;
  target.data = staged.get();
  device_.fill(staged.get(), 0, bytes);
  copy(from.view(), target);
  copying_device(to).copy_now(to.view.data, staged.get(), bytes);
}

Array Oracle::upload(const Shape& shape, const Values& values) {
  Array made = make(shape, BH_F64);
  device_.copy_now(made.data.get(), values.data(), values.size() * sizeof(double));
  return made;
}

Values Oracle::download(const Array& array) {
  Values values(array.shape.elements());
  device_.copy_now(values.data(), convert(array, BH_F64).data.get(),
                   values.size() * sizeof(double));
  return values;
}

bh_comparison Oracle::compare(const Array& actual, const Array& expected) const {
  return checker_.compare(actual.view(), expected.view());
}

double Oracle::sum_of_squares(const Array& array) const {
  return compare({array.shape, array.dtype}, array).expected_squares;
}

double Oracle::sum_of_squares(const TensorRef& tensor) {
  if (tensor.device != &device_) {
    return sum_of_squares(fetch(tensor));
  }
  bh_view zeros = tensor.view;
  zeros.data = nullptr;
  return checker_.compare(zeros, tensor.view).expected_squares;
}

std::vector<Array> Oracle::run(Node node, const std::vector<Array>& inputs,
                               const std::vector<Shape>& output_shapes, std::uint64_t cursor) {
  Graph graph;
  std::vector<void*> buffers;
  const auto bind = [&](const Array& array, std::int32_t role) {
    buffers.push_back(array.data.get());
    return graph.add({"", array.shape, BH_F64, BH_PLAIN, role});
  };
  std::vector<Array> outputs;
  node.inputs.clear();
  node.outputs.clear();
  for (const Array& input : inputs) {
    node.inputs.push_back(bind(input, BH_INPUT));
  }
  for (const Shape& shape : output_shapes) {
    node.outputs.push_back(bind(outputs.emplace_back(make(shape, BH_F64)), BH_OUTPUT));
  }
  if (has_trait(node, Trait::draws_mask)) {
    device_.copy_now(offset_by(state_.get(), offsetof(bh_step_state, cursor)), &cursor,
                     sizeof cursor);
  }
  graph.nodes.push_back(std::move(node));
  const CompiledPlan plan = backend_.compile(std::move(graph), BH_UNTIMED);
  const std::shared_ptr<void> workspace = allocate(plan.info().workspace_bytes);
  plan.run(whole_run(device_, buffers, workspace.get(), state_));
  return outputs;
}

} // namespace bh::host
