#include "codegen/gpu/workarounds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace tilery::codegen::gpu {
namespace {

struct Replacement {
  std::string_view instruction;
  /// With the instruction's operands, by number.
  std::string_view text;
};

// CUDA 13.0 negates a 16-bit integer in 32 bits and then omits a later sign extension, so -(-32768) becomes 32768.
constexpr std::array<Replacement, 3> replacements = {{
    {"\tneg.s16", "\tmul.lo.s16 {0}, {1}, -1;\n"},
    {"\tsub.s16", "\tmad.lo.s16 {0}, {2}, -1, {1};\n"},
    {"\tabs.s16", "\t{{ .reg .b16 negated; mul.lo.s16 negated, {1}, -1; max.s16 {0}, {1}, negated; }}\n"},
}};

std::string_view take(std::string_view& text, std::string_view ends) {
  const std::string_view first = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(std::min(text.size(), first.size() + 1));
  return first;
}

}  // namespace

std::string avoid_assembler_faults(std::string_view ptx) {
  std::string result;
  while (!ptx.empty()) {
    std::string_view line = take(ptx, "\n");
    const auto* found = std::ranges::find(replacements, line.substr(0, line.find(' ')), &Replacement::instruction);
    if (found == replacements.end()) {
      result.append(line) += '\n';
      continue;
    }
    line.remove_prefix(found->instruction.size());
    const std::array operands = {take(line, ",;"), take(line, ",;"), take(line, ",;")};
    result += fmt::format(fmt::runtime(found->text), operands[0], operands[1], operands[2]);
  }
  return result;
}

}  // namespace tilery::codegen::gpu
