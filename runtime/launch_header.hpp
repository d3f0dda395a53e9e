// The parts of a launch's header that both back ends fill in alike: failed checks and seeds.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/abi.hpp"

namespace tilery::runtime {

/// No check has failed. The block is written after the check's number, so it starts as one that cannot be.
inline constexpr CheckFailure no_failure{.check = 0, .block = {-1, -1, -1}};

/// Returns the `first_check` of a kernel with these messages. They are kept for good, since a failure may be noticed
/// after its kernel is gone.
std::uint32_t register_checks(const std::vector<std::string>& messages);

/// Throws the failure that `record` holds, if any, and clears it. `record` may be null.
void throw_if_failed(CheckFailure* record);

/// A different, well-mixed value at each call, in the same order at each run.
std::uint64_t next_seed();

inline LaunchHeader& header_of(std::uint64_t* words) { return *reinterpret_cast<LaunchHeader*>(words); }

}  // namespace tilery::runtime
