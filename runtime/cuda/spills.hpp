// Only the assembler knows what a kernel spills. Left to choose, it may answer one that needs more registers than a
// thread can have with as few as 32. That code spills several times as much, and is sometimes wrong.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tilery::runtime::cuda {

/// What the assembler gave each thread.
struct ThreadResources {
  int registers = 0;
  int stack_bytes = 0;
};

/// The stack, less what the code itself asks for, as `sin` does for huge angles.
int spilled_bytes(std::string_view ptx, int stack_bytes);

/// If the assembler chose to spill heavily with registers to spare: PTX to assemble instead, which offers them all.
std::optional<std::string> with_all_registers(std::string_view ptx, ThreadResources given);

}  // namespace tilery::runtime::cuda
