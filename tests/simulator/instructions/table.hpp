// The instruction set: for each opcode, a function that reads its modifiers and chooses a handler.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tests/simulator/ptx/program.hpp"

namespace tilery::simulator {

/// Fills in the handler, and what it needs. Throws `Fault` unless the opcode and every modifier are understood.
void decode(Kernel& kernel, Instruction& instruction);

/// Checks an instruction against the registers that `wgmma`s have in flight, before it runs.
void track_wgmma_registers(Warp& warp, const Instruction& instruction);

/// An instruction being decoded, with the modifiers that nobody has taken yet.
class Decoder {
 public:
  Decoder(Kernel& owner, Instruction& decoded);

  Kernel& kernel;
  Instruction& instruction;

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] std::span<const std::string_view> modifiers() const { return modifiers_; }

  bool take(std::string_view modifier);
  void require(std::string_view modifier);
  /// The position in `choices` of the one that is present, or -1.
  int take_any(std::initializer_list<std::string_view> choices);
  int require_any(std::initializer_list<std::string_view> choices);
  /// What follows `prefix` in the first modifier that starts with it and goes on with a digit.
  std::optional<std::string_view> take_numbered(std::string_view prefix);
  void take_flag(std::string_view modifier, std::uint32_t flag);

  /// The first type that is left.
  Type take_type();
  Space take_space();
  void take_rounding();
  /// Whether the access is atomic, by its order. The simulator's own memory is sequentially consistent.
  bool take_order_and_scope();
  void take_cache_hints();
  /// `.sync.aligned`.
  void take_aligned();

  void require_operands(std::size_t least) const;
  void require_registers(std::size_t operand, std::size_t count) const;
  /// Tells the race detector how narrow the kernel's stores are.
  void note_store(Space space, int bytes);

 private:
  std::string_view name_;
  std::vector<std::string_view> modifiers_;
};

struct Opcode {
  std::string_view name;
  /// Null to leave the instruction to another row of the same name.
  Handler (*decode)(Decoder& decoder);
};

std::span<const Opcode> integer_opcodes();
std::span<const Opcode> float_opcodes();
std::span<const Opcode> move_opcodes();
std::span<const Opcode> memory_opcodes();
std::span<const Opcode> control_opcodes();
std::span<const Opcode> warp_opcodes();
std::span<const Opcode> barrier_opcodes();
std::span<const Opcode> mbarrier_opcodes();
std::span<const Opcode> copy_opcodes();
std::span<const Opcode> bulk_copy_opcodes();
std::span<const Opcode> matrix_opcodes();
std::span<const Opcode> wgmma_opcodes();

}  // namespace tilery::simulator
