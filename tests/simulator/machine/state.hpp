// The state of a running grid, from a warp outwards.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "tests/simulator/machine/launch.hpp"
#include "tests/simulator/machine/races.hpp"

namespace tilery::simulator {

struct Block;
struct Cluster;

/// One register of a warp. The bits above an instruction's type are ignored when it reads them.
using Lanes = std::array<Word, warp_size>;

inline constexpr Mask all_lanes = ~Mask{0};

template <class Body>
void for_lanes(Mask lanes, Body body) {
  for (; lanes != 0; lanes &= lanes - 1) body(std::countr_zero(lanes));
}

/// Lanes of a warp that are at one instruction.
struct Path {
  int pc = 0;
  Mask lanes = 0;
  /// It could not go on when last tried.
  bool waiting = false;
};

/// One `cp.async`, which lands only when its thread waits for it.
struct AsyncCopy {
  std::uint32_t group;
  std::uint32_t address;
  int bytes;
  int pc;
  std::array<std::byte, 16> data;
};

/// One thread's bulk stores, which happen only when it waits for them.
struct BulkStores {
  int reader = 0;
  int writer = 0;
  std::uint32_t committed = 0;
  /// With their groups.
  std::deque<std::pair<std::uint32_t, std::function<void()>>> pending;
};

struct WgmmaState {
  struct RegisterState {
    /// It may be read once this many groups have finished.
    std::uint32_t ready_after = 0;
    /// `wgmma` may use it once this many fences have run.
    std::uint32_t fenced_after = 0;
    /// How many groups had finished when its value was computed.
    std::uint32_t made_after = 0;
    /// Tells that value from all others.
    std::uint32_t serial = 0;
    /// As a first operand, it is read until this many groups have finished.
    std::uint32_t read_until = 0;
  };

  int agent = 0;
  std::uint32_t fences = 0;
  std::uint32_t committed = 0;
  std::uint32_t finished = 0;
  std::uint32_t values = 0;
  std::vector<RegisterState> registers;
};

struct Warp {
  Block* block = nullptr;
  /// Within the block.
  int index = 0;
  Lanes* registers = nullptr;
  std::vector<std::byte> local;
  Mask carry = 0;
  int register_allowance = 0;

  /// In the order of their instructions.
  std::vector<Path> paths;
  Mask launched = 0;
  Mask live = 0;
  /// Of the instruction being executed.
  int pc = 0;

  int agent = 0;
  std::uint32_t epoch = 0;
  Clock clock;
  /// What its last memory fence released, which is all that a relaxed arrival passes on.
  Clock fenced_clock;

  enum class AtBarrier : std::uint8_t { no, waiting, released };
  AtBarrier at_barrier = AtBarrier::no;
  /// The votes counted at its last barrier.
  int barrier_votes = 0;
  std::uint32_t cluster_arrivals = 0;
  std::uint32_t cluster_waits = 0;

  std::array<std::vector<AsyncCopy>, warp_size> copies;
  std::array<std::uint32_t, warp_size> copy_groups{};
  std::map<int, BulkStores> bulk_stores;
  WgmmaState wgmma;

  Lanes& operator[](Register number) const { return registers[number]; }

  [[nodiscard]] Cluster& cluster() const;
  [[nodiscard]] const Kernel& kernel() const;
  [[nodiscard]] Observer observer(int lane) const { return {kernel(), clock, agent, lane}; }

  /// The current instruction's access by one lane.
  [[nodiscard]] Access access(Use use, int lane) const {
    return Access{use, 0, static_cast<Word>(agent), static_cast<Word>(lane), static_cast<Word>(pc), epoch};
  }

  /// The current instruction's access through the asynchronous proxy, which `by` makes in its epoch `when`.
  [[nodiscard]] Access async_access(Use use, int by, std::uint32_t when) const {
    return Access{use, 1, static_cast<Word>(by), 0, static_cast<Word>(pc), when};
  }

  /// Ends the epoch, and adds all that the warp has done and knows to `into`.
  void release(Clock& into) {
    into.join(clock);
    into.learn(agent, ++epoch);
  }
};

/// One of a block's 16 numbered barriers.
struct Barrier {
  int expected = 0;
  int arrived = 0;
  int votes = 0;
  Clock clock;
  std::vector<Warp*> waiting;
};

struct Mbarrier {
  Access initialised{};
  int agent = 0;
  int expected = 0;
  int pending = 0;
  int pending_bytes = 0;
  /// How many phases have ended, and how many had when it was last initialised.
  std::uint32_t phase = 0;
  std::uint32_t first_phase = 0;
  Clock arriving;
  Clock completed;
};

struct Block {
  Block(Cluster& owner, int rank_in_cluster, Extents position);

  Cluster* cluster;
  int rank;
  Extents index;
  std::vector<Warp> warps;
  int live_warps = 0;
  /// Given up by `setmaxnreg`, for each lane.
  int spare_registers = 0;

  /// From `shared_base` on.
  std::vector<std::byte> shared;
  Shadow shadow;
  std::array<Barrier, 16> barriers;
  /// By address.
  std::map<std::uint32_t, Mbarrier> mbarriers;
};

struct Grid {
  const Launch& launch;
  const Heap& heap;
  const Allocation* last_allocation = nullptr;
  /// Atomic reads since global memory last changed: a measure of spinning.
  std::int64_t polls = 0;
  /// A thread has run `griddepcontrol.launch_dependents`.
  bool admits_next = false;
};

struct Cluster {
  /// `number` counts clusters with x fastest.
  Cluster(Grid& owner, std::uint64_t number);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  int new_agent();

  /// Ends the phase of `barrier.cluster` if every warp that still runs has arrived.
  void settle_barrier();

  Grid* grid;
  std::deque<Block> blocks;
  int agents = 0;
  Shadow global_shadow;
  /// Something changed that a waiting warp may be waiting for.
  bool progressed = false;
  /// No thread has yet run `griddepcontrol.wait`, and one must.
  bool is_early = grid->launch.starts_early;

  /// Operations that complete on an mbarrier. One lands only when no warp can go on.
  struct InFlight {
    int pc;
    std::function<void()> land;
  };
  std::vector<InFlight> in_flight;

  std::uint32_t barrier_phase = 0;
  Clock barrier_arriving;
  Clock barrier_completed;

  std::vector<Lanes> register_file;
};

inline Cluster& Warp::cluster() const { return *block->cluster; }
inline const Kernel& Warp::kernel() const { return *cluster().grid->launch.kernel; }

}  // namespace tilery::simulator
