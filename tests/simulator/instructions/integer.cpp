// Integer arithmetic and logic. Operands are extended to 64 bits, so one function serves every width.
#include <algorithm>
#include <bit>

#include "tests/simulator/instructions/lanewise.hpp"
#include "tests/simulator/instructions/table.hpp"

namespace tilery::simulator {
namespace {

__extension__ using Wide = unsigned __int128;
using In = const Instruction&;

std::int64_t as_signed(Word word) { return static_cast<std::int64_t>(word); }
bool less(Type type, Word a, Word b) { return type.is_signed() ? as_signed(a) < as_signed(b) : a < b; }

Word high_product(Type type, Word a, Word b) {
  const auto widen = [&](Word word) { return type.is_signed() ? static_cast<Wide>(as_signed(word)) : Wide{word}; };
  return static_cast<Word>(widen(type.extend(a)) * widen(type.extend(b)) >> type.bits);
}

Word add(In, Word a, Word b, Word) { return a + b; }
Word subtract(In, Word a, Word b, Word) { return a - b; }
Word negate(In, Word a, Word, Word) { return -a; }
Word absolute(In in, Word a, Word, Word) { return as_signed(in.type.extend(a)) < 0 ? -a : a; }
Word bit_and(In, Word a, Word b, Word) { return a & b; }
Word bit_or(In, Word a, Word b, Word) { return a | b; }
Word bit_xor(In, Word a, Word b, Word) { return a ^ b; }
Word bit_not(In, Word a, Word, Word) { return ~a; }
Word minimum(In in, Word a, Word b, Word) { return less(in.type, in.type.extend(b), in.type.extend(a)) ? b : a; }
Word maximum(In in, Word a, Word b, Word) { return less(in.type, in.type.extend(a), in.type.extend(b)) ? b : a; }

/// `min` or `max`, with `.relu`.
template <auto Operation>
Word at_least_zero(In in, Word a, Word b, Word c) {
  return maximum(in, Operation(in, a, b, c), 0, 0);
}

Word count_ones(In in, Word a, Word, Word) { return std::popcount(a & in.type.mask()); }
Word leading_zeros(In in, Word a, Word, Word) { return in.type.bits - std::bit_width(a & in.type.mask()); }

enum Part : std::uint8_t { low, high, wide };

template <Part Which, bool Adds>
Word multiply(In in, Word a, Word b, Word c) {
  const Word addend = Adds ? c : 0;
  if (Which == high) return high_product(in.type, a, b) + addend;
  return (Which == wide ? in.type.extend(a) * in.type.extend(b) : a * b) + addend;
}

Word divide(In in, Word a, Word b, Word) {
  a = in.type.extend(a);
  b = in.type.extend(b);
  if (b == 0) return ~Word{0};
  if (!in.type.is_signed()) return a / b;
  return as_signed(b) == -1 ? -a : as_signed(a) / as_signed(b);
}

Word modulo(In in, Word a, Word b, Word c) { return a - divide(in, a, b, c) * b; }

Word shift_left(In, Word a, Word b, Word) { return static_cast<std::uint32_t>(b) > 63 ? 0 : a << (b & 63); }

Word shift_right(In in, Word a, Word b, Word) {
  const auto amount = static_cast<std::uint32_t>(b);
  if (in.type.is_signed()) return as_signed(in.type.extend(a)) >> std::min(amount, 63U);
  return amount > 63 ? 0 : in.type.extend(a) >> amount;
}

constexpr std::uint32_t leftwards = 1;
constexpr std::uint32_t clamped = 2;

Word funnel_shift(In in, Word a, Word b, Word c) {
  const Word amount = in.has(clamped) ? std::min<Word>(c & all_lanes, 32) : c & 31;
  const Word both = b << 32 | (a & all_lanes);
  return in.has(leftwards) ? both << amount >> 32 : both >> amount;
}

Word reverse_bits(In in, Word a, Word, Word) {
  Word reversed = 0;
  for (int bit = 0; bit < in.type.bits; ++bit) reversed = reversed << 1 | (a >> bit & 1);
  return reversed;
}

Word low_bits(Word count) { return count > 63 ? ~Word{0} : (Word{1} << count) - 1; }

Word extract_field(In in, Word a, Word b, Word c) {
  const Word length = c & 0xFF;
  const Word field = shift_right(in, a, b & 0xFF, 0) & low_bits(length);
  const bool negative = in.type.is_signed() && length != 0 && (field >> (std::min<Word>(length, 64) - 1) & 1) != 0;
  return negative ? field | ~low_bits(length) : field;
}

Word permute_bytes(In, Word a, Word b, Word c) {
  const Word both = b << 32 | (a & all_lanes);
  Word result = 0;
  for (int i = 0; i < 4; ++i) {
    const Word selector = c >> (4 * i);
    const Word byte = both >> (8 * (selector & 7)) & 0xFF;
    result |= ((selector & 8) != 0 ? (byte >> 7) * 0xFF : byte) << (8 * i);
  }
  return result;
}

Word insert_field(Word field, Word base, Word position, Word length) {
  position &= 0xFF;
  if (position > 63) return base;
  const Word mask = low_bits(length & 0xFF) << position;
  return (base & ~mask) | (field << position & mask);
}

Word look_up_logic(Word a, Word b, Word c, Word table) {
  Word result = 0;
  for (int row = 0; row < 8; ++row) {
    if ((table >> row & 1) != 0)
      result |= ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
  }
  return result;
}

template <auto Operation>
Step four_operands(Warp& warp, In in, Mask lanes) {
  const auto& r = in.first;
  return assign(warp[r[0]], lanes,
                [&](int l) { return Operation(warp[r[1]][l], warp[r[2]][l], warp[r[3]][l], warp[r[4]][l]); });
}

constexpr std::uint32_t carry_in = 1;
constexpr std::uint32_t carry_out = 2;
enum Carrying : std::uint8_t { sum, difference, low_product_sum, high_product_sum };

Step with_carry(Warp& warp, In in, Mask lanes) {
  return assign(warp[in.first[0]], lanes, [&](int lane) {
    Word a = warp[in.first[1]][lane];
    Word b = warp[in.first[2]][lane];
    if (in.mode >= low_product_sum) {
      a = in.mode == low_product_sum ? a * b : high_product(in.type, a, b);
      b = warp[in.first[3]][lane];
    }
    const Wide left = a & in.type.mask();
    const Wide right = Wide{b & in.type.mask()} + (in.has(carry_in) ? warp.carry >> lane & 1 : 0);
    const Wide result = in.mode == difference ? left - right : left + right;
    if (in.has(carry_out))
      warp.carry = (warp.carry & ~(1U << lane)) | static_cast<Mask>(result >> in.type.bits & 1) << lane;
    return static_cast<Word>(result);
  });
}

bool take_integer_type(Decoder& d) {
  d.instruction.type = d.take_type();
  return !d.instruction.type.is_float();
}

template <auto Operation>
Word in_halves(In in, Word a, Word b, Word c) {
  return (Operation(in, a, b, c) & 0xFFFF) | Operation(in, a >> 16, b >> 16, c >> 16) << 16;
}

template <auto Operation>
Handler plain(Decoder& d) {
  return take_integer_type(d) && d.instruction.type.count == 1 ? lanewise<Operation> : nullptr;
}

template <auto Operation>
Handler packable(Decoder& d) {
  if (!take_integer_type(d)) return nullptr;
  return d.instruction.type.count == 1 ? lanewise<Operation> : lanewise<in_halves<Operation>>;
}

template <auto Operation>
Handler extreme(Decoder& d) {
  return d.take("relu") ? packable<at_least_zero<Operation>>(d) : packable<Operation>(d);
}

Handler decode_carry(Decoder& d) {
  const bool takes_carry = d.name().ends_with('c');
  const bool gives_carry = d.take("cc");
  if (!(takes_carry || gives_carry) || !take_integer_type(d)) return nullptr;
  d.instruction.flags = (takes_carry ? carry_in : 0) | (gives_carry ? carry_out : 0);
  d.instruction.mode = d.name().starts_with("sub") ? difference : sum;
  if (d.name().starts_with("mad")) d.instruction.mode = low_product_sum + d.require_any({"lo", "hi"});
  return with_carry;
}

template <bool Adds>
Handler decode_multiply(Decoder& d) {
  if (!take_integer_type(d)) return nullptr;
  constexpr std::array<Handler, 3> parts = {lanewise<multiply<low, Adds>>, lanewise<multiply<high, Adds>>,
                                            lanewise<multiply<wide, Adds>>};
  return parts[d.require_any({"lo", "hi", "wide"})];
}

Handler decode_funnel_shift(Decoder& d) {
  d.instruction.flags = (d.require_any({"r", "l"}) * leftwards) | (d.require_any({"wrap", "clamp"}) * clamped);
  return plain<funnel_shift>(d);
}

template <auto Operation>
Handler decode_four_operands(Decoder& d) {
  d.require_operands(5);
  return take_integer_type(d) ? four_operands<Operation> : nullptr;
}

}  // namespace

std::span<const Opcode> integer_opcodes() {
  static constexpr auto opcodes = std::to_array<Opcode>({
      {"add", decode_carry},
      {"addc", decode_carry},
      {"sub", decode_carry},
      {"subc", decode_carry},
      {"mad", decode_carry},
      {"madc", decode_carry},
      {"add", packable<add>},
      {"sub", plain<subtract>},
      {"mul", decode_multiply<false>},
      {"mad", decode_multiply<true>},
      {"div", plain<divide>},
      {"rem", plain<modulo>},
      {"neg", plain<negate>},
      {"abs", plain<absolute>},
      {"min", extreme<minimum>},
      {"max", extreme<maximum>},
      {"and", plain<bit_and>},
      {"or", plain<bit_or>},
      {"xor", plain<bit_xor>},
      {"not", plain<bit_not>},
      {"shl", plain<shift_left>},
      {"shr", plain<shift_right>},
      {"shf", decode_funnel_shift},
      {"popc", plain<count_ones>},
      {"clz", plain<leading_zeros>},
      {"brev", plain<reverse_bits>},
      {"bfe", plain<extract_field>},
      {"prmt", plain<permute_bytes>},
      {"bfi", decode_four_operands<insert_field>},
      {"lop3", decode_four_operands<look_up_logic>},
  });
  return opcodes;
}

}  // namespace tilery::simulator
