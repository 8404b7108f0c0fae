// Why a card cannot be used, in words that say what to do. Versions are numbered as CUDA does.
#pragma once

#include <string>

namespace bh::cuda {

inline std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

inline std::string why_driver_is_too_old(int driver, int toolkit) {
  return "the driver supports CUDA " + version_text(driver) + ", but this build is for CUDA " +
         version_text(toolkit) + ". Update the driver";
}

/// `architecture` is 87 for sm_87. A driver refuses to compile PTX from a toolkit newer than
/// itself.
inline std::string why_kernels_do_not_load(const std::string& card, int architecture, int driver,
                                           int toolkit, const std::string& error) {
  const std::string number = std::to_string(architecture);
  const std::string rebuild = "build again with -DCMAKE_CUDA_ARCHITECTURES=" + number;
  return card + " (sm_" + number + ") cannot load this build's kernels (" + error + "): " +
         (architecture < 75  ? "they need sm_75 or later"
          : driver < toolkit ? why_driver_is_too_old(driver, toolkit) + ", or " + rebuild
                             : rebuild);
}

inline constexpr const char* why_card_is_busy =
    "the GPU is busy: it is in exclusive-process mode and another process has it, or its compute "
    "mode is prohibited. nvidia-smi shows both";

} // namespace bh::cuda
