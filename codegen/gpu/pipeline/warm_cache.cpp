// A kernel that starts before the previous one has ended asks meanwhile for its first tiles to be brought to the L2
// cache. All writes go through that cache, so this is safe whatever the previous kernel has yet to write.
#include <algorithm>

#include "codegen/gpu/analysis/access.hpp"
#include "codegen/gpu/analysis/dataflow.hpp"
#include "codegen/gpu/passes.hpp"
#include "ir/transforms/passes.hpp"

namespace tilery::codegen::gpu {
namespace {

// Of all blocks together. More only take the memory from the kernel that is running.
constexpr std::int64_t most_bytes = 8 << 20;
constexpr std::int64_t most_trips = 32;
// Of a loop whose count is in memory.
constexpr std::int64_t likely_trips = 2;
constexpr int most_loads = 8;
// Less is likely a length or an index, which is in the cache anyway.
constexpr std::int64_t least_bytes = 128;

// Otherwise LLVM would share arithmetic between this code and the kernel's own, and hold registers for it throughout.
Value* disguised(Builder& b, Value* x) {
  return x->type.is_scalar() && x->type.is_tile() ? b.value(Opcode::pin, x->type, {x}) : x;
}

/// Copies the kernel's scalar work and control flow, as far as those need no value from memory.
class EarlyCopy {
 public:
  /// An innermost loop makes at most `trips`, and any other one.
  EarlyCopy(Builder& b, Value* trips) : function_(b.function()), trips_(trips) {
    for (Value* parameter : function_.body.arguments) known_[parameter] = disguised(b, parameter);
    copy(b, function_.body);
  }

  /// In one trip of each loop.
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

 private:
  void copy(Builder b, const Region& region) {
    for (const Op* op : region.ops) {
      b.location = op->location;
      if (op->code == Opcode::load || op->code == Opcode::tma_load || op->code == Opcode::copy) {
        warm(b, *op);
      } else if (op->code == Opcode::for_) {
        copy_loop(b, *op);
      } else if (op->code == Opcode::roles) {
        for (const Region& role : op->regions) copy(b, role);
      } else if (op->code == Opcode::if_ && known_.contains(op->condition())) {
        b.when(known_.at(op->condition()), [&](Builder& inside) { copy(inside, op->regions[0]); });
      } else if (op->is(trait::pure) && op->code != Opcode::every && op->code != Opcode::call) {
        copy_scalar(b, *op);
      }
    }
  }

  [[nodiscard]] std::optional<Values> known(std::span<Value* const> values) const {
    Values found;
    for (const Value* x : values) {
      if (!known_.contains(x)) return std::nullopt;
      found.push_back(known_.at(x));
    }
    return found;
  }

  void copy_scalar(Builder& b, const Op& op) {
    const Type& type = op.result()->type;
    if (type.is_shared() || (type.is_tile() && !type.is_scalar())) return;
    std::optional<Values> operands = known(op.operands);
    if (!operands && op.code == Opcode::subarray) {
      // Where a part ends makes no difference to where its elements are.
      operands = known(std::span(op.operands).first(2));
      if (operands) operands->push_back(b.index(INT64_MAX));
    }
    if (!operands) return;
    Value* made = b.value(op.code, type, *operands, op.attributes);
    known_[op.result()] = op.is(trait::elementwise) || op.code == Opcode::constant ? made : disguised(b, made);
  }

  void copy_loop(Builder& b, const Op& loop) {
    Value* most = has_loop(loop.body()) ? b.index(1) : trips_;
    Value* count = known_.contains(loop.count()) ? known_.at(loop.count()) : b.index(likely_trips);
    b.loop(b.apply(Opcode::minimum, {most, count}), {}, [&](Builder& inside, Value* trip, const Values& /*carried*/) {
      known_[loop.counter()] = trip;
      copy(inside, loop.body());
      return Values{};
    });
  }

  void warm(Builder& b, const Op& load) {
    const Type& tile = accessed_type(load);
    std::optional<Values> operands = known(load.at());
    if (!operands || !known_.contains(load.array()) || tile.bytes() < least_bytes || loads_ == most_loads) return;
    const int unit = unit_axis(function_, load.array());
    if (unit < 0 || !is_along(load, unit)) return;
    ir::Attributes box(load.at().size(), 1);
    for (int axis = 0; axis < tile.rank(); ++axis) {
      if (load.axes()[axis] >= 0) box[load.axes()[axis]] = tile.shape[axis];
    }
    operands->insert(operands->begin(), known_.at(load.array()));
    b.op(Opcode::warm, {}, *operands, box);
    bytes_ += tile.bytes();
    ++loads_;
  }

  const ir::Function& function_;
  Value* trips_;
  std::unordered_map<const Value*, Value*> known_;
  std::int64_t bytes_ = 0;
  int loads_ = 0;
};

// The hardware's block's number, and their count.
std::pair<Value*, Value*> place_in_launch(Builder& b, bool persists) {
  Value* number = b.index(0);
  Value* count = b.index(1);
  for (int axis = 0; axis < (persists ? 2 : 3); ++axis) {
    const auto along = [&](Opcode code) {
      return b.apply(Opcode::mul, {b.value(code, number->type, {}, {axis}), count});
    };
    number = b.apply(Opcode::add, {number, along(persists ? Opcode::worker : Opcode::block)});
    count = along(persists ? Opcode::workers : Opcode::blocks);
  }
  return {number, count};
}

// The first blocks share what may be fetched evenly, one trip each at least.
void warm_first_tiles(Builder& b, bool persists) {
  const std::pair<Value*, Value*> place = place_in_launch(b, persists);
  // In trips of one block, whose size the copy finds out.
  Value* room = b.index(0);
  b.when(b.apply(Opcode::lt, {place.first, room}), [&](Builder& in) {
    const auto narrow = [&](Value* x) { return in.cast(x, ElementType::u32); };
    Value* each = in.apply(Opcode::div, {narrow(room), narrow(in.apply(Opcode::minimum, {place.second, room}))});
    const EarlyCopy early(in, in.cast(in.apply(Opcode::minimum, each, most_trips), ElementType::i64));
    room->producer()->set_bits(most_bytes / std::max(early.bytes(), least_bytes));
  });
}

// The code may cost a few registers. Thin products and reductions repay those, since they tend to stream weights. Other
// kernels mostly read what the previous one wrote, or compute for long and have none to spare.
bool repays_warming(const Context& context) {
  const auto has = [&](Opcode code) { return ir::has_op(context.function.body, code); };
  std::int64_t sums = 0;
  ir::walk(context.function.body,
           [&](const Op& op) { sums += op.code == Opcode::mma ? op.result()->type.bytes() : 0; });
  return (sums > 0 || has(Opcode::reduce)) && sums <= 256L * context.schedule().threads() && !has(Opcode::local) &&
         !has(Opcode::per_element);
}

}  // namespace

void warm_cache(Context& context) {
  ir::Function& function = context.function;
  // A seed takes the place of the flag.
  if (!context.target.has(Feature::early_start) || context.schedule().cluster > 1 ||
      ir::has_op(function.body, Opcode::launch_seed))
    return;
  if (!repays_warming(context)) return;
  Region early;
  Builder b(function, early);
  b.when(b.value(Opcode::is_early, {ElementType::boolean}, {}),
         [&](Builder& in) { warm_first_tiles(in, context.schedule().is_specialised()); });
  if (!ir::has_op(early, Opcode::warm)) return;
  function.body.ops.insert(function.body.ops.begin(), early.ops.begin(), early.ops.end());
  ir::remove_dead(function);
}

}  // namespace tilery::codegen::gpu
