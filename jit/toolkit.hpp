// The CUDA toolkit's programs, which serve only for inspection. They are sought on PATH, in CUDA_HOME and CUDA_PATH,
// and in /usr/local/cuda.
#pragma once

#include <string>

#include <tilery/inspect.hpp>

namespace tilery::jit {

/// Throws if `ptxas` or `nvdisasm` is missing.
std::string disassemble(const std::string& ptx, const std::string& target);

/// Sets the registers and the spills, if `ptxas` is installed.
void measure_with_ptxas(const std::string& ptx, const std::string& target, Resources& resources);

}  // namespace tilery::jit
