#pragma once

#include <cstddef>
#include <string_view>

#include "tests/simulator/ptx/program.hpp"

namespace tilery::simulator {

/// The special register that stands for any `.extern .shared` array. No PTX register can have this name.
inline constexpr std::string_view dynamic_shared_address = "dynamic shared memory";

bool is_special_register(std::string_view name);

/// Gives the warp's special registers and constants their values.
void initialise_registers(const Warp& warp);

/// From `shared_base` to the start of dynamic shared memory.
std::size_t dynamic_shared_offset(const Kernel& kernel);

}  // namespace tilery::simulator
