// Finds long chains of elementwise operations on large tiles, which are emitted a strip of registers at a time. Given
// one whole operation after another, the assembler fails to reorder so much, and spills the tiles between them.
#include <algorithm>

#include "codegen/gpu/analysis/dataflow.hpp"
#include "codegen/gpu/emit/emitter.hpp"

namespace tilery::codegen::gpu {
namespace {

// The assembler copes with fewer elements in a thread, or with fewer instructions for each.
constexpr int least_chained_elements = 16;
constexpr int least_chained_instructions = 16;

// Roughly, for each element.
int instructions_of(const Emitter& e, const Op& op) {
  const bool is_routine = op.is(trait::math) || op.code == Opcode::div || op.code == Opcode::sqrt;
  return is_routine && !e.context.function.hints.fast_math ? 12 : 1;
}

struct ElementwiseChain {
  std::vector<const Op*> links;
  /// What stands among them but needs none of them, and so can come first.
  std::vector<const Op*> others;
  int instructions = 0;
};

ElementwiseChain chain_at_front(const Emitter& e, std::span<Op* const> ops) {
  const Type& tile = ops.front()->result()->type;
  ElementwiseChain chain;
  ValueSet made;
  const auto is_made = [&](const Value* x) { return made.contains(x); };
  for (const Op* op : ops) {
    if (works_singly(e, *op) && op->result()->type.with(tile.element) == tile) {
      chain.links.push_back(op);
      chain.instructions += instructions_of(e, *op);
      made.insert(op->result());
    } else if (op->is(trait::pure) && op->regions.empty() && std::ranges::none_of(op->operands, is_made)) {
      chain.others.push_back(op);
    } else {
      break;
    }
  }
  return chain;
}

}  // namespace

std::size_t emit_chain(Emitter& e, std::span<Op* const> ops) {
  const Op& first = *ops.front();
  if (!works_singly(e, first) || e.share(first.result()).count() < least_chained_elements) {
    e.run(first);
    return 1;
  }
  const ElementwiseChain chain = chain_at_front(e, ops);
  const std::size_t count = chain.links.size() + chain.others.size();
  if (chain.instructions < least_chained_instructions) {
    for (const Op* op : ops.first(count)) e.run(*op);
  } else {
    for (const Op* op : chain.others) e.run(*op);
    emit_in_strips(e, chain.links);
  }
  return count;
}

}  // namespace tilery::codegen::gpu
