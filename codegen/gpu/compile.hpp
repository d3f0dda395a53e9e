#pragma once

#include "codegen/artifact.hpp"
#include "codegen/gpu/target.hpp"
#include "ir/function.hpp"

namespace tilery::codegen::gpu {

/// Turns tile IR into PTX. Throws `Error` if the kernel exceeds the target. Safe to call from several threads.
Artifact compile(ir::Function function, const Target& target, const Observer& observer = {});

}  // namespace tilery::codegen::gpu
