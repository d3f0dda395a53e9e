// Instructions that pass values among the lanes of a warp. None of them orders memory but `bar.warp.sync`.
#include <algorithm>
#include <bit>

#include "tests/simulator/fault.hpp"
#include "tests/simulator/instructions/lanewise.hpp"
#include "tests/simulator/instructions/table.hpp"

namespace tilery::simulator {
namespace {

using In = const Instruction&;

/// The last operand names the lanes that take part.
Mask members(const Warp& warp, In in, int lane) {
  return static_cast<Mask>(warp[in.operands.back().registers[0]][lane]) & warp.live;
}

template <Handler Run>
Step once_gathered(Warp& warp, In in, Mask lanes) {
  Mask needed = 0;
  for_lanes(lanes, [&](int lane) {
    const Mask named = members(warp, in, lane);
    if ((named >> lane & 1) == 0) fail("lane {} is not in its own member mask", lane);
    needed |= named;
  });
  return (needed & ~lanes) != 0 ? Step::wait : Run(warp, in, lanes);
}

enum Shuffle : std::uint8_t { up, down, butterfly, indexed };

Step shuffle(Warp& warp, In in, Mask lanes) {
  const Register in_range = in.operands[0].registers.size() > 1 ? in.operands[0].registers[1] : sink;
  return assign(warp[in.first[0]], lanes, [&](int lane) {
    const auto b = static_cast<int>(warp[in.first[2]][lane] & 31);
    const auto c = static_cast<int>(warp[in.first[3]][lane]);
    const int segment = c >> 8 & 31;
    const int bound = (lane & segment) | (c & 31 & ~segment);
    const std::array candidates = {lane - b, lane + b, lane ^ b, (lane & segment) | (b & ~segment)};
    const bool valid = in.mode == up ? candidates[up] >= bound : candidates[in.mode] <= bound;
    const int source = valid ? candidates[in.mode] : lane;
    if ((lanes >> source & 1) == 0) fail("lane {} shuffles from lane {}, which does not take part", lane, source);
    warp[in_range][lane] = valid ? 1 : 0;
    return warp[in.first[1]][source];
  });
}

enum Vote : std::uint8_t { all, any, unanimous, ballot };

Step vote(Warp& warp, In in, Mask lanes) {
  Mask votes = 0;
  for_lanes(lanes, [&](int lane) { votes |= static_cast<Mask>(predicate(warp, in.operands[1], lane)) << lane; });
  return assign(warp[in.first[0]], lanes, [&](int lane) -> Word {
    const Mask voters = members(warp, in, lane);
    const Mask ayes = votes & voters;
    if (in.mode == ballot) return ayes;
    return (in.mode == any ? ayes != 0 : ayes == voters || (in.mode == unanimous && ayes == 0)) ? 1 : 0;
  });
}

Step reduce(Warp& warp, In in, Mask lanes) {
  return assign(warp[in.first[0]], lanes, [&](int lane) {
    const auto value = [&](int of) { return static_cast<std::int64_t>(in.type.extend(warp[in.first[1]][of])); };
    std::int64_t total = value(lane);
    for_lanes(members(warp, in, lane) & ~(1U << lane), [&](int other) {
      const std::int64_t x = value(other);
      total = std::array{total + x, std::min(total, x), std::max(total, x), total & x, total | x, total ^ x}[in.mode];
    });
    return total;
  });
}

Step elect(Warp& warp, In in, Mask lanes) {
  const auto leader = [&](int lane) { return std::countr_zero(members(warp, in, lane)); };
  assign(warp[in.first[0]], lanes, leader);
  return assign(warp[in.operands[0].registers[1]], lanes, [&](int lane) { return lane == leader(lane); });
}

Step synchronise(Warp& warp, In /*in*/, Mask /*lanes*/) {
  warp.clock.learn(warp.agent, ++warp.epoch);
  return Step::next;
}

Step active_mask(Warp& warp, In in, Mask lanes) {
  return assign(warp[in.first[0]], lanes, [&](int) { return lanes; });
}

template <Handler Run, std::size_t Operands>
Handler gathering(Decoder& d) {
  d.require("sync");
  d.require_operands(Operands);
  return once_gathered<Run>;
}

Handler decode_shuffle(Decoder& d) {
  d.instruction.mode = d.require_any({"up", "down", "bfly", "idx"});
  d.require("b32");
  return gathering<shuffle, 5>(d);
}

Handler decode_vote(Decoder& d) {
  d.instruction.mode = d.require_any({"all", "any", "uni", "ballot"});
  d.take_type();
  return gathering<vote, 3>(d);
}

Handler decode_reduce(Decoder& d) {
  d.instruction.mode = d.require_any({"add", "min", "max", "and", "or", "xor"});
  d.instruction.type = d.take_type();
  return d.instruction.type.is_float() ? nullptr : gathering<reduce, 3>(d);
}

Handler decode_elect(Decoder& d) {
  d.require_registers(0, 2);
  return gathering<elect, 2>(d);
}

Handler decode_synchronise(Decoder& d) { return d.take("warp") ? gathering<synchronise, 1>(d) : nullptr; }
Handler decode_active_mask(Decoder& d) { return d.take("b32") ? active_mask : nullptr; }

}  // namespace

std::span<const Opcode> warp_opcodes() {
  static constexpr auto opcodes = std::to_array<Opcode>({
      {"shfl", decode_shuffle},
      {"vote", decode_vote},
      {"redux", decode_reduce},
      {"elect", decode_elect},
      {"bar", decode_synchronise},
      {"activemask", decode_active_mask},
  });
  return opcodes;
}

}  // namespace tilery::simulator
