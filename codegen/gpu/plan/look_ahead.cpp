#include "codegen/gpu/plan/look_ahead.hpp"

#include <algorithm>
#include <map>

#include "ir/analysis/ranges.hpp"
#include "ir/analysis/uses.hpp"

namespace tilery::codegen::gpu {
namespace {

// With 1 KiB in each trip, a ring of 16 was 2.8 times as fast as loading one trip ahead, and a ring of 8 was 2.2 times.
// This many bytes still leave a multiprocessor 13 blocks.
constexpr std::int64_t recurrence_ring_bytes = 16 << 10;

// A few trips would not fill a ring, and one with a gather or an inner loop waits for memory anyway.
bool is_recurrence(const Op& loop, ir::Ranges& ranges) {
  const auto waits = [](const Op& op) { return op.is_loop() || op.code == Opcode::gather; };
  return loop.code == Opcode::for_ && ranges.of(loop.count()).most >= 16 && !ir::any_op(loop.body(), waits) &&
         std::ranges::any_of(loop.results, [](const Value* x) { return x->type.size() > 1; });
}

// A loop that carries a tile runs its trips in turn, so with small loads its speed is set by how many are in flight.
void copy_ahead_in_recurrences(Context& context, Loads& loads) {
  Schedule& schedule = context.function.schedule.value();
  const ir::Uses uses(context.function);
  ir::Ranges ranges(context.function);
  std::int64_t most_bytes = 0;
  ir::walk_collective(context.function.body, [&](const Op& loop) {
    if (!is_recurrence(loop, ranges)) return;
    std::vector<Op*> copied;
    std::int64_t bytes = 0;
    for (Op* op : loop.body().ops) {
      if (op->code != Opcode::load || op->result()->type.size() == 1) continue;
      bytes += bytes_of(op);
      // A halo would go through shared memory twice.
      const bool is_staged = std::ranges::count(uses.of(op->result()), Opcode::put, &Op::code) > 0;
      if (!is_staged && loads.why_not_copied_ahead(*op).empty()) copied.push_back(op);
    }
    if (copied.empty() || 8 * bytes > recurrence_ring_bytes) return;
    for (Op* load : copied) load->plan.engine = Engine::copy_ahead;
    most_bytes = std::max(most_bytes, bytes);
  });
  if (most_bytes == 0) return;
  const int hinted = context.function.hints.stages;
  schedule.stages = hinted != 0 ? hinted : 16 * most_bytes <= recurrence_ring_bytes ? 16 : 8;
}

}  // namespace

void load_small_ahead(const Loads& loads, const std::vector<Op*>& candidates, const Schedule& schedule,
                      bool (*suits)(const Op& loop)) {
  std::map<const Op*, std::int64_t> held_bytes;
  for (Op* load : candidates) {
    const Op* loop = loads.nesting.parent(load);
    if (!loads.can_load_ahead(*load) || !suits(*loop) || held_bytes[loop] + bytes_of(load) > 64L * schedule.threads())
      continue;
    held_bytes[loop] += bytes_of(load);
    load->plan.engine = Engine::load_ahead;
  }
}

// The loads of one trip are all that a warp has in flight. The assembler finds more by unrolling a loop, but only a
// short one, and not past a store or a barrier.
void look_ahead_without_products(Context& context) {
  Loads loads(context.function);
  if (context.schedule().cluster == 1) copy_ahead_in_recurrences(context, loads);
  std::vector<Op*> tiles = loads.all();
  std::erase_if(tiles, [&](const Op* load) {
    // Many threads hold each element of a tile that is broadcast to a larger one, and the cache has it anyway.
    const auto dwarfs_it = [&](const Op& op) {
      return op.code == Opcode::broadcast && op.result()->type.size() > 2 * load->result()->type.size();
    };
    const Op* loop = loads.nesting.parent(load);
    return load->code != Opcode::load || load->plan.engine == Engine::copy_ahead || loop == nullptr ||
           ir::any_op(loop->body(), dwarfs_it);
  });
  load_small_ahead(loads, tiles, context.schedule(),
                   [](const Op& loop) { return !ir::any_op(loop.body(), &Op::is_loop); });
}

}  // namespace tilery::codegen::gpu
