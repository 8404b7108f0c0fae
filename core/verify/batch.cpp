#include "verify/batch.hpp"

#include "step/augmentation.hpp"

#include <bench_host/input_pipeline.hpp>

#include <utility>

namespace bh::host {
namespace {

/// The images are read first, since pages that are touched through a mapping stay in this process.
void draw_images(Oracle& oracle, bh_batch_request request, const Split& split,
                 const bh_augmentation& view, Batch& batch) {
  const Shape shape{batch.size, request.dims[1], request.dims[2], request.dims[3]};
  const std::int64_t bytes = shape.c * shape.h * shape.w;
  std::vector<Sample> samples(shape.n);
  BulkVector<std::uint8_t> stored(shape.elements());
  Values labels(shape.n);
  for (std::int64_t n = 0; n < shape.n; ++n) {
    samples[n] = draw_sample(request, batch.position + n, view);
    const std::int64_t image = std::exchange(samples[n].image, n);
    split.images.read(image * bytes, bytes, &stored[n * bytes]);
    labels[n] = split.labels[image];
  }
  request.images = stored.data();
  BulkVector<float> pixels(shape.elements());
#pragma omp parallel for if (shape.elements() > 16384)
  for (std::int64_t plane = 0; plane < shape.n * shape.c; ++plane) {
    const std::int64_t c = plane % shape.c;
    const Sample& sample = samples[plane / shape.c];
    float* next = &pixels[plane * shape.h * shape.w];
    for (std::int64_t y = 0; y < shape.h; ++y) {
      for (std::int64_t x = 0; x < shape.w; ++x) {
        *next++ = static_cast<float>(sample_value<double>(request, sample, c, y, x, view));
      }
    }
  }
  const bh_view channels_first{pixels.data(),
                               BH_F32,
                               {shape.n, shape.c, shape.h, shape.w},
                               {shape.c * shape.h * shape.w, shape.h * shape.w, shape.w, 1}};
  batch.images.push_back(oracle.fetch({channels_first}));
  batch.labels = oracle.upload({shape.n}, labels);
}

Array draw_column(Oracle& oracle, const bh_batch_request& request, const DataColumn& column,
                  const Batch& batch) {
  const std::int64_t bytes = column.sample_bytes();
  BulkVector<std::uint8_t> drawn(batch.size * bytes);
  for (std::int64_t n = 0; n < batch.size; ++n) {
    const std::int64_t index = draw_sample(request, batch.position + n).image;
    column.bytes.read(index * bytes, bytes, &drawn[n * bytes]);
  }
  bh_view view = column.view(batch.size);
  view.data = drawn.data();
  return oracle.fetch({view});
}

} // namespace

Arrays Batch::tensors_of(const Network& network) const {
  Arrays tensors;
  for (std::size_t i = 0; i < network.inputs.size(); ++i) {
    if (network.inputs[i].type == Input::Type::image) {
      tensors[network.inputs[i].tensor] = images.at(i);
    }
  }
  if (network.has_image_labels()) {
    tensors[network.labels] = labels;
  }
  const Tensors fed = fed_tensors(network);
  for (std::size_t i = 0; i < fed.size(); ++i) {
    tensors[fed[i]] = columns.at(i);
  }
  return tensors;
}

Batch draw_batch(Oracle& oracle, const Workload& workload, const Dataset& data, Mode mode,
                 std::int64_t size, std::uint64_t position) {
  const bh_batch_request request = workload.batch_request(size, mode, data);
  const Split& split = mode == Mode::step ? data.train : data.test;
  Batch batch{size, position};
  if (request.images != nullptr) {
    for (const bh_augmentation& view : augmentations_of(workload, mode)) {
      draw_images(oracle, request, split, view, batch);
    }
  }
  for (const DataColumn& column : split.columns) {
    batch.columns.push_back(draw_column(oracle, request, column, batch));
  }
  return batch;
}

} // namespace bh::host
