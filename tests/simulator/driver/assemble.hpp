#pragma once

#include <string>

namespace tilery::simulator {

/// What `ptxas -v` says of the PTX, for the target that it names. Throws `Fault`, with that, if it is refused.
std::string assemble(const std::string& ptxas, const std::string& ptx);

}  // namespace tilery::simulator
