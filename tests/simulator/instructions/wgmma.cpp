// `wgmma`. Each warp computes its 16 rows at once; what makes it asynchronous is that the registers stay marked, and
// the reads of shared memory stay unfinished for the race detector, until the wait.
#include <charconv>
#include <cstring>

#include "tests/simulator/fault.hpp"
#include "tests/simulator/instructions/fragments.hpp"
#include "tests/simulator/instructions/lanewise.hpp"
#include "tests/simulator/instructions/table.hpp"
#include "tests/simulator/machine/memory.hpp"
#include "tests/simulator/machine/tensor_map.hpp"

namespace tilery::simulator {
namespace {

using In = const Instruction&;

constexpr std::uint32_t saturates = 1;
constexpr int warp_rows = 16;
constexpr int k_bytes = 32;
constexpr int piece_bytes = 16;

struct Descriptor {
  explicit Descriptor(Word bits)
      : start(field(bits, 0)),
        leading(field(bits, 16)),
        stride(field(bits, 32)),
        width(bits >> 62 == 0 ? piece_bytes : 256 >> (bits >> 62)) {
    if ((bits >> 49 & 7) != 0) fail("a matrix descriptor with a base offset is not simulated");
  }

  static std::uint32_t field(Word bits, int position) { return (bits >> position & 0x3FFF) << 4; }

  /// The address of a byte along K, in one of the rows that M or N counts.
  [[nodiscard]] std::uint32_t k_major(std::uint32_t row, std::uint32_t byte) const {
    return swizzled(start + row / 8 * stride + row % 8 * width + byte / width * leading + byte % width, width);
  }

  /// The address of a byte along M or N, in one of the rows that K counts.
  [[nodiscard]] std::uint32_t mn_major(std::uint32_t row, std::uint32_t byte) const {
    const bool plain = width == piece_bytes;
    const std::uint32_t panels = byte / width * (plain ? stride : leading) + row / 8 * (plain ? leading : stride);
    return swizzled(start + panels + row % 8 * width + byte % width, width);
  }

