#include "derivatives/tile_rules.hpp"

#include <algorithm>

#include "derivatives/original.hpp"

namespace tilery::derivatives {
namespace {

using ir::Builder;
using ir::ElementType;

Value* combined(Builder& b, Opcode code, Opcode by, Value* x, int axis, bool flag) {
  ir::Type type = x->type;
  if (code == Opcode::reduce) type.shape[axis] = 1;
  Op& op = b.op(code, {type}, {x}, {axis, flag ? 1 : 0});
  ir::Region& region = op.regions.emplace_back();
  for (int side = 0; side < 2; ++side) b.function().add_argument(op, region, {type.element});
  region.yields = {b.inside(region).apply(by, region.arguments)};
  return op.result();
}

Term positions(Builder& b, const ir::Shape& shape, int axis) {
  return {&b, b.value(Opcode::iota, {ElementType::i32, shape}, {}, {axis})};
}

Value* transposed(Builder& b, Value* x) {
  ir::Type type = x->type;
  std::swap(type.shape.back(), type.shape.end()[-2]);
  return b.value(Opcode::permute, type, {x}, type.rank() == 2 ? ir::Attributes{1, 0} : ir::Attributes{0, 2, 1});
}

/// Derivatives are multiplied in the operands' own type, so that they stay on the tensor cores. Eight bits would lose
/// them.
Value* added_product(Builder& b, const Op& like, Value* x, Value* y, Value* sum) {
  const ElementType given = like.lhs()->type.element;
  const ElementType type = bits_of(given) == 8 ? ElementType::bf16 : given;
  return b.value(Opcode::mma, sum->type, {b.cast(x, type), b.cast(y, type), sum});
}

}  // namespace

std::optional<Opcode> simple_combiner(const Op& op) {
  const ir::Region& region = op.body();
  if (op.operands.size() != 1 || region.ops.size() != 1 || region.yields != region.ops[0]->results) return std::nullopt;
  return region.ops[0]->operands == region.arguments ? std::optional(region.ops[0]->code) : std::nullopt;
}

Value* reduced(Builder& b, Opcode by, Value* x, int axis) { return combined(b, Opcode::reduce, by, x, axis, true); }

Value* summed_to(Builder& b, Value* x, const ir::Shape& shape) {
  for (int axis = x->type.rank(); axis-- > 0;) {
    if (x->type.shape[axis] > 1 && (shape.empty() || shape[axis] == 1)) x = reduced(b, Opcode::add, x, axis);
  }
  return b.reshape(x, shape);
}

Term is_chosen(Builder& b, const Op& extreme) {
  const Term x{&b, b.cast(extreme.operands[0], widened_float(extreme.result()->type.element))};
  const Term result{&b, b.cast(extreme.result(), x.value->type.element)};
  const Term place = positions(b, x.value->type.shape, extreme.axis());
  const Term candidates = where(equal(x, spread_like(result, x)) | is_nan(x), place, place.like(INT32_MAX));
  return equal(place, spread_like({&b, reduced(b, Opcode::minimum, candidates.value, extreme.axis())}, x));
}

Value* push_alike(Builder& b, const Op& op, const Values& tangents) {
  Values operands = op.operands;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (is_float(operands[i]->type.element))
      operands[i] = tangents[i] != nullptr ? tangents[i] : b.constant(derivative_type(operands[i]->type), 0);
  }
  return b.value(op.code, derivative_type(op.result()->type), operands, op.attributes);
}

Value* pull_reshape(Builder& b, const Op& op, std::size_t /*operand*/, Value* gradient) {
  return b.reshape(gradient, op.input()->type.shape);
}

Value* pull_broadcast(Builder& b, const Op& op, std::size_t /*operand*/, Value* gradient) {
  return summed_to(b, gradient, op.input()->type.shape);
}

Value* pull_permute(Builder& b, const Op& op, std::size_t /*operand*/, Value* gradient) {
  ir::Attributes inverse(op.permutation().size());
  for (std::int64_t axis = 0; axis < std::ssize(inverse); ++axis) inverse[op.permutation()[axis]] = axis;
  return b.value(Opcode::permute, derivative_type(op.input()->type), {gradient}, inverse);
}

