#include "codegen/gpu/ptx/workarounds.hpp"

#include <fmt/format.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <array>

namespace tilery::codegen::gpu {
namespace {

struct Replacement {
  /// An instruction is known by its start and its types, whatever modifiers stand between them.
  std::string_view start;
  std::string_view types;
  /// Its arguments are the three operands, the whole instruction, its start, and the first letter of its types.
  std::string_view text;
};

// The assembler may take two conversions from 64 to 32 bits for the same if their operands share the lower register.
// So the lower half is made to depend on the upper, through a zero that it cannot see: no grid is 65,536 blocks deep.
constexpr std::string_view narrowing =
    "\t{{ .reg .b32 low, high, zero; .reg .b64 whole; mov.b64 {{low, high}}, {1}; mov.u32 zero, %nctaid.z; "
    "shr.u32 zero, zero, 16; and.b32 zero, zero, high; xor.b32 low, low, zero; mov.b64 whole, {{low, high}}; "
    "{3} {0}, whole; }}\n";

// It packs 16-bit minima and maxima in pairs, and may pack a register that it has since chosen anew.
constexpr std::string_view wide_extreme =
    "\t{{ .reg .b16 a, b; .reg .b32 x, y; mov.b16 a, {1}; mov.b16 b, {2}; cvt.{5}32.{5}16 x, a; cvt.{5}32.{5}16 y, b; "
    "{4}.{5}32 x, x, y; cvt.u16.u32 {0}, x; }}\n";

// It converts a pair of 8-bit floats straight from a register's upper half, and garbles them if it later finds that
// register constant. With the pair in both halves it keeps them, and the copy is nearly always free.
constexpr std::string_view widening =
    "\t{{ .reg .b32 both; .reg .b16 low, high; mov.b32 both, {{{1}, {1}}}; mov.b32 {{low, high}}, both; "
    "{3} {0}, low; }}\n";

constexpr std::array<Replacement, 15> replacements = {{
    // It negates a 16-bit integer in 32 bits and then omits a later sign extension, so -(-32768) becomes 32768.
    {"\tneg", ".s16", "\tmul.lo.s16 {0}, {1}, -1;\n"},
    {"\tsub", ".s16", "\tmad.lo.s16 {0}, {2}, -1, {1};\n"},
    {"\tabs", ".s16", "\t{{ .reg .b16 negated; mul.lo.s16 negated, {1}, -1; max.s16 {0}, {1}, negated; }}\n"},
    // It takes a magnitude to be below 2^31, and so converts that of INT32_MIN as a signed number.
    {"\tabs", ".s32",
     "\t{{ .reg .b32 sign, flipped; shr.s32 sign, {1}, 31; xor.b32 flipped, {1}, sign; sub.s32 {0}, flipped, sign; "
     "}}\n"},
    {"\tmin", ".u16", wide_extreme},
    {"\tmin", ".s16", wide_extreme},
    {"\tmax", ".u16", wide_extreme},
    {"\tmax", ".s16", wide_extreme},
    {"\tcvt", ".f32.f64", narrowing},
    {"\tcvt", ".s32.f64", narrowing},
    {"\tcvt", ".u32.f64", narrowing},
    {"\tcvt", ".f32.s64", narrowing},
    {"\tcvt", ".f32.u64", narrowing},
    {"\tcvt", ".f16x2.e4m3x2", widening},
    {"\tcvt", ".f16x2.e5m2x2", widening},
}};

std::string_view take(std::string_view& text, std::string_view ends) {
  const std::string_view first = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(std::min(text.size(), first.size() + 1));
  return first;
}

void copy_incoming_predicates(llvm::PHINode& phi) {
  auto* type = llvm::FunctionType::get(phi.getType(), {phi.getType()}, false);
  auto* copy = llvm::InlineAsm::get(type, "mov.pred $0, $1;", "=b,b", false);
  for (llvm::BasicBlock* from : phi.blocks()) {
    llvm::Value* value = phi.getIncomingValueForBlock(from);
    if (!llvm::isa<llvm::Constant>(value))
      phi.setIncomingValueForBlock(from, llvm::IRBuilder<>(from->getTerminator()).CreateCall(copy, {value}));
  }
}

}  // namespace

void separate_merged_predicates(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::BasicBlock& block : function) {
      for (llvm::PHINode& phi : block.phis()) {
        if (phi.getType()->isIntegerTy(1)) copy_incoming_predicates(phi);
      }
    }
  }
}

std::string avoid_assembler_faults(std::string_view ptx) {
  std::string result;
  while (!ptx.empty()) {
    std::string_view line = take(ptx, "\n");
    const std::string_view instruction = line.substr(0, line.find(' '));
    const auto* found = std::ranges::find_if(replacements, [&](const Replacement& each) {
      return instruction.starts_with(each.start) && instruction.ends_with(each.types);
    });
    if (found == replacements.end()) {
      result.append(line) += '\n';
      continue;
    }
    line.remove_prefix(instruction.size());
    const std::array operands = {take(line, ",;"), take(line, ",;"), take(line, ",;")};
    result += fmt::format(fmt::runtime(found->text), operands[0], operands[1], operands[2], instruction, found->start,
                          found->types[1]);
  }
  return result;
}

}  // namespace tilery::codegen::gpu
