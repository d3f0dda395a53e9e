#pragma once

#include <string>

#include "tests/simulator/ptx/program.hpp"

namespace tilery::simulator {

/// Throws `Fault`, with the assembler's messages, if it refuses the module.
void assemble(const std::string& ptxas, const Module& module);

}  // namespace tilery::simulator