Value* pull_slice(Builder& b, const Op& op, std::size_t /*operand*/, Value* gradient) {
  const ir::Type whole = derivative_type(op.input()->type);
  const std::int64_t count = gradient->type.shape[op.axis()];
  if (op.step() == 1) {
    Values parts{gradient};
    ir::Type gap = whole;
    gap.shape[op.axis()] = op.start();
    if (gap.size() > 0) parts.insert(parts.begin(), b.constant(gap, 0));
    gap.shape[op.axis()] = whole.shape[op.axis()] - op.start() - count;
    if (gap.size() > 0) parts.push_back(b.constant(gap, 0));
    return b.concat(parts, op.axis());
  }
  const auto real = [](std::int64_t n) { return static_cast<double>(n); };
  const Term distance = positions(b, whole.shape, op.axis()) - real(op.start());
  // A longer step can only take one element, and might not fit 32 bits.
  const double step = count == 1 ? 1 : real(op.step());
  const Term source = distance / step;
  const Term is_taken = is_zero(distance % step) & (0 <= source) & (source < real(count));
  Value* spread = b.value(Opcode::take, whole, {gradient, zero_unless(is_taken, source).value}, {op.axis()});
  return zero_unless(is_taken, {&b, spread}).value;
}

Value* pull_concat(Builder& b, const Op& op, std::size_t operand, Value* gradient) {
  std::int64_t start = 0;
  for (const Value* part : op.inputs().first(operand)) start += part->type.shape[op.axis()];
  return b.slice(gradient, op.axis(), start, op.operands[operand]->type.shape[op.axis()]);
}

// Several elements may have been taken from one, so they meet in an array of the block's own.
Value* pull_take(Builder& b, const Op& op, std::size_t /*operand*/, Value* gradient) {
  const ir::Type type = derivative_type(op.input()->type);
  const ir::Type places = gradient->type.with(ElementType::i64);
  Values extents;
  for (const std::int64_t extent : type.shape) extents.push_back(b.index(extent));
  Value* sums = b.value(Opcode::local, ir::Type::array(type.element, type.rank()), extents, {0});
  Values adding{sums, gradient, b.constant(places.with(ElementType::boolean), 1)};
  Values loading{sums, b.constant({type.element}, 0)};
  ir::Attributes axes;
  for (int axis = 0; axis < type.rank(); ++axis) {
    adding.push_back(axis == op.axis()       ? b.cast(op.indices(), ElementType::i64)
                     : type.shape[axis] == 1 ? b.constant(places, 0)
                                             : b.value(Opcode::iota, places, {}, {axis}));
    loading.push_back(b.index(0));
    axes.push_back(axis);
  }
  Op& add = b.op(Opcode::atomic_add, {gradient->type}, adding);
  add.set_memory_order(ir::MemoryOrder::relaxed);
  add.set_scope(ir::MemoryScope::block);
  return b.value(Opcode::load, type, loading, axes);
}

Value* push_reduce(Builder& b, const Op& op, const Values& tangents) {
  Value* terms =
      simple_combiner(op) == Opcode::add ? tangents[0] : zero_unless(is_chosen(b, op), {&b, tangents[0]}).value;
  return reduced(b, Opcode::add, terms, op.axis());
}

// For an extreme, the reverse pass keeps only the element that was chosen.
Value* pull_reduce(Builder& b, const Op& op, std::size_t /*operand*/, Value* gradient) {
  return b.broadcast(gradient, op.operands[0]->type.shape);
}

Value* push_running_sum(Builder& b, const Op& op, const Values& tangents) {
  return combined(b, Opcode::scan, Opcode::add, tangents[0], op.axis(), op.reverse());
}

Value* pull_running_sum(Builder& b, const Op& op, std::size_t /*operand*/, Value* gradient) {
  return combined(b, Opcode::scan, Opcode::add, gradient, op.axis(), !op.reverse());
}

Value* push_product(Builder& b, const Op& op, const Values& tangents) {
  Value* sum = tangents[2] != nullptr ? tangents[2] : b.constant(op.result()->type, 0);
  if (tangents[0] != nullptr) sum = added_product(b, op, tangents[0], op.rhs(), sum);
  if (tangents[1] != nullptr) sum = added_product(b, op, op.lhs(), tangents[1], sum);
  return sum;
}

Value* pull_product(Builder& b, const Op& op, std::size_t operand, Value* gradient) {
  if (operand == 2) return gradient;
  Value* zeros = b.constant(derivative_type(op.operands[operand]->type), 0);
  return operand == 0 ? added_product(b, op, gradient, transposed(b, op.rhs()), zeros)
                      : added_product(b, op, transposed(b, op.lhs()), gradient, zeros);
}

}  // namespace tilery::derivatives
