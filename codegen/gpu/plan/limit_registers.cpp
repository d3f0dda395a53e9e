// The assembler sees one thread's code, and chooses its registers without knowing how many blocks ought to be resident.
#include <algorithm>

#include "codegen/gpu/analysis/dataflow.hpp"
#include "codegen/gpu/analysis/pressure.hpp"
#include "codegen/gpu/analysis/storage.hpp"
#include "codegen/gpu/passes.hpp"
#include "codegen/gpu/target/roles.hpp"
#include "ir/analysis/effects.hpp"

namespace tilery::codegen::gpu {
namespace {

// Blocks that wait at reductions need others beside them, so a multiprocessor should hold as many as it can. Left
// alone, the assembler may take the few registers more that cost it one.
int limit_for_waiting(std::int64_t needed, const Schedule& schedule) {
  const auto blocks =
      static_cast<int>(multiprocessor_registers / schedule.threads() / ir::round_up(needed, register_granule));
  return blocks > 1 ? registers_for_each_of(blocks * schedule.threads()) : 0;
}

// Where shared memory keeps the blocks few, a thread may as well have its full share of the registers.
int limit_by_shared_memory(const Context& context) {
  // Ample for addresses and fragments. A kernel that needs more is better left to the assembler.
  constexpr int temporaries = 128;
  const std::int64_t bytes = shared_bytes_of(context.function);
  int blocks = 1;
  while (blocks < 32 && bytes <= context.target.shared_bytes_for_each_of(blocks + 1)) ++blocks;
  const int share =
      registers_for_each_of(static_cast<int>(ir::round_up(blocks * context.schedule().threads(), warp_group_size)));
  return share >= peak_registers(context.function.body) + temporaries ? share : 0;
}

int limit_for(const Context& context) {
  const Region& body = context.function.body;
  const Schedule& schedule = context.schedule();
  if (schedule.is_specialised()) return Roles(schedule).registers_at_launch;
  // Addresses, masks and the steps of one element's arithmetic, which `peak_registers` does not count.
  constexpr std::int64_t temporaries = 12;
  const int most = registers_for_each_of(static_cast<int>(ir::round_up(schedule.threads(), warp_group_size)));
  // At 80, a multiprocessor already holds 768 threads. A lower limit would risk spills for little more.
  if (schedule.cluster > 1 && !ir::any_op(body, [](const Op& op) { return op.is(trait::control); }))
    return limit_for_waiting(std::max<std::int64_t>(peak_registers(body) + temporaries, 80), schedule);
  // The assembler would spill to fit more blocks. That does not help a loop of ordinary multiplications, nor a stream
  // of atomics, whose rate is the L2 cache's.
  if (ir::any_op(body, [](const Op& op) { return op.is(trait::tensor_core); }))
    return ir::any_op(body, [](const Op& op) { return op.code == Opcode::store_add; })
               ? most
               : limit_by_shared_memory(context);
  if (const std::int64_t held = peak_registers(body, registers_held, Opcode::reduce_in_warp);
      held > 96 && schedule.threads() == warp_group_size && !has_loop(body))
    return limit_for_waiting(std::max<std::int64_t>(held + temporaries, 168), schedule);
  constexpr int many_atomics = 16;
  int atomics = 0;
  ir::walk(body, [&](const Op& op) { atomics += op.code == Opcode::atomic_add && !ir::is_local(op.array()); });
  return schedule.stages > 1 || atomics >= many_atomics ? most : 0;
}

// Producers get what the others can spare. One thread that only starts TMA has use for few, and can do with the least.
int limit_for_producers(const ir::Function& function, const Op& op) {
  const Roles roles(function.schedule.value());
  if (!roles.moves_registers) return 0;
  // For addresses and the steps of one element's arithmetic.
  constexpr int temporaries = 40;
  const bool is_alone = !needs_many_threads(op.regions[0]);
  // A product holds its first operand for as long as it runs.
  std::int64_t held = 0;
  ir::walk(op.regions[1], [&](const Op& each) {
    held = std::max(held, each.code == Opcode::wgmma ? registers_of(each.lhs()->type) : 0);
  });
  const std::int64_t needed = peak_registers(op.regions[1]) + held + temporaries;
  int limit = is_alone ? Roles::of_computing_producers : roles.registers_at_launch - register_granule;
  const int least = least_producer_registers(function);
  while (limit > least && roles.consumer_registers(limit) <= needed) limit -= register_granule;
  return limit;
}

}  // namespace

void limit_registers(Context& context) {
  Schedule& schedule = context.function.schedule.value();
  schedule.registers = limit_for(context);
  for (const Op* op : context.function.body.ops) {
    if (op->code == Opcode::roles) schedule.producer_registers = limit_for_producers(context.function, *op);
  }
}

}  // namespace tilery::codegen::gpu
