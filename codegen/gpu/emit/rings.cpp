// The producer and the consumers, and the mbarriers through which they hand slots back and forth.
#include <utility>

#include "codegen/gpu/analysis/dataflow.hpp"
#include "codegen/gpu/analysis/storage.hpp"
#include "codegen/gpu/emit/addresses.hpp"
#include "codegen/gpu/target/roles.hpp"

namespace tilery::codegen::gpu {
namespace {

// From a slot's "full" mbarrier to its "empty" one.
constexpr std::int64_t to_empty = mbarrier_pair_bytes / 2;

std::int64_t slots_of(const Value* ring) { return ring->producer()->slots(); }

void declare_ring(Emitter& e, const Op& op) {
  const Reg address = e.code.shared_base() + op.offset();
  const SlotRegs ring{address, address + Panels(op.result()->type).bytes * op.slots(), e.scalar(op.paired())};
  e.set(op.result(), ring);
  const Reg warps = e.code.i32(e.context.schedule().warps);
  const Reg barrier = ring.barrier + e.thread * mbarrier_pair_bytes;
  const Ptx own_slot{.guard = less(e.thread, op.slots())};
  // One producer says how many bytes TMA will bring, and each says when its own copies have landed.
  const std::int64_t fillers = 1 + (op.copied() ? e.team.of_producers().threads() : 0);
  e.code.ptx(own_slot, "mbarrier.init.shared::cta.b64 [?], ?;", {barrier, fillers});
  e.code.ptx(own_slot, "mbarrier.init.shared::cta.b64 [?], ?;",
             {barrier + to_empty, select(ring.paired, warps * 2, warps)});
}

// The next slot, and the parity of this round of the ring.
std::pair<SlotRegs, Reg> next_slot(Emitter& e, const Value* ring) {
  const Regs& position = e.position_in(ring);
  const Reg index = e.code.read(position[0]);
  const Reg parity = e.code.read(position[1]);
  const Reg wraps = equal(index, slots_of(ring) - 1);
  e.code.write(position[0], select(wraps, index.like(0), index + 1));
  e.code.write(position[1], parity ^ wraps.resized(32));
  SlotRegs slot = e.slot(ring);
  slot.address = slot.address + index * Panels(ring->type).bytes;
  slot.barrier = slot.barrier + index * mbarrier_pair_bytes;
  return {slot, parity};
}

// A fresh mbarrier counts as having just ended an odd phase, so the first round does not wait. A producer that does not
// fill the slot must not wait either: nothing would keep it from falling two rounds behind.
SlotRegs next_empty_slot(Emitter& e, const Value* ring) {
  const auto [slot, parity] = next_slot(e, ring);
  const auto wait = [&] { wait_for_phase(e.code, slot.barrier + to_empty, parity ^ parity.like(1)); };
  ring->producer()->copied() ? wait() : by_one_producer(e, wait);
  return slot;
}

void acquire(Emitter& e, const Op& op) {
  const SlotRegs slot = next_empty_slot(e, op.ring());
  e.set(op.result(), slot);
  by_one_producer(
      e, [&] { e.code.ptx({}, "mbarrier.arrive.expect_tx.shared::cta.b64 _, [?], ?;", {slot.barrier, op.bytes()}); });
}

void consume(Emitter& e, const Op& op) {
  const auto [slot, parity] = next_slot(e, op.ring());
  e.set(op.result(), slot);
  wait_for_phase(e.code, slot.barrier, parity);
  if (op.copied()) e.code.ptx({}, "fence.proxy.async.shared::cta;");
}

// A block must stay until the other has stopped arriving at its mbarriers, and a thread until its copies have landed.
void drain(Emitter& e, const Op& op) {
  e.code.when(e.slot(op.ring()).paired, [&] {
    for (std::int64_t i = 0; i < slots_of(op.ring()); ++i) next_empty_slot(e, op.ring());
  });
  if (op.ring()->producer()->copied()) e.code.ptx({}, "cp.async.wait_all;");
}

// One lane of each warp arrives at each block that filled the slot.
void release(Emitter& e, const SlotRegs& slot) {
  const Reg exists = !equal(slot.barrier, 0);
  const Reg empty = slot.barrier + to_empty;
  e.code.ptx({.guard = exists & !slot.paired & equal(e.lane, 0)}, "mbarrier.arrive.shared::cta.b64 _, [?];", {empty});
  if (!has_paired_rings(e.context.function)) return;
  e.code.ptx({.guard = exists & slot.paired & less(e.lane, 2)}, "mbarrier.arrive.shared::cluster.b64 _, [?];",
             {in_block(empty, e.lane & 1)});
}

// The producers number themselves from zero.
void produce(Emitter& e, const Region& region) {
  const Schedule consumers = std::exchange(e.team, e.team.of_producers());
  const Reg thread = std::exchange(e.thread, (e.thread + -consumers.threads()) % e.team.threads());
  const Reg warp = std::exchange(e.warp, e.warp + -consumers.warps);
  e.is_producing = true;
  const auto run = [&] { e.run(region); };
  if (needs_many_threads(region)) {
    e.code.when(less(e.warp, e.team.warps), run);
  } else {
    by_one_producer(e, [&] {
      e.is_alone = true;
      run();
    });
  }
  e.is_producing = e.is_alone = false;
  e.team = consumers;
  e.thread = thread;
  e.warp = warp;
}

void split_roles(Emitter& e, const Op& op) {
  ThreadCode& code = e.code;
  const int kept = e.team.producer_registers;
  for (int map = 0; map < std::ssize(e.plan.tensor_maps); ++map)
    code.ptx({.guard = equal(e.thread, warp_size)}, "prefetch.tensormap [?];", {code.tensor_map(map)});
  code.ptx({}, "fence.mbarrier_init.release.cluster;\n\tbar.sync 0;");
  if (has_paired_rings(e.context.function))
    code.ptx({}, "barrier.cluster.arrive.relaxed.aligned;\n\tbarrier.cluster.wait.aligned;");
  follow_previous_kernel(e);
  const auto producers = [&] {
    if (kept != 0) code.ptx({}, "setmaxnreg.dec.sync.aligned.u32 ?;", {kept});
    produce(e, op.regions[0]);
    return Regs{};
  };
  const auto consumers = [&] {
    if (kept != 0) code.ptx({}, "setmaxnreg.inc.sync.aligned.u32 ?;", {Roles(e.team).consumer_registers(kept)});
    e.run(op.regions[1]);
    return Regs{};
  };
  code.branch(less(e.warp, e.team.warps), consumers, producers);
}

}  // namespace

Reg elect_one(ThreadCode& code) { return code.ptx({.results = {code.flag(false)}}, "elect.sync _|#, -1;")[0]; }

void by_one_producer(Emitter& e, const std::function<void()>& body) {
  if (e.is_alone) return body();
  e.code.when(equal(e.warp, 0), [&] { e.code.when(elect_one(e.code), body); });
}

void emit_ring(Emitter& e, const Op& op) {
  switch (op.code) {
    case Opcode::roles: return split_roles(e, op);
    case Opcode::ring: return declare_ring(e, op);
    case Opcode::consume: return consume(e, op);
    case Opcode::release: return release(e, e.slot(op.slot()));
    case Opcode::no_slot: return e.set(op.result(), {e.code.i32(0), e.code.i32(0), e.code.flag(false)});
    case Opcode::acquire: return acquire(e, op);
    case Opcode::publish:
      e.code.ptx({}, "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [?];", {e.slot(op.slot()).barrier});
      break;
    default: return drain(e, op);
  }
}

}  // namespace tilery::codegen::gpu
