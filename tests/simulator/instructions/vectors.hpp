// The `{a, b, c, d}` operands of memory instructions, as bytes.
#pragma once

#include <array>
#include <cstring>

#include "tests/simulator/fault.hpp"
#include "tests/simulator/instructions/table.hpp"
#include "tests/simulator/machine/state.hpp"

namespace tilery::simulator {

inline constexpr int widest_vector = 16;

/// It has a word to spare, so that each element can be moved as a whole word.
using VectorBytes = std::array<std::byte, widest_vector + sizeof(Word)>;

inline int vector_size(const Instruction& instruction, int operand) {
  return instruction.type.bytes() * static_cast<int>(instruction.operands[operand].registers.size());
}

/// Takes the state space, the cache hints, the type and the vector's length, which must be that of `operand`.
inline void take_vector(Decoder& decoder, int operand) {
  decoder.instruction.space = decoder.take_space();
  decoder.instruction.type = decoder.take_type();
  decoder.take_cache_hints();
  decoder.require_registers(operand, 1U << (decoder.take_any({"v2", "v4", "v8"}) + 1));
  if (vector_size(decoder.instruction, operand) > widest_vector) fail("a vector has at most {} bytes", widest_vector);
}

inline VectorBytes pack_vector(const Warp& warp, const Instruction& instruction, int operand, int lane) {
  VectorBytes bytes{};
  for (int offset = 0; const Register part : instruction.operands[operand].registers) {
    std::memcpy(&bytes[offset], &warp[part][lane], sizeof(Word));
    offset += instruction.type.bytes();
  }
  return bytes;
}

inline void unpack_vector(const Warp& warp, const Instruction& instruction, int operand, int lane,
                          const VectorBytes& bytes) {
  const Type whole{instruction.type.kind, static_cast<std::uint8_t>(8 * instruction.type.bytes())};
  for (int offset = 0; const Register part : instruction.operands[operand].registers) {
    Word word = 0;
    std::memcpy(&word, &bytes[offset], sizeof(Word));
    warp[part][lane] = whole.extend(word);
    offset += whole.bytes();
  }
}

}  // namespace tilery::simulator
