#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/type.hpp"

namespace tilery::ir {

enum class Opcode : std::uint8_t {
#define OP(name, ...) name,
#include "ir/opcodes.def"
#undef OP
};

enum class MemoryOrder : std::uint8_t { relaxed, acquire, release, acq_rel, seq_cst };
enum class MemoryScope : std::uint8_t { block, device, system };

namespace trait {
/// The results depend on the operands alone, and nothing else happens.
inline constexpr unsigned pure = 1U << 0;
inline constexpr unsigned elementwise = 1U << 1 | pure;
inline constexpr unsigned compares = 1U << 2 | elementwise;
/// A function that each target supplies in its own way.
inline constexpr unsigned math = 1U << 3 | elementwise;
inline constexpr unsigned commutes = 1U << 4;
/// It stays even if its results are unused.
inline constexpr unsigned effect = 1U << 5;
/// Its first operand is an array that it reads or writes.
inline constexpr unsigned reads = 1U << 6;
inline constexpr unsigned writes = 1U << 7 | effect;
inline constexpr unsigned atomic = 1U << 8 | reads | writes;
/// It runs its regions, and has their effects.
inline constexpr unsigned control = 1U << 9;
/// Only the GPU back end's passes make it.
inline constexpr unsigned gpu = 1U << 10;
}  // namespace trait

/// A set of element types.
enum class Domain : std::uint8_t { any, computable, number, real, integer, bits };

bool contains(Domain domain, ElementType type);

struct OpcodeInfo {
  std::string_view name;
  unsigned traits;
  Domain domain;
  /// Names with spaces between.
  std::string_view operands;
  std::string_view attributes;
};

const OpcodeInfo& info(Opcode code);
std::optional<Opcode> find_opcode(std::string_view name);

inline bool has(Opcode code, unsigned traits) { return (info(code).traits & traits) == traits; }

/// A list of names from the table.
struct Names {
  explicit Names(std::string_view list);

  /// Whether it allows that many entries.
  [[nodiscard]] bool admits(std::size_t count) const;

  std::vector<std::string_view> fixed;
  /// The name for all the rest, or empty.
  std::string_view rest;
};

}  // namespace tilery::ir
