// Unrolls a short loop where that gives its moves known places: one that takes a row after another from a tile, which
// would go through shared memory at every trip, and one that slides a window over an array, whose loads can then share
// their data.
#include <algorithm>
#include <array>

#include "codegen/gpu/analysis/access.hpp"
#include "codegen/gpu/analysis/dataflow.hpp"
#include "codegen/gpu/analysis/storage.hpp"
#include "codegen/gpu/passes.hpp"

namespace tilery::codegen::gpu {
namespace {

constexpr std::int64_t most_trips = 64;
// Over all trips: some thousands of instructions for each of 256 threads, which the assembler takes in about a second.
constexpr std::int64_t most_elements = 1 << 21;
constexpr std::int64_t most_operations = 2048;

bool takes_by_counter(const Op& loop, const Op& op) {
  if (op.code != Opcode::take || op.result()->type.shape[op.axis()] != 1) return false;
  const auto is_known = [&](const Value* x) {
    return x == loop.counter() || x == loop.count() ||
           (x->producer() != nullptr &&
            (x->owner->is(trait::elementwise) || x->owner->code == Opcode::broadcast || x->constant()));
  };
  return std::ranges::all_of(dependencies_of({op.indices()}), is_known);
}

bool is_splat(const Value* x) {
  return x->producer(Opcode::broadcast) != nullptr && x->owner->input()->type.size() == 1;
}

bool moves_with(const Value* x, const Value* counter, int depth = 0) {
  constexpr int deepest = 10;
  constexpr std::array passing = {Opcode::add,   Opcode::sub,       Opcode::minimum, Opcode::maximum,
                                  Opcode::where, Opcode::broadcast, Opcode::reshape};
  const Op* op = x->producer();
  if (op == nullptr || depth > deepest || std::ranges::count(passing, op->code) == 0) return x == counter;
  return std::ranges::any_of(op->operands,
                             [&](const Value* operand) { return moves_with(operand, counter, depth + 1); });
}

bool slides_by_counter(const Op& loop, const Op& op) {
  if ((op.code != Opcode::load && op.code != Opcode::gather) || op.result()->type.size() < least_staged_slice)
    return false;
  for (int along = 0; along < std::ssize(op.at()); ++along) {
    const Value* position = op.at()[along];
    const bool is_long = op.code == Opcode::gather ? !is_splat(position) : is_along(op, along);
    if (is_long && moves_with(position, loop.counter())) return true;
  }
  return false;
}

bool is_worth_unrolling(const Op& loop) {
  const auto count = loop.code == Opcode::for_ ? loop.count()->constant() : std::nullopt;
  if (!count || count->bits > most_trips) return false;
  std::int64_t elements = 0;
  std::int64_t operations = 0;
  ir::walk(loop.body(), [&](const Op& op) {
    ++operations;
    elements += op.is(trait::elementwise) || op.code == Opcode::mma ? op.result()->type.size() : 0;
  });
  return elements * count->bits <= most_elements && operations * count->bits <= most_operations &&
         std::ranges::any_of(loop.body().ops, [&](const Op* op) {
           return takes_by_counter(loop, *op) ||
                  (slides_by_counter(loop, *op) && !ir::has_op(loop.body(), Opcode::mma));
         });
}

}  // namespace

void unroll(Context& context) {
  bool changed = false;
  ir::Rewriter b(context.function);
  b.run([&](const Op& loop) {
    if (!is_worth_unrolling(loop)) return;
    context.remark(loop, "unrolled, so that its moves have known places");
    Values carried(loop.initial().begin(), loop.initial().end());
    for (std::int64_t trip = 0; trip < loop.count()->constant()->bits; ++trip) {
      ir::Substitution renamed;
      renamed.add(loop.counter(), b.index(trip));
      renamed.add(loop.carried(), carried);
      for (const Op* op : loop.body().ops) b.clone(*op, renamed);
      carried = renamed(loop.body().yields);
    }
    b.replace(carried);
    changed = true;
  });
  if (changed) simplify(context);
}

}  // namespace tilery::codegen::gpu
