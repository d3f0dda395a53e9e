// Loops and branches, and a block's place in the grid.
#include <algorithm>
#include <bit>
#include <cstddef>

#include "abi/launch_header.hpp"
#include "codegen/gpu/analysis/dataflow.hpp"
#include "codegen/gpu/emit/emitter.hpp"

namespace tilery::codegen::gpu {
namespace {

Regs flatten(Emitter& e, std::span<Value* const> values) {
  Regs flat;
  for (const Value* x : values) std::ranges::copy(e.words_of(x), std::back_inserter(flat));
  return flat;
}

void unflatten(Emitter& e, std::span<Value* const> values, std::span<const Reg> flat) {
  for (const Value* x : values) e.take_words(x, flat);
}

// The assembler keeps a product's descriptors in the warp's own registers only where it is sure that lanes stay
// together. A routine or a reduction makes it lose track, and a value that is taken from one lane reassures it.
Reg agreed(Emitter& e, const Op& op, Reg decider) {
  const auto multiplies = [](const Region& region) { return ir::has_op(region, Opcode::wgmma); };
  if (decider.known() || !std::ranges::any_of(op.regions, multiplies)) return decider;
  return e.shuffle(decider, "idx", e.code.i32(0));
}

// The assembler does not unroll a loop that has two ways out, and counting costs a short trip a third of its time.
int copies_of_breaking_loop(const Op& loop) {
  constexpr unsigned most_ops = 256;
  constexpr unsigned most_copies = 16;
  if (has_loop(loop.body())) return 1;
  return static_cast<int>(std::bit_floor(std::clamp(most_ops / count_ops(loop.body()), 1U, most_copies)));
}

void emit_loop(Emitter& e, const Op& op) {
  const Region& body = op.body();
  const bool counted = op.code == Opcode::for_;
  Regs state = flatten(e, op.initial());
  Reg count;
  if (counted) {
    count = e.scalar(op.count()).resized(e.ranges.of(op.count()).fits(ElementType::i32) ? 32 : 64);
    count = agreed(e, op, count);
    state.push_back(count.like(0));
  }
  const auto test = [&](const Regs& now) { return counted ? less(now.back(), count) : now[0]; };
  const auto trip = [&](const Regs& now) {
    if (counted) e[op.counter()] = {now.back().resized(64, true)};
    unflatten(e, op.carried(), now);
    e.run(body);
    Regs next = flatten(e, body.yields);
    if (counted) next.push_back(now.back() + 1);
    return next;
  };
  const bool synchronises = ir::any_op(body, [](const Op& inner) { return inner.is(trait::gpu | trait::effect); });
  if (ir::breaks_of(op).empty()) return unflatten(e, op.results, e.code.loop(state, test, trip, !synchronises));

  const int copies = counted ? copies_of_breaking_loop(op) : 1;
  const auto trips = [&](Regs now) {
    for (int i = 0; i < copies; ++i) now = trip(now);
    return now;
  };
  const auto run = [&] {
    if (copies > 1) {
      const Reg whole = count & -copies;
      state = e.code.loop(state, [&](const Regs& now) { return less(now.back(), whole); }, trips, false);
    }
    const bool has_rest = copies == 1 || e.ranges.of(op.count()).divisor() < copies;
    if (has_rest) state = e.code.loop(state, test, trip, false);
    return Regs(state.begin(), state.end() - (counted ? 1 : 0));
  };
  unflatten(e, op.results, e.code.breakable(run));
}

void emit_branch(Emitter& e, const Op& op) {
  const auto side = [&](const Region& region) {
    return [&] {
      e.run(region);
      return flatten(e, region.yields);
    };
  };
  unflatten(e, op.results,
            e.code.branch(agreed(e, op, e.scalar(op.condition())), side(op.regions[0]), side(op.regions[1])));
}

// LLVM would share one reading between the early code and the rest, and hold a register for it throughout.
Reg read_afresh(Emitter& e, const std::string& special) {
  if (!ir::has_op(e.context.function.body, Opcode::is_early)) return e.code.special(special);
  return e.code.ptx({.results = {e.code.i32(0)}}, "mov.u32 #, ?;", {"%" + special})[0];
}

Reg launch_seed(Emitter& e) {
  const Reg replays = e.code.argument(offsetof(LaunchHeader, replays), 64);
  return e.code.argument(offsetof(LaunchHeader, seed), 64) +
         e.code.ptx({.results = {e.code.i64(0)}, .guard = !equal(replays, 0)}, "ld.global.b64 #, [?];", {replays})[0];
}

}  // namespace

void emit_control(Emitter& e, const Op& op) {
  const auto give = [&](Reg x) { e[op.result()] = {x.resized(64)}; };
  switch (op.code) {
    case Opcode::block: return give(e.block[op.axis()]);
    case Opcode::blocks: return give(e.code.argument(offsetof(LaunchHeader, grid) + 4UL * op.axis(), 32));
    case Opcode::worker: return give(read_afresh(e, op.axis() == 0 ? "ctaid.x" : "ctaid.y"));
    case Opcode::workers: return give(read_afresh(e, op.axis() == 0 ? "nctaid.x" : "nctaid.y"));
    case Opcode::launch_seed: return give(launch_seed(e));
    case Opcode::exit_if: return e.code.exit_if(e.scalar(op.condition()));
    case Opcode::break_if: return e.code.break_if(e.scalar(op.condition()), flatten(e, op.inputs()));
    case Opcode::if_: return emit_branch(e, op);
    default: return emit_loop(e, op);
  }
}

}  // namespace tilery::codegen::gpu
