#include <algorithm>

#include "codegen/gpu/layouts.hpp"
#include "codegen/gpu/passes/passes.hpp"
#include "ir/passes.hpp"
#include "ir/uses.hpp"

namespace tilery::codegen::gpu {
namespace {

Value* padded(Builder& b, Value* x, std::int64_t rows, std::int64_t columns) {
  for (const auto& [axis, multiple] : {std::pair{x->type.rank() - 2, rows}, std::pair{x->type.rank() - 1, columns}}) {
    Type zeros = x->type;
    zeros.shape[axis] = ir::round_up(zeros.shape[axis], multiple) - zeros.shape[axis];
    if (zeros.shape[axis] > 0) x = b.concat({x, b.constant(zeros, 0)}, axis);
  }
  return x;
}

// The tensor cores take whole instructions, and fp8 only from sm_89 on.
Value* legal_product(Builder& b, const Op& op, const Target& target) {
  Values x = op.operands;
  if (is_float(x[0]->type.element) && size_of(x[0]->type.element) == 1 && target.capability < 89) {
    for (const int i : {0, 1}) x[i] = b.cast(x[i], ElementType::f16);
  }
  const Instruction instruction(x[0]->type.element);
  const int columns = is_integer(x[0]->type.element) ? 16 : instruction.columns;
  x = {padded(b, x[0], instruction.rows, instruction.depth), padded(b, x[1], instruction.depth, columns),
       padded(b, x[2], instruction.rows, columns)};
  Value* sum = b.value(Opcode::mma, x[2]->type, x);
  const Shape& shape = op.result()->type.shape;
  for (int axis = 0; axis < std::ssize(shape); ++axis) sum = b.slice(sum, axis, 0, shape[axis]);
  return sum;
}

Value* transposed(Builder& b, Value* x) {
  return b.value(Opcode::permute, {x->type.element, {x->type.shape[1], x->type.shape[0]}}, {x}, {1, 0});
}

// `wgmma` takes only its first operand from registers. If the first comes straight from memory and the second is
// computed, as when weights are scaled, the transposed product spares the second a trip through shared memory.
Value* with_computed_operand_first(Builder& b, const Op& op) {
  const Type& sum = op.result()->type;
  const Op* computed = op.operands[1]->producer();
  const bool helps = op.operands[0]->producer(Opcode::load) != nullptr && computed != nullptr &&
                     computed->is(trait::elementwise) && size_of(op.operands[1]->type.element) == 2 &&
                     op.operands[2]->is_argument;
  if (!helps || sum.rank() != 2 || sum.shape[1] % 64 != 0 || sum.shape[0] % 8 != 0 ||
      op.operands[1]->type.shape[0] % 16 != 0)
    return nullptr;
  const Values x = {transposed(b, op.operands[1]), transposed(b, op.operands[0]), transposed(b, op.operands[2])};
  return transposed(b, b.value(Opcode::mma, x[2]->type, x));
}

// A sum that is transposed at the top of each trip, and back at the end, is better carried transposed.
void carry_transposed(ir::Rewriter& b, const ir::Uses& uses, Op& loop) {
  Region& body = loop.regions[0];
  Values results = loop.results;
  std::vector<std::size_t> turned;
  for (std::size_t i = 0; i < results.size(); ++i) {
    Value* carried = loop.carried()[i];
    const Op* there = uses.only(carried);
    const Op* back = body.yields[i]->producer(Opcode::permute);
    const auto transposes = [](const Op* op) {
      return op != nullptr && op->code == Opcode::permute && op->attributes == ir::Attributes{1, 0};
    };
    if (!transposes(there) || !transposes(back)) continue;
    Value*& initial = loop.operands[loop.operands.size() - results.size() + i];
    initial = transposed(b, initial);
    carried->type = results[i]->type = initial->type;
    body.yields[i] = back->operands[0];
    ir::for_each_use(loop, [&](Value*& used) { used = used == there->result() ? carried : used; });
    turned.push_back(i);
  }
  if (turned.empty()) return;
  b.append(loop);
  for (const std::size_t i : turned) results[i] = transposed(b, results[i]);
  b.replace(results);
}

// The last element of a scan. The other prefixes are never computed, since nothing uses their registers.
Values ordered_reduction(Builder& b, const Op& op) {
  Op& scan = b.op(Opcode::scan, ir::types_of(op.operands), op.operands, {op.axis(), 0});
  ir::Substitution renamed;
  b.clone_region(op.regions[0], scan, renamed);
  Values results = scan.results;
  for (Value*& x : results) x = b.slice(x, op.axis(), x->type.shape[op.axis()] - 1, 1);
  return results;
}

// An exit at the top level becomes a branch around the rest, which a persistent block can come back from.
void guard_instead_of_exiting(ir::Function& function) {
  std::vector<Op*>& ops = function.body.ops;
  const auto is_exit = [](const Op* op) { return op->code == Opcode::exit_if; };
  if (std::ranges::count_if(ops, is_exit) > 8) return;
  for (auto i = std::ssize(ops); i-- > 0;) {
    const Op& exit = *ops[i];
    if (!is_exit(&exit)) continue;
    const std::vector<Op*> rest(ops.begin() + i + 1, ops.end());
    ops.resize(i);
    Builder b(function, function.body, exit.location);
    b.when(b.apply(Opcode::not_, exit.operands), [&](Builder& inner) { inner.region().ops = rest; });
  }
}

}  // namespace

void legalise(Context& context) {
  guard_instead_of_exiting(context.function);
  const bool may_swap = context.target.has_wgmma() && context.function.hints.warps == 0;
  ir::Rewriter b(context.function);
  b.run([&](const Op& op) {
    if (op.code == Opcode::mma && has_tensor_cores(op.operands[0]->type.element)) {
      Value* swapped = may_swap ? with_computed_operand_first(b, op) : nullptr;
      b.replace({swapped != nullptr ? swapped : legal_product(b, op, context.target)});
    } else if (op.code == Opcode::reduce && op.attributes[1] == 0) {
      context.remark(op, "combines in order, since its function is not seen to commute");
      b.replace(ordered_reduction(b, op));
    }
  });
  const ir::Uses uses(context.function);
  ir::Rewriter loops(context.function);
  loops.run([&](Op& op) {
    if (op.is_loop()) carry_transposed(loops, uses, op);
  });
  ir::remove_dead(context.function);
}

}  // namespace tilery::codegen::gpu
