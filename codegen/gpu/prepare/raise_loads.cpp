// The assembler moves no load past a barrier, so one that follows a reduction would wait for memory a second time.
#include <algorithm>

#include "codegen/gpu/analysis/dataflow.hpp"
#include "codegen/gpu/passes.hpp"
#include "ir/transforms/raise.hpp"

namespace tilery::codegen::gpu {
namespace {

bool is_scalar_work(const Op& op) {
  return op.is(trait::pure) &&
         std::ranges::all_of(op.results, [](const Value* x) { return !x->type.is_tile() || x->type.is_scalar(); });
}

// What all blocks read is in the cache.
bool differs_by_block(const Op& load) {
  return std::ranges::any_of(dependencies_of(load.operands),
                             [](const Value* x) { return x->producer(Opcode::block) != nullptr; });
}

}  // namespace

void raise_loads(Context& context) {
  ir::Function& function = context.function;
  std::vector<Op*>& ops = function.body.ops;
  auto first = std::ranges::find(ops, Opcode::reduce, &Op::code);
  // Larger tiles have no registers to spare.
  constexpr std::int64_t most_bytes = 16 << 10;
  if (first == ops.end() || (*first)->inputs().front()->type.bytes() > 2 * most_bytes ||
      ir::has_op(function.body, Opcode::mma))
    return;

  const ir::Effects effects(function);
  const auto last =
      std::find_if(first, ops.end(), [](const Op* op) { return op->is(trait::control) || op->is(trait::effect); });
  const Op& reduction = **first;
  std::int64_t room = most_bytes;
  for (const Op* op : std::vector(first, last)) {
    if (op->code != Opcode::load || !effects.is_movable(*op) || op->result()->type.bytes() > room) continue;
    if (differs_by_block(*op) && ir::raise(function.body, *op, reduction, is_scalar_work))
      room -= op->result()->type.bytes();
  }
}

}  // namespace tilery::codegen::gpu
