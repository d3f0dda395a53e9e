// PTX after decoding. Every operand is a register, numbers and addresses too, and calls have been inlined.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/simulator/ptx/numbers.hpp"

namespace tilery::simulator {

using Register = std::uint32_t;
/// One bit for each lane of a warp.
using Mask = std::uint32_t;

inline constexpr int warp_size = 32;

/// The register that `_` and absent operands stand for.
inline constexpr Register sink = 0;

/// Where a block's shared variables start: the hardware keeps the first kilobyte for itself.
inline constexpr std::uint32_t shared_base = 1024;

/// Set in a `.param` address that names a call's argument, which lies in local memory.
inline constexpr std::uint32_t call_parameter = 1U << 30;

enum class Space : std::uint8_t { generic, shared, local, parameter, global };

/// The generic address at which a space's own addresses start.
constexpr Word window_of(Space space) { return space == Space::global ? 0 : static_cast<Word>(space) << 56; }

/// One register, or those of `{a, b}`, `a|b` or `[a, {b, c}]`.
struct Operand {
  std::vector<Register> registers;
  /// Of an address.
  std::int64_t offset = 0;
  bool is_address = false;
  bool negated = false;
};

/// What the lanes that executed an instruction do next.
enum class Step : std::uint8_t {
  next,
  branch,
  exit,
  /// They try the same instruction again later.
  wait,
};

struct Warp;
struct Instruction;
using Handler = Step (*)(Warp& warp, const Instruction& instruction, Mask lanes);

struct Instruction {
  Handler run = nullptr;
  Register guard = sink;
  bool guard_negated = false;
  /// The whole warp must execute it together.
  bool aligned = false;
  /// The first register of each operand.
  std::array<Register, 6> first{};

  Type type;
  Type source_type;
  Type second_source_type;
  Space space = Space::generic;
  Rounding rounding = Rounding::nearest_even;
  bool flush = false;
  /// Their meanings are the handler's.
  int mode = 0;
  std::uint32_t flags = 0;

  /// Of a branch.
  int target = 0;
  std::vector<Operand> operands;
  std::string_view opcode;
  int line = 0;
  /// Equal for instructions under equal `.loc`s, and 0 under none.
  Word origin = 0;

  [[nodiscard]] bool has(std::uint32_t flag) const { return (flags & flag) != 0; }
};

struct Kernel {
  struct Parameter {
    std::size_t offset;
    std::size_t bytes;
  };

  std::string name;
  std::vector<Instruction> code;
  /// The module's text.
  std::span<const std::string_view> lines;

  Register registers = 1;
  std::vector<std::pair<Register, Word>> constants;
  /// Such as `%tid.x`.
  std::vector<std::pair<Register, std::string_view>> specials;

  std::vector<Parameter> parameters;
  std::size_t parameter_bytes = 0;
  std::size_t local_bytes = 0;
  std::size_t static_shared_bytes = 0;

  // Zero where the PTX does not say.
  std::array<int, 3> required_threads{};
  int most_threads = 0;
  int least_blocks = 0;
  int most_registers = 0;
  int cluster = 0;

  /// The narrowest store to each space, in bytes. Races need no finer grain.
  int shared_grain = 16;
  int global_grain = 16;
  bool has_wgmma = false;

  /// "line 12 (`ld.global.b32 ...`)".
  [[nodiscard]] std::string describe(int pc) const;
};

/// A parsed PTX text. It cannot be copied, as its parts point into `text`.
struct Module {
  /// Gives a module's global variable its memory, and returns the address.
  using PlaceGlobal = std::function<Word(std::span<const std::byte> contents)>;

  /// Throws `Fault`, with the line, on anything that the simulator does not know.
  Module(std::string ptx, const PlaceGlobal& place_global);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  std::string text;
  std::vector<std::string_view> lines;
  /// Times ten.
  int capability = 0;
  /// The target ends in "a", so no other capability runs it.
  bool exact_capability = false;
  std::vector<Kernel> kernels;
};

}  // namespace tilery::simulator
