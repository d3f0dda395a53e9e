#pragma once

#include "codegen/gpu/context.hpp"

namespace tilery::codegen::gpu {

/// Looks over the lowered kernel: remarks on its block, its vectors and its spills, and throws if it is too large.
void review(Context& context);

}  // namespace tilery::codegen::gpu
