// Moves, comparisons, selections and conversions of addresses.
#include <cmath>

#include "tests/simulator/fault.hpp"
#include "tests/simulator/instructions/lanewise.hpp"
#include "tests/simulator/instructions/table.hpp"
#include "tests/simulator/machine/memory.hpp"

namespace tilery::simulator {
namespace {

using In = const Instruction&;

Word copy(In, Word a, Word, Word) { return a; }
Word select(In, Word a, Word b, Word c) { return (c & 1) != 0 ? a : b; }

Step pack(Warp& warp, In in, Mask lanes) {
  return assign(warp[in.first[0]], lanes, [&](int lane) {
    Word packed = 0;
    for (int i = 0; const Register part : in.operands[1].registers) {
      packed |= (warp[part][lane] & in.source_type.mask()) << (in.source_type.bits * i++);
    }
    return packed;
  });
}

Step unpack(Warp& warp, In in, Mask lanes) {
  for (int i = 0; const Register part : in.operands[0].registers) {
    assign(warp[part], lanes, [&](int lane) { return in.source_type.element(warp[in.first[1]][lane], i); });
    ++i;
  }
  return Step::next;
}

Handler decode_move(Decoder& d) {
  Instruction& in = d.instruction;
  d.require_operands(2);
  in.type = d.take_type();
  const std::size_t results = in.operands[0].registers.size();
  const std::size_t parts = results * in.operands[1].registers.size();
  if (parts == 1) return lanewise<copy>;
  in.source_type = {Kind::bits, static_cast<std::uint8_t>(in.type.bits / parts)};
  return results > 1 ? unpack : pack;
}

/// How two values can stand to each other. A comparison is the set of outcomes for which it is true.
enum Outcome : std::uint8_t { below = 1, equal = 2, above = 4, unordered = 8 };

template <class T>
unsigned outcome(T a, T b) {
  return a < b ? below : a == b ? equal : a > b ? above : unordered;
}

bool compare(In in, Word a, Word b, int index) {
  const Type type = in.source_type;
  if (!type.is_float()) {
    const Word bias = type.is_signed() ? type.top_bit() : 0;
    return in.has(outcome((a ^ bias) & type.mask(), (b ^ bias) & type.mask()));
  }
  const auto value = [&](Word packed) {
    const Word element = type.element(packed, index);
    return to_double(type, in.flush ? flush_subnormal(type, element) : element);
  };
  return in.has(outcome(value(a), value(b)));
}

enum Combination : std::int8_t { alone = -1, conjunction, disjunction, difference };

bool combine(const Warp& warp, In in, int lane, bool result) {
  if (in.mode == alone) return result;
  const bool other = predicate(warp, in.operands[3], lane);
  return in.mode == conjunction ? result && other : in.mode == disjunction ? result || other : result != other;
}

/// In `p|q`, `q` is the second comparison of a packed type, and otherwise the opposite of the first.
Step set_predicate(Warp& warp, In in, Mask lanes) {
  const Lanes& a = warp[in.first[1]];
  const Lanes& b = warp[in.first[2]];
  if (in.operands[0].registers.size() > 1) {
    assign(warp[in.operands[0].registers[1]], lanes, [&](int lane) {
      return combine(warp, in, lane,
                     in.source_type.count > 1 ? compare(in, a[lane], b[lane], 1) : !compare(in, a[lane], b[lane], 0));
    });
  }
  return assign(warp[in.first[0]], lanes,
                [&](int lane) { return combine(warp, in, lane, compare(in, a[lane], b[lane], 0)); });
}

Handler decode_set_predicate(Decoder& d) {
  Instruction& in = d.instruction;
  // In the order of their sets of outcomes, from 1.
  const int set =
      d.take_any({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
  constexpr std::array<unsigned, 4> unsigned_sets = {below, below | equal, above, above | equal};
  in.flags = set >= 0 ? set + 1 : unsigned_sets[d.require_any({"lo", "ls", "hi", "hs"})];
  in.mode = d.take_any({"and", "or", "xor"});
  in.flush = d.take("ftz");
  in.source_type = d.take_type();
  d.require_operands(in.mode == alone ? 3 : 4);
  return set_predicate;
}

Word test_class(In in, Word a, Word, Word) {
  const double value = to_double(in.type, a);
  const bool subnormal = flush_subnormal(in.type, a & in.type.mask()) != (a & in.type.mask());
  const std::array classes = {std::isfinite(value),
                              std::isinf(value),
                              !std::isnan(value),
                              std::isnan(value),
                              std::isfinite(value) && !subnormal,
                              subnormal};
  return classes[in.mode] ? 1 : 0;
}

Handler decode_test_class(Decoder& d) {
  d.instruction.mode = d.require_any({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  d.instruction.type = d.take_type();
  return lanewise<test_class>;
}

Word to_generic(In in, Word a, Word, Word) { return window_of(in.space) | (a & 0xFFFFFFFF); }
Word from_generic(In, Word a, Word, Word) { return a & 0xFFFFFFFF; }

Handler decode_convert_address(Decoder& d) {
  d.instruction.space = d.take_space();
  d.take_type();
  const bool from = d.take("to");
  if (d.instruction.space == Space::global) return lanewise<copy>;
  return from ? lanewise<from_generic> : lanewise<to_generic>;
}

Step map_to_peer(Warp& warp, In in, Mask lanes) {
  return assign(warp[in.first[0]], lanes, [&](int lane) {
    const Word rank = static_cast<std::uint32_t>(warp[in.first[2]][lane]);
    // Only an access through the address is wrong, so a rank past the cluster is kept, as far as it fits.
    return (warp[in.first[1]][lane] & ~(Word{0xFF} << peer_shift)) | std::min<Word>(rank + 1, 0xFF) << peer_shift;
  });
}

template <Handler Run>
Handler typed(Decoder& d) {
  d.take_space();
  d.take_type();
  return Run;
}

}  // namespace

std::span<const Opcode> move_opcodes() {
  static constexpr auto opcodes = std::to_array<Opcode>({
      {"mov", decode_move},
      {"selp", typed<lanewise<select>>},
      {"setp", decode_set_predicate},
      {"testp", decode_test_class},
      {"cvta", decode_convert_address},
      {"mapa", typed<map_to_peer>},
  });
  return opcodes;
}

}  // namespace tilery::simulator
