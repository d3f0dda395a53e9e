// Arithmetic on the registers of the code being emitted, written as C++ expressions.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace llvm {
class Value;
}  // namespace llvm

namespace tilery::codegen::gpu {

class ThreadCode;

/// An integer of 1 to 64 bits, a `float` or a `double`.
struct Reg {
  ThreadCode* code = nullptr;
  llvm::Value* value = nullptr;

  [[nodiscard]] int bits() const;
  [[nodiscard]] bool is_float() const;
  /// An integer's value, if it is a constant. True is 1.
  [[nodiscard]] std::optional<std::int64_t> known() const;
  /// The bits of an integer that are surely zero.
  [[nodiscard]] std::uint64_t zero_bits() const;
  /// A constant of the same integer type.
  [[nodiscard]] Reg like(std::int64_t number) const;

  [[nodiscard]] Reg resized(int bits, bool is_signed = false) const;
  [[nodiscard]] Reg as_integer() const;
  /// The constant that is outermost in a sum, or zero.
  [[nodiscard]] std::int64_t constant_part() const;
  /// The same bits, in the type of `other`.
  [[nodiscard]] Reg as(Reg other) const;

  bool operator==(const Reg&) const = default;
};

using Regs = std::vector<Reg>;

// These wrap, and take their operands as unsigned. A sum keeps its constant part outermost, where it can become an
// instruction's immediate.
Reg operator+(Reg a, Reg b);
Reg operator-(Reg a, Reg b);
Reg operator*(Reg a, Reg b);
Reg operator/(Reg a, Reg b);
Reg operator%(Reg a, Reg b);
Reg operator&(Reg a, Reg b);
Reg operator|(Reg a, Reg b);
Reg operator^(Reg a, Reg b);
Reg operator<<(Reg a, Reg b);
Reg operator>>(Reg a, Reg b);
Reg operator!(Reg a);
inline Reg operator+(Reg a, std::int64_t b) { return a + a.like(b); }
inline Reg operator*(Reg a, std::int64_t b) { return a * a.like(b); }
inline Reg operator/(Reg a, std::int64_t b) { return a / a.like(b); }
inline Reg operator%(Reg a, std::int64_t b) { return a % a.like(b); }
inline Reg operator&(Reg a, std::int64_t b) { return a & a.like(b); }

Reg equal(Reg a, Reg b);
inline Reg equal(Reg a, std::int64_t b) { return equal(a, a.like(b)); }
Reg less(Reg a, Reg b);
inline Reg less(Reg a, std::int64_t b) { return less(a, a.like(b)); }
Reg less_unsigned(Reg a, Reg b);
/// `less` for operands far from overflow. It gathers their constant parts, so a tile needs one register, not many. The
/// power of two `step` divides the other parts, so that many neighbours share one comparison.
Reg less_small(Reg a, Reg b, std::int64_t step);
Reg select(Reg condition, Reg a, Reg b);
Regs select(Reg condition, const Regs& a, const Regs& b);
Reg clamp(Reg x, Reg low, Reg high);

}  // namespace tilery::codegen::gpu
