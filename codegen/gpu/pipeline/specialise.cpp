// The producers run a copy of the whole kernel with nothing left in it but the loads that they take over, so both sides
// follow the same control flow, and meet each ring's slots in the same order.
#include <fmt/format.h>

#include "codegen/gpu/analysis/boxes.hpp"
#include "codegen/gpu/analysis/storage.hpp"
#include "codegen/gpu/analysis/swizzle.hpp"
#include "codegen/gpu/passes.hpp"
#include "codegen/gpu/pipeline/persist.hpp"
#include "codegen/gpu/pipeline/ring_contents.hpp"
#include "ir/transforms/passes.hpp"

namespace tilery::codegen::gpu {
namespace {

// A slot holds tiles of several types, so it is just bytes, aligned for any swizzle.
Type ring_slot(std::int64_t bytes) { return operand_slot({ElementType::u8, {ir::ceil_div(bytes, 128), 128}}, 1); }

class Specialiser {
 public:
  explicit Specialiser(Context& context)
      : context_(context),
        function_(context.function),
        ranges_(function_),
        loads_(function_),
        contents_(function_, loads_) {}

  void run() {
    Region kernel;
    std::swap(kernel.ops, function_.body.ops);
    Builder b(function_, function_.body);
    is_even_ = b.apply(Opcode::eq, b.apply(Opcode::and_, b.value(Opcode::blocks, {ElementType::i64}, {}, {0}), 1), 0);
    for (const auto& [number, ring] : contents_.rings) {
      rings_[number] = b.value(Opcode::ring, ring_slot(ring.bytes), {paired(b, ring.is_paired)},
                               {ring.is_deep ? context_.schedule().stages : 1, 0, ring.is_copied ? 1 : 0});
    }
    Op& roles = b.op(Opcode::roles, {}, {});
    roles.regions.resize(2);
    for (Region& region : roles.regions) {
      is_producing_ = &region == roles.regions.data();
      Builder role = b.inside(region);
      for_each_tile(role, context_.schedule(), [&](Builder& in, const GridPosition& position) {
        position_ = position;
        renamed_ = {};
        copy(in, kernel);
      });
      for (const auto& [number, ring] : rings_) {
        if (is_producing_) role.op(Opcode::drain, {}, {ring});
      }
    }
  }

 private:
  Value* paired(Builder& b, bool may_be) const { return may_be ? is_even_ : b.constant(is_even_->type, 0); }

  void copy(Builder b, const Region& region) {
    for (const Op* op : region.ops) {
      b.location = op->location;
      if (op->code == Opcode::block) {
        renamed_.add(op->result(), position_[op->axis()]);
      } else if (op->is(trait::control)) {
        copy_control(b, *op);
      } else if (is_producing_ && op->is(trait::effect)) {
        // Nothing that the producers keep depends on these results.
        for (const Value* result : op->results) renamed_.add(result, b.constant(result->type, 0));
      } else if (!contents_.places.contains(op)) {
        Op& made = b.clone(*op, renamed_);
        if (is_producing_) made.plan = {};
      } else {
        is_producing_ ? produce(b, *op) : consume(b, *op);
      }
    }
  }

  void copy_control(Builder& b, const Op& op) {
    Op& made = b.op(op.code, ir::types_of(op.results), renamed_(op.operands));
    for (const Region& from : op.regions) {
      Region& to = made.regions.emplace_back();
      for (const Value* argument : from.arguments)
        renamed_.add(argument, function_.add_argument(made, to, argument->type));
      copy(b.inside(to), from);
      to.yields = renamed_(from.yields);
    }
    renamed_.add(op.results, made.results);
  }

  // The load itself stays, in case the place of another depends on it.
  void produce(Builder& b, const Op& op) {
    Op& load = b.clone(op, renamed_);
    if (op.code == Opcode::concat) return;
    load.plan = {};
    const RingContents::Filling& filling = contents_.filling_of(op);
    Value* ring = rings_.at(op.plan.ring);
    if (&op == filling.loads.front()) slots_[ring] = b.value(Opcode::acquire, ring->type, {ring}, {filling.tma_bytes});
    Value* part = contents_.places.at(&op).of(b, slots_[ring]);
    op.plan.engine == Engine::tma ? load_by_tma(b, load, box_of(ranges_, op).value(), part, op.plan.paired)
                                  : start_copy(b, load, part, b.constant(is_even_->type, 1));
    if (&op == filling.loads.back() && filling.is_copied) b.op(Opcode::publish, {}, {slots_[ring]});
    context_.remark(op, fmt::format("by {} into ring {}, of {} slots{}",
                                    op.plan.engine == Engine::tma ? "TMA" : "the producers' cp.async", op.plan.ring,
                                    ring->producer()->slots(),
                                    op.plan.paired ? ", shared by two blocks where the grid's axis 0 is even" : ""));
  }

  void load_by_tma(Builder& b, const Op& load, const Box& box, Value* slot, bool may_be_paired) {
    Value* array = load.array();
    for (std::size_t axis = 0; axis < box.axes.size(); ++axis) {
      if (box.steps[axis] > 1) array = b.value(Opcode::every, array->type, {array}, {box.axes[axis], box.steps[axis]});
    }
    Values operands = corner_of(b, load);
    operands.insert(operands.begin(), {array, slot, paired(b, may_be_paired)});
    b.op(Opcode::tma_load, {}, operands, box.axes);
  }

  void consume(Builder& b, const Op& op) {
    const Op& load = op.code == Opcode::concat ? *op.inputs().front()->producer() : op;
    const RingContents::Filling& filling = contents_.filling_of(load);
    Value* ring = rings_.at(load.plan.ring);
    if (&op == filling.loads.front())
      slots_[ring] = b.value(Opcode::consume, ring->type, {ring}, {filling.copies_operand ? 1 : 0});
    const View& place = contents_.places.at(&op);
    Value* tile = b.value(Opcode::get, {place.type.element, place.type.shape}, {place.of(b, slots_[ring])});
    renamed_.add(op.result(), b.reshape(tile, op.result()->type.shape));
  }

  Context& context_;
  ir::Function& function_;
  ir::Ranges ranges_;
  Loads loads_;
  RingContents contents_;
  std::map<int, Value*> rings_;
  Value* is_even_ = nullptr;

  bool is_producing_ = false;
  GridPosition position_{};
  ir::Substitution renamed_;
  /// The slot that each ring is at.
  std::unordered_map<const Value*, Value*> slots_;
};

}  // namespace

void specialise(Context& context) {
  if (!context.schedule().is_specialised()) return;
  Specialiser(context).run();
  ir::remove_dead(context.function);
}

}  // namespace tilery::codegen::gpu
