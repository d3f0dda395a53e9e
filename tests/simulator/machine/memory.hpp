// Turns addresses into the host's bytes, checking each access on the way.
#pragma once

#include <cstddef>

#include "tests/simulator/machine/state.hpp"

namespace tilery::simulator {

/// An address that `mapa` made holds one more than the block's rank from this bit up.
inline constexpr int peer_shift = 24;

/// Bytes that are known to lie within their space.
struct Place {
  std::byte* data = nullptr;
  /// Null for memory that is private or never changes.
  Shadow* shadow = nullptr;
  /// The global address, or the shared address within `block`.
  Word address = 0;
  Block* block = nullptr;
};

/// The address that an operand gives one lane.
inline Word address_of(const Warp& warp, const Operand& operand, int lane) {
  return warp[operand.registers[0]][lane] + operand.offset;
}

/// Each throws `Fault` if the bytes are not all there, or not aligned.
Place locate(Warp& warp, int lane, Space space, Word address, int bytes, int alignment);
Place locate_for(Use use, Warp& warp, int lane, Space space, Word address, int bytes);
Place locate_global(Cluster& cluster, Word address, int bytes, int alignment);
Place locate_shared(Block& block, Word address, int bytes, int alignment);

/// One lane's access of a naturally aligned `bytes`, checked for races too.
void read(Warp& warp, int lane, Space space, Word address, void* into, int bytes, Use use = Use::read);
void write(Warp& warp, int lane, Space space, Word address, const void* from, int bytes, Use use = Use::write);

}  // namespace tilery::simulator
