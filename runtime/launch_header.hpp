// The parts of a launch's header that both back ends fill in alike: failed checks and seeds.
#pragma once

#include <cstdint>
#include <span>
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

/// Fills in all of the header at the start of `words` but its grid.
inline LaunchHeader& complete_header(std::span<std::uint64_t> words, std::uint32_t first_check, CheckFailure* failure,
                                     std::uint64_t seed) {
  auto& header = *reinterpret_cast<LaunchHeader*>(words.data());
  header.first_check = first_check;
  header.failure = failure;
  header.seed = seed;
  header.replays = nullptr;
  return header;
}

}  // namespace tilery::runtime
