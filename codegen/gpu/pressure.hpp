#pragma once

#include "codegen/gpu/context.hpp"

namespace tilery::codegen::gpu {

/// The 32-bit registers that each thread needs for a tile with a layout.
std::int64_t registers_of(const Type& type);

/// The most that the tiles of a region's own operations take at one time. Temporaries and scalars come on top.
std::int64_t peak_registers(const Region& region);

}  // namespace tilery::codegen::gpu
