// The CUDA toolkit's programs, which serve only for inspection. They are sought on PATH, and then in its roots.
#pragma once

#include <string>
#include <vector>

#include <tilery/inspect.hpp>

namespace tilery::jit {

/// Where the toolkit may be: CUDA_HOME, CUDA_PATH and /usr/local/cuda.
std::vector<std::string> toolkit_roots();

/// Throws if `ptxas` or `nvdisasm` is missing.
std::string disassemble(const std::string& ptx, const std::string& target);

/// Sets the registers and the spills, if `ptxas` is installed.
void measure_with_ptxas(const std::string& ptx, const std::string& target, Resources& resources);

}  // namespace tilery::jit
