// Compiles CUDA C++ to PTX, through the disk cache. NVRTC is opened at the first call.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <tilery/cuda.hpp>

namespace tilery::jit {

struct CudaJob {
  CudaSource source;
  /// The function that is wanted, as C++ spells it.
  std::string name;
  /// Tilery's own code, which follows the user's.
  std::string appendix;
  /// Whether `name` is a kernel, whose symbol is then found.
  bool is_kernel = false;
};

struct CudaModule {
  std::string ptx;
  std::string symbol;
};

/// `target` is a name such as "sm_90a". Throws with NVRTC's log.
CudaModule compile_with_nvrtc(const CudaJob& job, const std::string& target);

/// How CUDA C++ spells each element type, with `float` for tf32.
std::string_view cuda_spelling(detail::ElementType type);

}  // namespace tilery::jit
