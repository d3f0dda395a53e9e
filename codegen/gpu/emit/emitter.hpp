// Turns the lower IR into one thread's program. Every choice has been made by now: this only spells them out.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "abi/launch_plan.hpp"
#include "codegen/gpu/analysis/route.hpp"
#include "codegen/gpu/emit/arithmetic.hpp"
#include "codegen/gpu/emit/thread_code.hpp"
#include "codegen/gpu/target/context.hpp"
#include "ir/analysis/ranges.hpp"
#include "ir/analysis/uses.hpp"

namespace tilery::codegen::gpu {

/// A tile's shape and layout as the running thread sees them.
class Share {
 public:
  Share(const Type& type, Reg thread);

  const Type type;
  const Layout layout;
  const ir::Registers registers;

  [[nodiscard]] int count() const { return registers.count(); }
  /// The thread's origin along an axis, from its digits at `first_digit` and above.
  [[nodiscard]] Reg origin(int axis, std::size_t first_digit = 0) const;
  [[nodiscard]] Reg digit(std::size_t i) const { return thread_ / layout.place(i) % layout.digits[i].size; }
  /// Whether the register at this offset is not padding.
  [[nodiscard]] Reg holds(int axis, std::int64_t offset) const;
  [[nodiscard]] Reg holds(const ir::Coordinates& offset) const;
  /// Whether this is the first of the threads that hold the same elements.
  [[nodiscard]] Reg is_owner() const;

  /// The registers in runs of `width` along an axis; with an axis of -1, one by one.
  [[nodiscard]] std::vector<std::vector<int>> runs(int axis, int width) const;
  /// The axis along which the thread holds neighbours, or -1. Narrow ones arrive packed, and are best kept so.
  [[nodiscard]] int packed_axis() const;

 private:
  Reg thread_;
  mutable std::map<std::pair<int, std::size_t>, Reg> origins_;
};

/// An array's registers.
struct ArrayRegs {
  Reg address;
  Regs extents;
  /// In elements.
  Regs strides;
  int element_bytes = 0;

  [[nodiscard]] Reg byte_stride(std::size_t axis) const { return strides[axis] * element_bytes; }
};

/// A slot's, or a ring's first slot's.
struct SlotRegs {
  Reg address;
  /// Its "full" mbarrier, which the "empty" one follows. Zero if it has none.
  Reg barrier;
  Reg paired;
};

class Emitter {
 public:
  Emitter(const Context& context, ThreadCode& code, LaunchPlan& plan, std::unordered_map<const Op*, int> tensor_maps);

  const Context& context;
  ThreadCode& code;
  LaunchPlan& plan;
  Arithmetic arithmetic;
  ir::Ranges ranges;
  const ir::Uses uses;
  Router router;
  /// The threads that run the present region: those that compute, or the producers.
  Schedule team;
  /// Whether those are the producers, and whether a single thread stands for them.
  bool is_producing = false;
  bool is_alone = false;
  /// Within a `per_element`, where each lane goes its own way.
  bool is_in_element = false;
  /// Its number among the threads that a tile is spread over.
  Reg thread;
  Reg lane;
  /// In its team, and known to be the same in all lanes.
  Reg warp;
  Regs block;

  Regs& operator[](const Value* value) { return values_[value->id]; }
  Reg scalar(const Value* value) { return values_[value->id][0]; }
  ArrayRegs array(const Value* value);
  void set(const Value* value, const ArrayRegs& array);
  /// A value as the fewest registers, so that narrow elements do not take one each; and back, from the front of
  /// `words`.
  Regs words_of(const Value* value);
  void take_words(const Value* value, std::span<const Reg>& words);
  SlotRegs slot(const Value* value) { return {(*this)[value][0], (*this)[value][1], (*this)[value][2]}; }
  void set(const Value* value, const SlotRegs& slot) { (*this)[value] = {slot.address, slot.barrier, slot.paired}; }
  Share share(const Value* value) const { return {value->type, thread}; }
  Reg tensor_map(const Op& op) { return code.tensor_map(tensor_maps_.at(&op)); }
  /// The variables that hold a ring's next slot and its parity.
  const Regs& position_in(const Value* ring);

  /// `mode` is "bfly" or "idx".
  Reg shuffle(Reg x, const char* mode, Reg operand);
  /// Follows any loop of atomics that lanes may leave at different times. The hardware does not wait for the last of
  /// them, and the assembler, left to guard each later shuffle, may miss those that it moves across a barrier.
  void rejoin_lanes();
  void run(const Region& region);
  void run(const Op& op);

 private:
  std::vector<Regs> values_;
  std::unordered_map<const Op*, int> tensor_maps_;
  std::unordered_map<const Value*, Regs> positions_;
};

Regs picked(const Regs& regs, const std::vector<int>& which);

// Each family of operations is in a file of its own.
void emit_prologue(Emitter& e);
void emit_early_start(Emitter& e, const Op& op);
void emit_control(Emitter& e, const Op& op);
void emit_per_element(Emitter& e, const Op& op);
void emit_local(Emitter& e, const Op& op);
void emit_debug(Emitter& e, const Op& op);
void emit_elementwise(Emitter& e, const Op& op);
void emit_move(Emitter& e, const Op& op);
void emit_combining(Emitter& e, const Op& op);
void emit_global(Emitter& e, const Op& op);
void emit_atomic(Emitter& e, const Op& op);
void emit_shared(Emitter& e, const Op& op);
void emit_product(Emitter& e, const Op& op);
void emit_ring(Emitter& e, const Op& op);
void emit_tma(Emitter& e, const Op& op);

/// Whether it is one for `emit_atomic`.
bool needs_atomics(const Op& op);

/// Emits the first of these operations, or more if it starts a chain of elementwise ones. Returns how many.
std::size_t emit_chain(Emitter& e, std::span<Op* const> ops);
/// Whether it is an elementwise operation that makes each register without regard to the others.
bool works_singly(const Emitter& e, const Op& op);
/// For such operations, of one shape and layout: all of them for a few registers, and then for the next few.
void emit_in_strips(Emitter& e, std::span<const Op* const> chain);

/// The quotients of a `float` division whose right operand holds only these few distinct registers.
Regs divide_by_few(Emitter& e, const Op& op, const Regs& divisors);
/// Whether it is a `sin` or a `cos` that needs no math library, and one element of such a one.
bool is_moderate_sine(Emitter& e, const Op& op);
Reg moderate_sine(Emitter& e, Opcode code, Reg angle);

/// Whether it must stand after `follow_previous_kernel`, which waits for the stream's previous kernel.
bool must_follow_previous_kernel(const Op& op);
void follow_previous_kernel(Emitter& e);
void wait_for_phase(ThreadCode& code, Reg barrier, Reg parity);
/// The same place in the shared memory of another block of the cluster.
Reg in_block(Reg address, Reg rank);
/// True in one lane of the warp, and always the same one.
Reg elect_one(ThreadCode& code);
/// Runs `body` in one thread of the producers.
void by_one_producer(Emitter& e, const std::function<void()>& body);
/// Whether an addend is so small that the hardware's atomic addition of `float`s could lose a subnormal.
Reg may_lose_subnormal(Emitter& e, Reg addend);
TensorMapPlan plan_tensor_map(const ir::Function& function, const Op& op);

/// Writes the kernel into `module`.
LaunchPlan emit(const Context& context, Module& module);

}  // namespace tilery::codegen::gpu
