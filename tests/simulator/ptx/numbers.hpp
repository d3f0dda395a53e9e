// PTX's types, and the conversions between their bits and `double`.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tilery::simulator {

using Word = std::uint64_t;

enum class Kind : std::uint8_t { bits, unsigned_integer, signed_integer, e4m3, e5m2, f16, bf16, tf32, f32, f64 };

struct Type {
  Kind kind = Kind::bits;
  /// Of one element. A predicate has one bit.
  std::uint8_t bits = 0;
  /// Elements packed in one register, lowest bits first.
  std::uint8_t count = 1;

  static std::optional<Type> named(std::string_view name);

  [[nodiscard]] int bytes() const { return bits * count / 8; }
  [[nodiscard]] bool is_float() const { return kind >= Kind::e4m3; }
  [[nodiscard]] bool is_signed() const { return kind == Kind::signed_integer; }
  [[nodiscard]] Word mask() const { return ~Word{0} >> (64 - bits); }
  [[nodiscard]] Word top_bit() const { return Word{1} << (bits - 1); }
  [[nodiscard]] Word element(Word packed, int index) const { return packed >> (index * bits) & mask(); }

  /// The low bits of `word`, extended by sign or by zeros.
  [[nodiscard]] Word extend(Word word) const {
    const Word sign = is_signed() ? top_bit() : 0;
    return ((word & mask()) ^ sign) - sign;
  }
};

enum class Rounding : std::uint8_t { nearest_even, nearest_away, zero, down, up };

/// The value of one element of a floating or integer type.
double to_double(Type type, Word element);

/// One element of a floating type. With `saturate`, what is too large becomes the largest finite value.
Word from_double(Type type, double value, Rounding rounding = Rounding::nearest_even, bool saturate = false);

double round_to_integer(double value, Rounding rounding);

/// A subnormal element becomes a zero of its sign.
Word flush_subnormal(Type type, Word element);

/// `a + b`, with the last bit set if it is inexact, so that a second rounding to a narrower type is still correct.
double add_rounding_to_odd(double a, double b);

/// Sets the host's rounding mode while it lives.
class RoundingScope {
 public:
  explicit RoundingScope(Rounding rounding);
  RoundingScope(const RoundingScope&) = delete;
  RoundingScope& operator=(const RoundingScope&) = delete;
  ~RoundingScope();

 private:
  bool changed_;
};

}  // namespace tilery::simulator
