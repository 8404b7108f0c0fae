#include "backends/custom/tensor_maps.hpp"

#include <dlfcn.h>

namespace bh::custom {
namespace {

CUtensorMapDataType type_of(const TensorRef& tensor) {
  return tensor.dtype == BH_F32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : CU_TENSOR_MAP_DATA_TYPE_UINT16;
}

/// Looked up at run time, so that the plugin loads where there is no driver.
template <class Function> Function* driver_function(const char* name) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* function = driver != nullptr ? dlsym(driver, name) : nullptr;
  if (function == nullptr) {
    throw Unsupported(std::string("the driver has no ") + name);
  }
  return reinterpret_cast<Function*>(function);
}

void check(CUresult status) {
  if (status != CUDA_SUCCESS) {
    throw Error("the driver refuses a tensor map, with error " + std::to_string(status));
  }
}

/// How far the last position lies beyond the source's last pixel.
int overhang(const Axis& axis) {
  return axis.lowest + (axis.positions.value() - 1) * axis.stride - (axis.source - 1);
}

/// The boxes have `lines` along the third dimension. `strides` are in elements.
template <std::size_t Rank>
CUtensorMap strided_map(const TensorRef& tensor, const std::array<int, Rank>& extents,
                        std::array<cuuint64_t, Rank - 1> strides, int lines) {
  static const auto encode =
      driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  const auto element_bytes = static_cast<cuuint32_t>(bh_dtype_bytes(tensor.dtype));
  std::array<cuuint64_t, Rank> sizes{};
  std::ranges::copy(extents, sizes.begin());
  for (cuuint64_t& stride : strides) {
    stride *= element_bytes;
  }
  const std::array<cuuint32_t, 4> box{line_bytes / element_bytes, 1, static_cast<cuuint32_t>(lines),
                                      1};
  const std::array<cuuint32_t, 4> steps{1, 1, 1, 1};
  CUtensorMap map{};
  check(encode(&map, type_of(tensor), Rank, const_cast<void*>(tensor.data), sizes.data(),
               strides.data(), box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
               CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
               CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

} // namespace

CUtensorMap tiled_map(const TensorRef& tensor, const std::array<int, 3>& extents, int lines) {
  const cuuint64_t width = extents[0];
  return strided_map(tensor, extents, {width, width * extents[1]}, lines);
}

CUtensorMap heads_map(const TensorRef& tensor, const std::array<int, 4>& extents, int pitch,
                      int lines) {
  const cuuint64_t head_size = extents[0];
  const cuuint64_t token = pitch;
  return strided_map(tensor, extents, {head_size, token, token * extents[2]}, lines);
}

bool fits_im2col_map(const Geometry& geometry) {
  const auto fits = [](const Axis& axis) {
    return std::max(axis.stride, axis.phases) <= 8 &&
           std::max({std::abs(axis.lowest), std::abs(overhang(axis)),
                     axis.highest - axis.lowest}) <= 127;
  };
  return fits(geometry.h) && fits(geometry.w);
}

CUtensorMap im2col_map(const TensorRef& tensor, const Geometry& geometry, int pixels) {
  static const auto encode =
      driver_function<decltype(cuTensorMapEncodeIm2col)>("cuTensorMapEncodeIm2col");
  const Axis& h = geometry.h;
  const Axis& w = geometry.w;
  const auto element_bytes = static_cast<cuuint32_t>(bh_dtype_bytes(tensor.dtype));
  std::array<cuuint64_t, 4> sizes{};
  std::ranges::copy(std::array{geometry.source_channels, w.source, h.source, geometry.samples},
                    sizes.begin());
  const cuuint64_t pixel_bytes = sizes[0] * element_bytes;
  const std::array strides{pixel_bytes, pixel_bytes * sizes[1], pixel_bytes * sizes[1] * sizes[2]};
  const std::array lower{w.lowest, h.lowest};
  const std::array upper{overhang(w), overhang(h)};
  const std::array<cuuint32_t, 4> steps{1, static_cast<cuuint32_t>(w.stride),
                                        static_cast<cuuint32_t>(h.stride), 1};
  CUtensorMap map{};
  check(encode(&map, type_of(tensor), 4, const_cast<void*>(tensor.data), sizes.data(),
               strides.data(), lower.data(), upper.data(), line_bytes / element_bytes, pixels,
               steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
               CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

} // namespace bh::custom
