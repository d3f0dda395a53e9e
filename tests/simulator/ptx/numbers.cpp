#include "tests/simulator/ptx/numbers.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cfenv>
#include <cmath>
#include <limits>
#include <utility>

namespace tilery::simulator {
namespace {

struct Format {
  int mantissa_bits;
  int least_exponent;
  /// The bits of the largest finite value. One more is infinity, except in e4m3, which has none.
  Word largest;
};

Format format_of(Kind kind) {
  switch (kind) {
    case Kind::e4m3: return {3, -6, 0x7E};
    case Kind::e5m2: return {2, -14, 0x7B};
    case Kind::f16: return {10, -14, 0x7BFF};
    case Kind::bf16: return {7, -126, 0x7F7F};
    case Kind::tf32: return {10, -126, 0x3FBFF};
    case Kind::f32: return {23, -126, 0x7F7FFFFF};
    default: return {52, -1022, 0x7FEFFFFFFFFFFFFF};
  }
}

constexpr int tf32_unused_bits = 13;

double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<Word>(exponent + 1023) << 52); }

double float_from_bits(Word bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }

double small_float_to_double(Type type, Word element) {
  const auto [mantissa_bits, least_exponent, largest] = format_of(type.kind);
  const Word magnitude = element & (type.top_bit() - 1);
  const double sign = (element & type.top_bit()) != 0 ? -1 : 1;
  if (magnitude > largest) {
    const bool infinite = magnitude == largest + 1 && type.kind != Kind::e4m3;
    return infinite ? sign * std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
  }
  const int binade = std::max(static_cast<int>(magnitude >> mantissa_bits) - 1, 0);
  const auto significand = static_cast<int>(magnitude) - (binade << mantissa_bits);
  return sign * significand * power_of_two(least_exponent + binade - mantissa_bits);
}

}  // namespace

std::optional<Type> Type::named(std::string_view name) {
  using enum Kind;
  static constexpr auto types = std::to_array<std::pair<std::string_view, Type>>({
      {"b32", {bits, 32}},
      {"b64", {bits, 64}},
      {"b16", {bits, 16}},
      {"b8", {bits, 8}},
      {"pred", {bits, 1}},
      {"s32", {signed_integer, 32}},
      {"s64", {signed_integer, 64}},
      {"s16", {signed_integer, 16}},
      {"s8", {signed_integer, 8}},
      {"u32", {unsigned_integer, 32}},
      {"u64", {unsigned_integer, 64}},
      {"u16", {unsigned_integer, 16}},
      {"u8", {unsigned_integer, 8}},
      {"s16x2", {signed_integer, 16, 2}},
      {"u16x2", {unsigned_integer, 16, 2}},
      {"f32x2", {f32, 32, 2}},
      {"f32", {f32, 32}},
      {"f64", {f64, 64}},
      {"tf32", {tf32, 32}},
      {"f16", {f16, 16}},
      {"f16x2", {f16, 16, 2}},
      {"bf16", {bf16, 16}},
      {"bf16x2", {bf16, 16, 2}},
      {"e4m3", {e4m3, 8}},
      {"e4m3x2", {e4m3, 8, 2}},
      {"e5m2", {e5m2, 8}},
      {"e5m2x2", {e5m2, 8, 2}},
  });
  for (const auto& [spelling, type] : types) {
    if (spelling == name) return type;
  }
  return std::nullopt;
}

double to_double(Type type, Word element) {
  switch (type.kind) {
    case Kind::f64: return std::bit_cast<double>(element);
    case Kind::f32: return float_from_bits(element);
    case Kind::tf32: return float_from_bits(element >> tf32_unused_bits << tf32_unused_bits);
    case Kind::bf16: return float_from_bits(element << 16);
    case Kind::signed_integer: return static_cast<double>(static_cast<std::int64_t>(type.extend(element)));
    case Kind::bits:
    case Kind::unsigned_integer: return static_cast<double>(type.extend(element));
    default: return small_float_to_double(type, element);
  }
}

double round_to_integer(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::nearest_even: return std::rint(value);
    case Rounding::nearest_away: return std::round(value);
    case Rounding::zero: return std::trunc(value);
    case Rounding::down: return std::floor(value);
    default: return std::ceil(value);
  }
}

Word from_double(Type type, double value, Rounding rounding, bool saturate) {
  if (type.kind == Kind::f64) return std::bit_cast<Word>(value);
  const int shift = type.kind == Kind::tf32 ? tf32_unused_bits : 0;
  if (std::isnan(value)) return (type.top_bit() - 1) >> shift << shift;

  const auto [mantissa_bits, least_exponent, largest] = format_of(type.kind);
  const bool negative = std::signbit(value);
  Word magnitude = largest + 1;
  if (std::isfinite(value)) {
    const int exponent = std::max(static_cast<int>(std::bit_cast<Word>(value) >> 52 & 0x7FF) - 1023, least_exponent);
    const double significand = round_to_integer(value * power_of_two(mantissa_bits - exponent), rounding);
    magnitude =
        (static_cast<Word>(exponent - least_exponent) << mantissa_bits) + static_cast<Word>(std::abs(significand));
    saturate = saturate || rounding == Rounding::zero || rounding == (negative ? Rounding::up : Rounding::down);
  }
  return std::min(magnitude, saturate ? largest : largest + 1) << shift | (negative ? type.top_bit() : 0);
}

Word flush_subnormal(Type type, Word element) {
  const bool subnormal = (element & (type.top_bit() - 1)) >> format_of(type.kind).mantissa_bits == 0;
  return subnormal ? element & type.top_bit() : element;
}

double add_rounding_to_odd(double a, double b) {
  const double sum = a + b;
  const double b_part = sum - a;
  const double error = (a - (sum - b_part)) + (b - b_part);
  if (!std::isfinite(sum) || error == 0 || (std::bit_cast<Word>(sum) & 1) != 0) return sum;
  return std::nextafter(sum, std::copysign(std::numeric_limits<double>::infinity(), error));
}

RoundingScope::RoundingScope(Rounding rounding) : changed_(rounding >= Rounding::zero) {
  if (rounding == Rounding::zero) std::fesetround(FE_TOWARDZERO);
  if (rounding == Rounding::down) std::fesetround(FE_DOWNWARD);
  if (rounding == Rounding::up) std::fesetround(FE_UPWARD);
}

RoundingScope::~RoundingScope() {
  if (changed_) std::fesetround(FE_TONEAREST);
}

}  // namespace tilery::simulator
