// Finds races by the happens-before relation, so a race is reported whichever order the warps happened to run in.
//
// Whatever touches memory is an agent: a warp, a warp's `wgmma`s, a thread's bulk stores, or the copies that complete
// on one mbarrier. An agent's life is cut into epochs. Each warp has a clock, which says for each agent how many of its
// epochs are known to be over; barriers and waits pass clocks on. Two lanes of one warp are ordered only by a barrier.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "tests/simulator/ptx/program.hpp"

namespace tilery::simulator {

class Clock {
 public:
  /// The agent's epochs below this are over.
  [[nodiscard]] std::uint32_t known(int agent) const { return at(agent).known; }
  /// Its epochs below this are also ordered before the asynchronous proxy.
  [[nodiscard]] std::uint32_t fenced(int agent) const { return at(agent).fenced; }

  void learn(int agent, std::uint32_t epoch);
  void join(const Clock& other);
  /// `fence.proxy.async`, by an agent that has just begun `epoch`.
  void fence_proxy(int agent, std::uint32_t epoch);
  void clear() { entries_.clear(); }

 private:
  struct Entry {
    std::uint32_t known = 0;
    std::uint32_t fenced = 0;
  };

  [[nodiscard]] Entry at(std::size_t agent) const { return agent < entries_.size() ? entries_[agent] : Entry{}; }
  Entry& entry(std::size_t agent);

  std::vector<Entry> entries_;
};

enum class Use : std::uint8_t {
  none,
  read,
  /// `ld.global.nc`: nothing may write the place while the kernel runs.
  constant_read,
  atomic_read,
  atomic_write,
  write,
  /// The destination of a copy that has not landed.
  in_flight,
};

struct Access {
  static constexpr int most_agents = 1 << 11;
  static constexpr int most_instructions = 1 << 19;

  Use use : 3;
  /// By TMA or `wgmma`.
  Word async_proxy : 1;
  Word agent : 11;
  Word lane : 5;
  Word pc : 19;
  Word epoch : 25;
};

/// The thread on whose behalf an access is made, and what it knows.
struct Observer {
  const Kernel& kernel;
  const Clock& clock;
  int agent;
  int lane;

  [[nodiscard]] bool follows(Access earlier) const {
    return (earlier.agent == static_cast<Word>(agent) && earlier.lane == static_cast<Word>(lane)) ||
           clock.known(earlier.agent) > earlier.epoch;
  }
};

/// The recent accesses to one block's shared memory, or one cluster's to global memory.
class Shadow {
 public:
  Shadow(Space space, int grain);

  /// Throws `Fault` if the access races with an earlier one, or reads shared memory that was never written.
  /// `same_value` says that a write changes nothing: threads that hold copies of an element may all store it.
  void record(Word address, int bytes, Access access, const Observer& observer, bool same_value = false);

  /// Turns an `in_flight` record into the finished write.
  void land(Word address, int bytes, Access access);

 private:
  /// Two other accesses are enough to find any race between a write and the reads since the last block-wide barrier.
  struct Cell {
    Access write{};
    std::array<Access, 2> others{};
  };

  static constexpr int page_cells = 128;
  using Page = std::array<Cell, page_cells>;

  Cell& cell(Word index);
  void check(Access earlier, Access access, const Observer& observer, Word address, bool same_value) const;

  Space space_;
  int grain_bits_;
  std::vector<std::unique_ptr<Page>> shared_pages_;
  std::unordered_map<Word, Page> global_pages_;
  Word last_number_ = ~Word{0};
  Page* last_page_ = nullptr;
};

}  // namespace tilery::simulator
