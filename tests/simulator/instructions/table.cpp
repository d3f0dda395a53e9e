#include "tests/simulator/instructions/table.hpp"

#include <algorithm>
#include <unordered_map>

#include "tests/simulator/fault.hpp"
#include "tests/simulator/machine/races.hpp"

namespace tilery::simulator {

void decode(Kernel& kernel, Instruction& instruction) {
  static const auto* const table = [] {
    auto* rows = new std::unordered_map<std::string_view, std::vector<Opcode>>;
    for (const auto group :
         {integer_opcodes, float_opcodes, move_opcodes, memory_opcodes, control_opcodes, warp_opcodes, barrier_opcodes,
          mbarrier_opcodes, copy_opcodes, bulk_copy_opcodes, matrix_opcodes, wgmma_opcodes}) {
      for (const Opcode& opcode : group()) (*rows)[opcode.name].push_back(opcode);
    }
    return rows;
  }();
  if (kernel.code.size() > Access::most_instructions)
    fail("the kernel has more than {} instructions", Access::most_instructions);
  if (const auto rows = table->find(instruction.opcode.substr(0, instruction.opcode.find('.'))); rows != table->end()) {
    for (const Opcode& opcode : rows->second) {
      Decoder decoder(kernel, instruction);
      instruction.run = opcode.decode(decoder);
      if (instruction.run == nullptr) continue;
      if (!decoder.modifiers().empty()) fail("unknown modifier `.{}`", decoder.modifiers().front());
      return;
    }
  }
  fail("unknown instruction `{}`", instruction.opcode);
}

Decoder::Decoder(Kernel& owner, Instruction& decoded) : kernel(owner), instruction(decoded) {
  std::string_view rest = decoded.opcode;
  name_ = rest.substr(0, rest.find('.'));
  for (rest.remove_prefix(name_.size()); !rest.empty(); rest.remove_prefix(1 + modifiers_.back().size())) {
    modifiers_.push_back(rest.substr(1, rest.find('.', 1) - 1));
  }
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

void Decoder::require(std::string_view modifier) { require_any({modifier}); }

int Decoder::take_any(std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find_if(choices, [&](std::string_view choice) { return take(choice); });
  return found == choices.end() ? -1 : static_cast<int>(found - choices.begin());
}

int Decoder::require_any(std::initializer_list<std::string_view> choices) {
  const int choice = take_any(choices);
  if (choice < 0) fail("expected a modifier such as `.{}`", *choices.begin());
  return choice;
}

std::optional<std::string_view> Decoder::take_numbered(std::string_view prefix) {
  for (const std::string_view modifier : modifiers_) {
    if (modifier.starts_with(prefix) && modifier.find_first_of("0123456789", prefix.size()) == prefix.size()) {
      take(modifier);
      return modifier.substr(prefix.size());
    }
  }
  return std::nullopt;
}

void Decoder::take_flag(std::string_view modifier, std::uint32_t flag) {
  if (take(modifier)) instruction.flags |= flag;
}

Type Decoder::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const auto type = Type::named(modifier)) {
      take(modifier);
      return *type;
    }
  }
  fail("a type is missing or unknown");
}

Space Decoder::take_space() {
  if (take("global")) return Space::global;
  if (take_any({"shared", "shared::cta", "shared::cluster"}) >= 0) return Space::shared;
  if (take("local")) return Space::local;
  return take_any({"param", "param::entry", "param::func"}) >= 0 ? Space::parameter : Space::generic;
}

void Decoder::take_rounding() {
  instruction.rounding = static_cast<Rounding>(std::max(take_any({"rn", "rna", "rz", "rm", "rp"}), 0));
  instruction.flush = take("ftz");
}

bool Decoder::take_order_and_scope() {
  take_any({"cta", "cluster", "gpu", "sys"});
  return take_any({"relaxed", "acquire", "release", "acq_rel", "volatile"}) >= 0;
}

void Decoder::take_cache_hints() {
  take_any({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  std::erase_if(modifiers_, [](std::string_view each) { return each.starts_with("L1::") || each.starts_with("L2::"); });
}

void Decoder::take_aligned() {
  require("sync");
  require("aligned");
  instruction.aligned = true;
}

void Decoder::require_operands(std::size_t least) const {
  if (instruction.operands.size() < least) fail("expected {} operands, found {}", least, instruction.operands.size());
}

void Decoder::require_registers(std::size_t operand, std::size_t count) const {
  require_operands(operand + 1);
  const std::size_t found = instruction.operands[operand].registers.size();
  if (found != count) fail("expected {} registers in operand {}, found {}", count, operand, found);
}

void Decoder::note_store(Space space, int bytes) {
  if (space == Space::generic || space == Space::shared) kernel.shared_grain = std::min(kernel.shared_grain, bytes);
  if (space == Space::generic || space == Space::global) kernel.global_grain = std::min(kernel.global_grain, bytes);
}

}  // namespace tilery::simulator
