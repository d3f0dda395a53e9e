#include "codegen/gpu/layouts.hpp"
#include "codegen/gpu/operands.hpp"
#include "codegen/gpu/passes/passes.hpp"
#include "codegen/gpu/swizzle.hpp"

namespace tilery::codegen::gpu {
namespace {

// A store by TMA lands late, and no barrier waits for it.
std::string why_not_staged(const ir::Function& function, ir::Ranges& ranges, const Op& store) {
  if (std::string why = why_not_mappable(function, ranges, store); !why.empty()) return why;
  const Access access = analyse_access(function, ranges, store);
  if (access.axis != 1) return "its rows are not contiguous";
  if (!access.whole) return "its array's rows do not end on 16 bytes";
  // So a tile that starts before the array, which TMA refuses, lies wholly outside it.
  if (!starts_on_tile(ranges, store)) return "it does not start at a multiple of its shape";
  const ir::Effects effects(function);
  const bool ordered = ir::any_op(function.body, [&](const Op& other) {
    const bool accesses = other.is(trait::reads) || other.is(trait::writes);
    return &other != &store && accesses &&
           (ir::releases(other) || effects.may_alias(other.operands[0], store.operands[0]));
  });
  return ordered ? "another access may have to follow it" : "";
}

}  // namespace

void stage_stores(Context& context) {
  if (!context.schedule.staged_stores) return;
  ir::Ranges ranges(context.function);
  Region top;
  Builder b(context.function, top);
  ir::walk(context.function.body, [&](Op& op) {
    if (op.code != Opcode::store || !is_row_fragments(op.operands[1]->type, context.schedule.warps)) return;
    const std::string why = why_not_staged(context.function, ranges, op);
    context.remark(op, why.empty() ? "by TMA" : "not by TMA, because " + why);
    if (!why.empty()) return;
    // Each warp has two slots of 16 rows by one panel, so that it fills one while the other leaves.
    Type slot = operand_slot(op.operands[1]->type, 1);
    slot.shape = {16, slot.swizzle.panel_bytes / size_of(slot.element)};
    op.code = Opcode::tma_store;
    op.operands.insert(op.operands.begin() + 2, new_buffer(b, slot, 2 * context.schedule.warps));
  });
  std::vector<Op*>& ops = context.function.body.ops;
  ops.insert(ops.begin(), top.ops.begin(), top.ops.end());
}

}  // namespace tilery::codegen::gpu
