// The typing rules of the operations that the GPU back end's passes make.
#include <algorithm>
#include <bit>

#include "ir/core/builder.hpp"
#include "ir/core/type_rules.hpp"

namespace tilery::ir {

void TypeRules::check_storage() const {
  const Type& slot = result();
  require(slot.is_shared(), "gives shared memory");
  const int width = slot.swizzle.panel_bytes;
  require(width == 0 || std::has_single_bit(static_cast<unsigned>(width)), "needs panels of 16, 32, 64 or 128 bytes");
  require(op_.slots() >= 1 && op_.offset() >= 0, "needs a slot, and an offset that is not negative");
  require(op_.code != Opcode::mailbox || op_.slots() == 1, "has one slot");
  if (op_.has(OperandName::paired)) expect(op_.paired()->type, flag_);
}

void TypeRules::check_slot_access() const {
  const Type& slot = op_.slot()->type;
  if (op_.has(OperandName::value)) {
    require(op_.results.empty(), "has no result");
    return expect_alike(op_.value()->type, slot);
  }
  require(result().is_tile(), "gives a tile");
  if (op_.code == Opcode::pick) {
    expect_alike_but_for_axis(result(), slot);
    return expect(op_.indices()->type, result().with(ElementType::i32));
  }
  if (op_.corner().empty()) return expect_alike(result(), slot);
  expect(op_.corner(), std::vector(slot.shape.size(), Type{ElementType::i32}));
  require(result().element == slot.element && std::ranges::equal(result().shape, slot.shape, std::less_equal{}),
          "gives a part of its slot");
}

void TypeRules::check_tensor_cores() const {
  require(op_.rhs()->type.is_shared(), "needs its rhs in shared memory");
  check_product();
  require(op_.code != Opcode::wgmma || result().rank() == 2, "takes rank 2");
  const ElementType element = op_.lhs()->type.element;
  require(is_float(element) || bits_of(element) == 8, "takes floats and bytes");

  if (op_.code == Opcode::wgmma && bits_of(element) != 16) {
    const Type& lhs = op_.lhs()->type;
    require((lhs.is_tile() || lhs.swizzle.axis == 1) && op_.rhs()->type.swizzle.axis == 0,
            "reads these elements only along K");
  }

  // One instruction has 16 rows and 8 columns, and takes 32 bytes of K.
  const Shape& shape = result().shape;
  const std::int64_t step = 32 / size_of(element);
  require(shape.end()[-2] % 16 == 0 && shape.back() % 8 == 0 && op_.first_column() % 8 == 0 &&
              op_.first_k() % step == 0 && op_.depth() % step == 0,
          "takes whole instructions");
  if (op_.code == Opcode::wgmma && op_.across() != 0)
    require(op_.across() > 0 && shape.back() % (8 * op_.across()) == 0, "needs whole instructions in each warp group");
  require(op_.first_k() >= 0 && op_.depth() > 0 && op_.first_k() + op_.depth() <= op_.lhs()->type.shape.back() &&
              op_.first_column() >= 0 && op_.first_column() + shape.back() <= op_.rhs()->type.shape.back(),
          "leaves its operands");
}

void TypeRules::check_gpu_op() const {
  if (op_.is(trait::allocates)) return check_storage();
  if (op_.is(trait::tensor_core)) return check_tensor_cores();
  if (op_.has(AttributeName::pending)) require(op_.pending() >= 0, "cannot leave fewer than no groups pending");
  if (op_.has(OperandName::ring)) require(op_.ring()->producer(Opcode::ring) != nullptr, "needs a ring");
  if (op_.code == Opcode::send || op_.code == Opcode::receive)
    require(op_.slot()->producer(Opcode::mailbox) != nullptr, "needs a mailbox");
  switch (op_.code) {
    case Opcode::convert: return expect_alike(result(), op_.input()->type);
    case Opcode::exchange:
      expect_axis_below(result().rank());
      require(op_.xor_mask() >= 0, "needs a mask that is not negative");
      return expect_alike(result(), op_.input()->type);
    case Opcode::repeat:
      expect_alike_but_for_axis(result(), op_.input()->type);
      return require(
          op_.span() > 0 && ceil_div(result().shape[op_.axis()], op_.span()) == op_.input()->type.shape[op_.axis()],
          "needs one element of its input for each span");
    case Opcode::renew:
    case Opcode::pin: return expect(result(), op_.input()->type);
    case Opcode::await: return expect(op_.results, types_of(op_.inputs()));
    case Opcode::vote:
      expect(op_.input()->type, op_.input()->type.with(ElementType::boolean));
      return require(result().element == ElementType::boolean && result().size() == 1, "gives one bool");
    case Opcode::slot: {
      const Type& first = op_.slot()->type;
      expect(op_.index()->type, {ElementType::i32});
      const bool is_reshaped = result().is_shared() && result().element == first.element &&
                               result().size() == first.size() && first.swizzle == Swizzle{} &&
                               result().swizzle == Swizzle{};
      if (!is_reshaped) expect(result(), first);
      return;
    }
    case Opcode::view:
      return require(result().is_shared() && op_.offset() >= 0 && op_.offset() % 16 == 0,
                     "gives shared memory, at an offset that is a multiple of 16");
    case Opcode::every:
      expect_axis_below(op_.array()->type.rank());
      require(op_.step() >= 1, "needs a positive step");
      return expect(result(), op_.array()->type);
    case Opcode::put:
    case Opcode::send:
    case Opcode::get:
    case Opcode::pick: return check_slot_access();
    case Opcode::is_early: return expect(result(), flag_);
    case Opcode::warm:
      expect(op_.at(), std::vector(op_.array()->type.shape.size(), index_));
      return require(
          op_.box().size() == op_.at().size() && std::ranges::all_of(op_.box(), [](auto n) { return n > 0; }),
          "needs a positive extent for each axis");
    case Opcode::worker:
    case Opcode::workers: expect_axis_below(2); return expect(result(), index_);
    case Opcode::acquire:
    case Opcode::consume: return expect(result(), op_.ring()->type);
    case Opcode::no_slot: return require(result().is_shared(), "gives shared memory");
    default: require(op_.is(trait::effect), "has no typing rule"); require(op_.results.empty(), "has no result");
  }
}

}  // namespace tilery::ir