  std::uint32_t start;
  std::uint32_t leading;
  std::uint32_t stride;
  /// Of the swizzle, or 16.
  std::uint32_t width;
};

/// Calls `put(index, k, value)` for `count` indices along M or N from `first`, counted from 0.
template <class Put>
void read_shared_operand(Warp& warp, Register bits, Type type, bool transposed, int first, int count, Put put) {
  if (std::ranges::count(warp[bits], warp[bits][0]) != warp_size) fail("a matrix descriptor differs between lanes");
  const Descriptor descriptor(warp[bits][0]);
  const Access access = warp.async_access(Use::read, warp.wgmma.agent, warp.wgmma.committed);
  const int size = type.bytes();
  const int run = piece_bytes / size;
  for (int index = 0; index < count; index += transposed ? run : 1) {
    for (int k = 0; k < k_bytes / size; k += transposed ? 1 : run) {
      const std::uint32_t address =
          transposed ? descriptor.mn_major(k, (first + index) * size) : descriptor.k_major(first + index, k * size);
      const Place place = locate_shared(*warp.block, address, piece_bytes, piece_bytes);
      place.shadow->record(place.address, piece_bytes, access, warp.observer(0));
      std::array<Word, 2> words{};
      std::memcpy(words.data(), place.data, piece_bytes);
      for (int i = 0; i < run; ++i) {
        const double value = to_double(type, type.element(words[2 * i / run], i % (run / 2)));
        put(transposed ? index + i : index, transposed ? k : k + i, value);
      }
    }
  }
}

void check_fenced(const Warp& warp, const Operand& operand) {
  for (const Register number : operand.registers) {
    if (warp.wgmma.fences == 0 || warp.wgmma.registers[number].fenced_after > warp.wgmma.fences) {
      fail("missing wgmma.fence: a register was written after the last one");
    }
  }
}

Step multiply(Warp& warp, In in, Mask /*lanes*/) {
  if (warp.block->warps.size() <= static_cast<std::size_t>(warp.index | 3))
    fail("wgmma needs a whole group of four warps");
  const int n = in.mode;
  const int k = k_bytes / in.source_type.bytes();
  const bool a_in_registers = in.operands[1].registers.size() > 1;
  const auto immediate = [&](std::size_t operand, int otherwise) {
    return operand < in.operands.size() ? static_cast<int>(warp[in.operands[operand].registers[0]][0]) : otherwise;
  };
  const bool accumulates = predicate(warp, in.operands[3], 0);
  const int sign = immediate(4, 1) * immediate(5, 1);
  check_fenced(warp, in.operands[0]);

  Matrix a(warp_rows, k);
  if (a_in_registers) {
    check_fenced(warp, in.operands[1]);
    for (const Register number : in.operands[1].registers)
      warp.wgmma.registers[number].read_until = warp.wgmma.committed + 1;
    a = read_a(warp, in.operands[1].registers, in.source_type, warp_rows, k);
  } else {
    read_shared_operand(warp, in.first[1], in.source_type, immediate(6, 0) != 0, warp.index % 4 * warp_rows, warp_rows,
                        [&](int row, int column, double value) { a.at(row, column) = value; });
  }
  Matrix b(k, n);
  read_shared_operand(warp, in.first[2], in.second_source_type, immediate(a_in_registers ? 6 : 7, 0) != 0, 0, n,
                      [&](int column, int row, double value) { b.at(row, column) = sign * value; });
  const std::vector<Register>& results = in.operands[0].registers;
  Matrix d = accumulates ? read_accumulator(warp, results, in.type, warp_rows, n) : Matrix(warp_rows, n);
  multiply_add(in.source_type, a, b, d);
  write_accumulator(warp, results, in.type, d, in.has(saturates));
  for (const Register number : results) warp.wgmma.registers[number].ready_after = warp.wgmma.committed + 1;
  return Step::next;
}

Step fence(Warp& warp, In /*in*/, Mask /*lanes*/) {
  ++warp.wgmma.fences;
  return Step::next;
}

Step commit(Warp& warp, In /*in*/, Mask /*lanes*/) {
  ++warp.wgmma.committed;
  return Step::next;
}

Step wait(Warp& warp, In in, Mask lanes) {
  WgmmaState& state = warp.wgmma;
  state.finished =
      std::max(state.finished, state.committed - std::min(state.committed, uniform(warp, in.first[0], lanes)));
  warp.clock.learn(state.agent, state.finished);
  return Step::next;
}

Handler decode_wgmma(Decoder& d) {
  Instruction& in = d.instruction;
  d.kernel.has_wgmma = true;
  d.take_aligned();
  if (d.take("fence")) return fence;
  if (d.take("commit_group")) return commit;
  if (d.take("wait_group")) return wait;
  d.require("mma_async");
  d.take_flag("satfinite", saturates);
  in.type = d.take_type();
  in.source_type = d.take_type();
  in.second_source_type = d.take_type();
  const std::string_view shape = d.take_numbered("m64n").value_or("");
  std::from_chars(shape.begin(), shape.end(), in.mode);
  const bool known = shape == fmt::format("{}k{}", in.mode, k_bytes / in.source_type.bytes());
  if (!known || in.mode % 8 != 0 || in.mode < 8 || in.mode > 256) fail("wgmma has no such shape");
  d.require_operands(4);
  d.require_registers(0, in.mode / 2 / elements_per_register(in.type));
  if (in.operands[1].registers.size() > 1) d.require_registers(1, 4);
  return multiply;
}

}  // namespace

void track_wgmma_registers(Warp& warp, const Instruction& instruction) {
  WgmmaState& state = warp.wgmma;
  const std::vector<Operand>& operands = instruction.operands;
  if (operands.empty()) return;
  const auto write = [&](Register number, WgmmaState::RegisterState value) {
    // A constant is made where it is moved.
    if (value.serial == 0) value.made_after = state.finished;
    if (state.registers[number].read_until > value.made_after && state.registers[number].serial != value.serial)
      fail("a register is written while a wgmma that has it as its first operand is still in flight");
    value.read_until = 0;
    state.registers[number] = value;
  };
  // The assembler makes one register of both sides of a plain move, so it only passes the marks on.
  if (instruction.opcode.starts_with("mov.") && operands[0].registers.size() * operands[1].registers.size() == 1) {
    return write(instruction.first[0], state.registers[instruction.first[1]]);
  }
  const bool has_result = !operands[0].is_address && (operands.size() > 1 && !instruction.opcode.starts_with("bar"));
  for (const Operand& operand : std::span(operands).subspan(has_result ? 1 : 0)) {
    for (const Register number : operand.registers) {
      if (state.registers[number].ready_after > state.finished) {
        fail("use of an asynchronous result before its wait: a wgmma's accumulator is still in flight");
      }
    }
  }
  if (!has_result || instruction.run == multiply) return;
  for (const Register number : operands[0].registers)
    write(number, {0, state.fences + 1, state.finished, ++state.values});
}

std::span<const Opcode> wgmma_opcodes() {
  static constexpr auto opcodes = std::to_array<Opcode>({{"wgmma", decode_wgmma}});
  return opcodes;
}

}  // namespace tilery::simulator
