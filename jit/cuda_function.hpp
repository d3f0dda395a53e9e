#pragma once

#include "jit/code.hpp"

namespace tilery::jit {

/// What this thread is tracing a kernel for, and so what a `CudaFunction` in it is compiled for.
inline constinit thread_local const GpuTarget* target_of_trace = nullptr;

}  // namespace tilery::jit
