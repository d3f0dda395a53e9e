// The barriers of a block and of a cluster, and fences.
#include "tests/simulator/fault.hpp"
#include "tests/simulator/instructions/lanewise.hpp"
#include "tests/simulator/instructions/table.hpp"

namespace tilery::simulator {
namespace {

using In = const Instruction&;

enum Mode : std::uint8_t { only_arrive, wait, count_votes, all_vote, any_votes };

void arrive(Warp& warp, In in, Mask lanes) {
  const bool votes = in.mode >= count_votes;
  const std::size_t first = votes ? 1 : 0;
  const std::uint32_t number = uniform(warp, in.first[first], lanes);
  const int whole_block = static_cast<int>(warp.block->warps.size()) * warp_size;
  const bool counted = in.operands.size() > 1 + 2 * first;
  const int expected = counted ? static_cast<int>(uniform(warp, in.first[first + 1], lanes)) : whole_block;
  if (number >= warp.block->barriers.size()) fail("there is no barrier {}", number);
  if (expected <= 0 || expected % warp_size != 0 || expected > whole_block)
    fail("a barrier cannot wait for {} threads", expected);

  Barrier& barrier = warp.block->barriers[number];
  if (barrier.arrived != 0 && barrier.expected != expected) {
    fail("divergent barrier: some threads expect {} at barrier {}, and others {}", barrier.expected, number, expected);
  }
  barrier.expected = expected;
  barrier.arrived += warp_size;
  if (votes)
    for_lanes(lanes,
              [&](int lane) { barrier.votes += predicate(warp, in.operands.back(), lane) != (in.mode == all_vote); });
  warp.release(barrier.clock);
  warp.cluster().progressed = true;
  if (in.mode != only_arrive) {
    warp.at_barrier = Warp::AtBarrier::waiting;
    barrier.waiting.push_back(&warp);
  }
  if (barrier.arrived < expected) return;
  for (Warp* waiting : barrier.waiting) {
    waiting->clock.join(barrier.clock);
    waiting->at_barrier = Warp::AtBarrier::released;
    waiting->barrier_votes = barrier.votes;
  }
  barrier = {};
}

Step block_barrier(Warp& warp, In in, Mask lanes) {
  if (warp.at_barrier == Warp::AtBarrier::no) arrive(warp, in, lanes);
  if (warp.at_barrier == Warp::AtBarrier::waiting) return Step::wait;
  warp.at_barrier = Warp::AtBarrier::no;
  if (in.mode < count_votes) return Step::next;
  // `all_vote` has counted the votes against.
  const int result = in.mode == count_votes ? warp.barrier_votes : (warp.barrier_votes == 0) == (in.mode == all_vote);
  return assign(warp[in.first[0]], lanes, [&](int) { return result; });
}

constexpr std::uint32_t relaxed = 1;

Step cluster_arrive(Warp& warp, In in, Mask /*lanes*/) {
  if (warp.cluster_arrivals++ != warp.cluster_waits)
    fail("a second barrier.cluster.arrive before the first one's wait");
  Cluster& cluster = warp.cluster();
  if (in.has(relaxed)) {
    cluster.barrier_arriving.join(warp.fenced_clock);
  } else {
    warp.release(cluster.barrier_arriving);
  }
  cluster.settle_barrier();
  return Step::next;
}

Step cluster_wait(Warp& warp, In /*in*/, Mask /*lanes*/) {
  if (warp.cluster_arrivals == warp.cluster_waits) fail("barrier.cluster.wait without an arrive");
  if (warp.cluster().barrier_phase < warp.cluster_arrivals) return Step::wait;
  ++warp.cluster_waits;
  warp.clock.join(warp.cluster().barrier_completed);
  return Step::next;
}

Handler decode_barrier(Decoder& d) {
  Instruction& in = d.instruction;
  d.take("aligned");
  in.aligned = true;
  if (d.take("cluster")) {
    d.take_flag("relaxed", relaxed);
    d.take_any({"release", "acquire"});
    return d.require_any({"arrive", "wait"}) == 0 ? cluster_arrive : cluster_wait;
  }
  d.take("cta");
  in.mode = d.require_any({"arrive", "sync", "red"});
  d.require_operands(1);
  if (in.mode == count_votes) {
    in.mode += d.require_any({"popc", "and", "or"});
    d.take_type();
    d.require_operands(3);
  }
  return block_barrier;
}

Step memory_fence(Warp& warp, In /*in*/, Mask /*lanes*/) {
  warp.release(warp.fenced_clock);
  return Step::next;
}

Step proxy_fence(Warp& warp, In /*in*/, Mask /*lanes*/) {
  warp.clock.fence_proxy(warp.agent, ++warp.epoch);
  return Step::next;
}

Handler decode_fence(Decoder& d) {
  if (d.take("proxy")) {
    d.require("async");
    d.take_space();
    return proxy_fence;
  }
  d.take_any({"sc", "mbarrier_init", "gl"});
  d.take_order_and_scope();
  return memory_fence;
}

}  // namespace

std::span<const Opcode> barrier_opcodes() {
  static constexpr auto opcodes = std::to_array<Opcode>({
      {"bar", decode_barrier},
      {"barrier", decode_barrier},
      {"fence", decode_fence},
      {"membar", decode_fence},
  });
  return opcodes;
}

}  // namespace tilery::simulator
