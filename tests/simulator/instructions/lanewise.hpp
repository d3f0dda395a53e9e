#pragma once

#include "tests/simulator/machine/state.hpp"

namespace tilery::simulator {

/// Sets `destination` to `compute(lane)` in the given lanes. All results are found before any is written.
template <class Compute>
Step assign(Lanes& destination, Mask lanes, Compute compute) {
  Lanes results;
  if (lanes == all_lanes) {
    for (int lane = 0; lane < warp_size; ++lane) results[lane] = compute(lane);
    destination = results;
  } else {
    for_lanes(lanes, [&](int lane) { results[lane] = compute(lane); });
    for_lanes(lanes, [&](int lane) { destination[lane] = results[lane]; });
  }
  return Step::next;
}

/// The handler of `d = Operation(instruction, a, b, c)`.
template <auto Operation>
Step lanewise(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Lanes& a = warp[instruction.first[1]];
  const Lanes& b = warp[instruction.first[2]];
  const Lanes& c = warp[instruction.first[3]];
  return assign(warp[instruction.first[0]], lanes,
                [&](int lane) { return Operation(instruction, a[lane], b[lane], c[lane]); });
}

/// The value of a predicate operand, which may be written `!p`.
inline bool predicate(const Warp& warp, const Operand& operand, int lane) {
  return ((warp[operand.registers[0]][lane] & 1) != 0) != operand.negated;
}

/// An operand's value in the first of the lanes, for those that must be the same in all.
inline std::uint32_t uniform(const Warp& warp, Register number, Mask lanes) {
  return static_cast<std::uint32_t>(warp[number][std::countr_zero(lanes)]);
}

inline Step do_nothing(Warp& /*warp*/, const Instruction& /*instruction*/, Mask /*lanes*/) { return Step::next; }

}  // namespace tilery::simulator
