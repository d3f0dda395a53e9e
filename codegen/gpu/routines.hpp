// Functions that arrive as PTX. They join the kernel's own text, because a linker would make the code relocatable,
// which ignores `setmaxnreg` and serialises `wgmma`.
#pragma once

#include <span>
#include <string>

#include "ir/function.hpp"

namespace tilery::codegen::gpu {

/// What `splice_routines` calls the entry of the routine with this index.
std::string routine_symbol(std::size_t index);

/// `kernel`, with each routine's functions and variables under names of their own.
std::string splice_routines(std::string kernel, std::span<const ir::Routine> routines);

}  // namespace tilery::codegen::gpu
