#include "tests/simulator/machine/memory.hpp"

#include <cstring>

#include "tests/simulator/fault.hpp"

namespace tilery::simulator {
namespace {

void check_alignment(Word address, int alignment) {
  if ((address & (alignment - 1)) != 0)
    fail("misaligned access: address {:#x} is not a multiple of {}", address, alignment);
}

void check_bounds(std::string_view space, Word offset, std::size_t bytes, std::size_t size) {
  if (offset > size || bytes > size - offset) {
    fail("access outside {} memory: {} bytes at offset {} of {}", space, bytes, static_cast<std::int64_t>(offset),
         size);
  }
}

}  // namespace

Place locate_global(Cluster& cluster, Word address, int bytes, int alignment) {
  Grid& grid = *cluster.grid;
  check_alignment(address, alignment);
  if (grid.last_allocation == nullptr || !grid.last_allocation->holds(address, bytes)) {
    const Allocation* nearest = grid.heap.below(address);
    if (nearest == nullptr) fail("access outside any allocation: {} bytes at {:#x}", bytes, address);
    if (!nearest->holds(address, bytes)) {
      fail("access outside any allocation: {} bytes at {:#x}, which is offset {} from an allocation of {} bytes", bytes,
           address, address - nearest->address, nearest->bytes);
    }
    if (nearest->kind == MemoryKind::device && nearest->device >= 0 && nearest->device != grid.launch.device) {
      fail("access from device {} to the memory of device {}", grid.launch.device, nearest->device);
    }
    grid.last_allocation = nearest;
  }
  if (cluster.is_early && grid.last_allocation->device >= 0) fail("global access before griddepcontrol.wait");
  return {grid.last_allocation->data + (address - grid.last_allocation->address), &cluster.global_shadow, address};
}

Place locate_shared(Block& block, Word address, int bytes, int alignment) {
  const Word peer = static_cast<std::uint32_t>(address) >> peer_shift;
  if (peer > block.cluster->blocks.size()) fail("access outside shared memory: address {:#x}", address & all_lanes);
  Block& owner = peer == 0 ? block : block.cluster->blocks[peer - 1];
  if (owner.live_warps == 0)
    fail("access to the shared memory of the cluster's block {}, which has exited", owner.rank);
  address &= (Word{1} << peer_shift) - 1;
  check_alignment(address, alignment);
  check_bounds("shared", address - shared_base, bytes, owner.shared.size());
  return {&owner.shared[address - shared_base], &owner.shadow, address, &owner};
}

Place locate(Warp& warp, int lane, Space space, Word address, int bytes, int alignment) {
  if (space == Space::generic) {
    space = Space::global;
    for (const Space windowed : {Space::shared, Space::local, Space::parameter}) {
      if (address >> 32 == window_of(windowed) >> 32) space = windowed;
    }
  }
  if (space == Space::global) return locate_global(warp.cluster(), address, bytes, alignment);
  if (space == Space::shared) return locate_shared(*warp.block, address, bytes, alignment);

  address = static_cast<std::uint32_t>(address);
  check_alignment(address, alignment);
  if (space == Space::parameter && (address & call_parameter) == 0) {
    const std::vector<std::byte>& parameters = warp.cluster().grid->launch.parameters;
    check_bounds("parameter", address, bytes, parameters.size());
    return {const_cast<std::byte*>(&parameters[address])};
  }
  if (space == Space::parameter) address -= call_parameter;
  const std::size_t frame = warp.kernel().local_bytes;
  check_bounds("local", address, bytes, frame);
  return {&warp.local[lane * frame + address]};
}

Place locate_for(Use use, Warp& warp, int lane, Space space, Word address, int bytes) {
  // No atomic is narrower than 16 bits, so one on an allocation's last byte must take in its neighbour.
  const bool may_overhang = bytes == 2 && (use == Use::atomic_read || use == Use::atomic_write);
  return locate(warp, lane, space, address, may_overhang ? 1 : bytes, bytes);
}

void read(Warp& warp, int lane, Space space, Word address, void* into, int bytes, Use use) {
  const Place place = locate_for(use, warp, lane, space, address, bytes);
  if (place.shadow != nullptr) place.shadow->record(place.address, bytes, warp.access(use, lane), warp.observer(lane));
  std::memcpy(into, place.data, bytes);
}

void write(Warp& warp, int lane, Space space, Word address, const void* from, int bytes, Use use) {
  const Place place = locate_for(use, warp, lane, space, address, bytes);
  if (place.shadow != nullptr) {
    const bool same_value = std::memcmp(place.data, from, bytes) == 0;
    place.shadow->record(place.address, bytes, warp.access(use, lane), warp.observer(lane), same_value);
    if (!same_value && place.block == nullptr) warp.cluster().grid->polls = 0;
  }
  std::memcpy(place.data, from, bytes);
}

}  // namespace tilery::simulator
