// Moves of elements that need no shared memory, because each stays in its warp.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "codegen/gpu/context.hpp"

namespace tilery::codegen::gpu {

/// Some lanes fill a register from one register of one operand.
struct Leg {
  std::size_t operand = 0;
  int reg = 0;
  /// A bit for each lane that takes this leg.
  std::uint32_t lanes = 0;
  /// For those, the lane that they read.
  std::array<std::uint8_t, warp_size> from{};

  /// The `mask` such that each reads lane ^ mask, if there is one. Zero needs no shuffle.
  [[nodiscard]] std::optional<int> xor_mask() const;
};

/// For each register of the result.
using Route = std::vector<std::vector<Leg>>;

/// For a `convert`, `slice`, `concat` or `exchange`: a route that is the same in every warp and takes few shuffles.
std::optional<Route> find_route(const Op& op);

}  // namespace tilery::codegen::gpu
