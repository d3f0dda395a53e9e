// Joins multiplications to the additions that use them. Were it left to LLVM or the assembler, one use of a product
// might see it rounded and another not, and `s - max(s)` would miss zero. The additions of a reduction do not exist
// until the GPU's emitter orders them, so it fuses those itself, by the same rule.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/analysis/uses.hpp"
#include "ir/core/builder.hpp"
#include "ir/transforms/passes.hpp"

namespace tilery::ir {
namespace {

// For each addition or subtraction that becomes an `fma`, the position of the operand that it absorbs.
using Absorbed = std::unordered_map<const Op*, std::size_t>;

// The regions of reductions are left alone, since lanes that combine two values in either order must agree.
void choose_in(const Region& region, const Uses& uses, Absorbed& absorbed) {
  const std::unordered_set<const Op*> here(region.ops.begin(), region.ops.end());
  const auto can_absorb = [&](const Op* user) {
    return (user->code == Opcode::add || user->code == Opcode::sub) && user->lhs() != user->rhs() &&
           here.contains(user) && !absorbed.contains(user);
  };
  for (const Op* op : region.ops) {
    if (!op->is(trait::combines)) {
      for (const Region& inner : op->regions) choose_in(inner, uses, absorbed);
    }
    if (op->code != Opcode::mul) continue;
    const Value* product = op->result();
    const ElementType type = product->type.element;
    if (type != ElementType::f32 && type != ElementType::f64) continue;
    if (!std::ranges::all_of(uses.of(product), can_absorb)) continue;
    for (const Op* user : uses.of(product)) absorbed[user] = user->lhs() == product ? 0 : 1;
  }
}

}  // namespace

void fuse_multiply_adds(Function& function) {
  Absorbed absorbed;
  choose_in(function.body, Uses(function), absorbed);
  if (absorbed.empty()) return;
  Rewriter b(function);
  b.run([&](const Op& op) {
    const auto found = absorbed.find(&op);
    if (found == absorbed.end()) return;
    const std::size_t position = found->second;
    Values operands = op.operands[position]->producer()->operands;
    operands.push_back(op.operands[1 - position]);
    if (op.code == Opcode::sub) {
      Value*& subtracted = position == 0 ? operands.back() : operands.front();
      subtracted = b.apply(Opcode::neg, {subtracted});
    }
    b.replace({b.apply(Opcode::fma, operands)});
  });
  remove_dead(function);
}

}  // namespace tilery::ir
