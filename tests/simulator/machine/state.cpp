#include "tests/simulator/machine/state.hpp"

#include <algorithm>

#include "tests/simulator/fault.hpp"
#include "tests/simulator/machine/special_registers.hpp"

namespace tilery::simulator {
namespace {

/// Fresh pages for each block's registers would cost more than running most blocks. One launch runs at a time.
std::vector<Lanes>& spare_register_file() {
  static auto* const file = new std::vector<Lanes>;
  return *file;
}

}  // namespace

int registers_per_thread(const Kernel& kernel, int threads) {
  constexpr int register_file = 65536;
  const int warps = (threads + warp_size - 1) / warp_size;
  const int share = register_file / (warps * warp_size * std::max(kernel.least_blocks, 1)) / 8 * 8;
  return std::min(share, kernel.most_registers != 0 ? kernel.most_registers : 255);
}

Block::Block(Cluster& owner, int rank_in_cluster, Extents position)
    : cluster(&owner),
      rank(rank_in_cluster),
      index(position),
      shadow(Space::shared, owner.grid->launch.kernel->shared_grain) {
  const Launch& launch = owner.grid->launch;
  const Kernel& kernel = *launch.kernel;
  shared.resize(dynamic_shared_offset(kernel) + launch.dynamic_shared_bytes);
  live_warps = (launch.threads() + warp_size - 1) / warp_size;
  warps.resize(live_warps);
  for (int i = 0; i < live_warps; ++i) {
    Warp& warp = warps[i];
    warp.block = this;
    warp.index = i;
    warp.registers = &owner.register_file[static_cast<std::size_t>(rank * live_warps + i) * kernel.registers];
    warp.local.resize(kernel.local_bytes * warp_size);
    warp.register_allowance = registers_per_thread(kernel, launch.threads());
    warp.launched = warp.live = all_lanes >> std::max(0, (i + 1) * warp_size - launch.threads());
    warp.paths = {{0, warp.live}};
    warp.agent = owner.new_agent();
    if (kernel.has_wgmma) {
      warp.wgmma.agent = owner.new_agent();
      warp.wgmma.registers.resize(kernel.registers);
    }
    initialise_registers(warp);
  }
}

Cluster::Cluster(Grid& owner, std::uint64_t number)
    : grid(&owner),
      global_shadow(Space::global, owner.launch.kernel->global_grain),
      register_file(std::move(spare_register_file())) {
  const Launch& launch = owner.launch;
  const std::size_t warps = static_cast<std::size_t>((launch.threads() + warp_size - 1) / warp_size) * launch.cluster;
  register_file.resize(std::max(register_file.size(), warps * launch.kernel->registers));
  for (int rank = 0; rank < launch.cluster; ++rank) {
    std::uint64_t rest = number * launch.cluster + rank;
    Extents index{};
    for (int axis = 0; axis < 3; rest /= launch.grid[axis++]) index[axis] = rest % launch.grid[axis];
    blocks.emplace_back(*this, rank, index);
  }
}

Cluster::~Cluster() { spare_register_file() = std::move(register_file); }

int Cluster::new_agent() {
  if (agents == Access::most_agents) fail("the cluster has more warps and mbarriers than the race detector can follow");
  return agents++;
}

void Cluster::settle_barrier() {
  bool any = false;
  for (const Block& block : blocks) {
    for (const Warp& warp : block.warps) {
      const bool arrived = warp.cluster_arrivals > barrier_phase;
      if (!arrived && warp.live != 0) return;
      any = any || arrived;
    }
  }
  if (!any) return;
  ++barrier_phase;
  barrier_completed = barrier_arriving;
  progressed = true;
}

}  // namespace tilery::simulator
