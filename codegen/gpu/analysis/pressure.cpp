#include "codegen/gpu/analysis/pressure.hpp"

#include <algorithm>
#include <bit>
#include <ranges>
#include <unordered_set>

#include "codegen/gpu/target/roles.hpp"

namespace tilery::codegen::gpu {

bool is_made_where_used(const Value* x, int depth) {
  // The search does not remember what it has seen, so it must stay shallow.
  constexpr int deepest = 5;
  const Op* op = x->producer();
  if (op == nullptr) return false;
  if (op->code == Opcode::broadcast || op->code == Opcode::iota || op->code == Opcode::constant) return true;
  return op->is(trait::elementwise) && !is_float(x->type.element) && depth < deepest &&
         std::ranges::all_of(
             op->operands, [&](const Value* operand) { return is_made_where_used(operand, depth + 1); });
}

int parts(std::int64_t total, std::int64_t each, int least, int most) {
  const auto count = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(ir::ceil_div(total, each))));
  return static_cast<int>(std::clamp<std::int64_t>(count, least, most));
}

std::int64_t registers_of(const Type& type) {
  return type.layout
             ? ir::ceil_div(std::int64_t{ir::Registers(type.shape, *type.layout).count()} * size_of(type.element), 4)
             : 0;
}

std::int64_t registers_held(const Value* x) { return is_made_where_used(x) ? 0 : registers_of(x->type); }

ValueSet fleeting_tiles(const Region& region, const ir::Uses& uses) {
  ValueSet tiles;
  const auto is_free = [&](const Value* x) { return tiles.contains(x) || is_made_where_used(x); };
  for (const Op* op : region.ops) {
    if (!op->is(trait::elementwise) || op->is(trait::math) || !std::ranges::all_of(op->operands, is_free)) continue;
    const Op* user = uses.only(op->result());
    if (user != nullptr && user->is(trait::elementwise)) tiles.insert(op->result());
  }
  return tiles;
}

std::int64_t peak_registers(const Region& region, const Weight& weight, std::optional<Opcode> only) {
  std::unordered_set<const Value*> live;
  std::int64_t now = 0;
  const auto keep = [&](const Value* x) { now += live.insert(x).second ? weight(x) : 0; };
  std::ranges::for_each(region.yields, keep);
  std::int64_t peak = only ? 0 : now;
  for (Op* op : std::views::reverse(region.ops)) {
    for (const Value* result : op->results) now -= live.erase(result) > 0 ? weight(result) : 0;
    std::unordered_set<const Op*> inside = {op};
    for (const Region& inner : op->regions) ir::walk(inner, [&](const Op& each) { inside.insert(&each); });
    const auto keep_outer = [&](const Value* used) {
      if (!inside.contains(used->owner)) keep(used);
    };
    // What a loop's body takes from outside lives through all of it.
    for (Op* inner : op->is_loop() ? op->body().ops : std::vector<Op*>{}) ir::for_each_use(*inner, keep_outer);
    const Weight unless_live = [&](const Value* x) { return live.contains(x) ? 0 : weight(x); };
    for (const Region& inner : op->regions) {
      if (!only || ir::has_op(inner, *only)) peak = std::max(peak, now + peak_registers(inner, unless_live, only));
    }
    ir::for_each_use(*op, keep_outer);
    if (!only || op->code == only) peak = std::max(peak, now);
  }
  return peak;
}

int least_producer_registers(const ir::Function& function) {
  // Dividing 64 bits is a routine, with registers of its own.
  const auto divides_long = [](const Op& op) {
    return op.is(trait::divides) && bits_of(op.lhs()->type.element) == 64 && !op.rhs()->constant();
  };
  const Region* producers = producers_region(function);
  const bool computes =
      producers != nullptr && (needs_many_threads(*producers) || ir::any_op(*producers, divides_long));
  return computes ? Roles::of_computing_producers : Roles(function.schedule.value()).least_producer_registers;
}

}  // namespace tilery::codegen::gpu
