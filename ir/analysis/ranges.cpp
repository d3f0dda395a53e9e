#include "ir/analysis/ranges.hpp"

#include <algorithm>
#include <bit>

namespace tilery::ir {
namespace {

constexpr Wide most_blocks = INT32_MAX;

Range either(const Range& a, const Range& b) {
  return {std::min(a.least, b.least), std::max(a.most, b.most), std::min(a.zeros, b.zeros)};
}

// For a function that is monotonic in each operand.
template <class F>
Range corners(const Range& a, const Range& b, F f) {
  const auto [least, most] =
      std::minmax({f(a.least, b.least), f(a.least, b.most), f(a.most, b.least), f(a.most, b.most)});
  return {least, most};
}

Wide floor_div(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

Range truth(bool always, bool never) { return {always ? 1 : 0, never ? 0 : 1}; }

Range product(const Range& a, const Range& b, ElementType type) {
  // Two u64 values can overflow even the wide type.
  const bool representable = a.fits(ElementType::i64) || b.fits(ElementType::i64);
  Range result = representable ? corners(a, b, [](Wide x, Wide y) { return x * y; }) : Range::whole(type);
  result.zeros = a.zeros + b.zeros;
  return result;
}

Range bitwise(Opcode code, const Range& a, const Range& b, ElementType type) {
  if (a.is_exact() && b.is_exact()) {
    if (code == Opcode::and_) return Range::exactly(a.least & b.least);
    return Range::exactly(code == Opcode::or_ ? a.least | b.least : a.least ^ b.least);
  }
  Range result = Range::whole(type);
  if (code == Opcode::and_) {
    if (a.least >= 0) result = {0, a.most};
    if (b.least >= 0) result = {0, std::min(result.most, b.most)};
  } else if (a.least >= 0 && b.least >= 0) {
    const int width = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(a.most | b.most)));
    result = {code == Opcode::or_ ? std::max(a.least, b.least) : 0, (Wide{1} << width) - 1};
  }
  result.zeros = code == Opcode::and_ ? std::max(a.zeros, b.zeros) : std::min(a.zeros, b.zeros);
  return result;
}

// Where the divisor may be 0, which gives 0. No quotient is further from 0 than its dividend.
Range division_by_any(Opcode code, const Range& a, const Range& b) {
  const Range kept = either(a, Range::exactly(0));
  if (code == Opcode::rem) return {kept.least, kept.most};
  if (code == Opcode::floor_mod || code == Opcode::wrap) return {b.least, b.most};
  return b.least == 0 ? Range{kept.least, kept.most}
                      : Range{std::min(kept.least, -kept.most), std::max(kept.most, -kept.least)};
}

Range division(Opcode code, const Range& a, const Range& b) {
  if (b.least <= 0 && b.most >= 0) return division_by_any(code, a, b);
  const bool exact = a.is_exact() && b.is_exact();
  const Wide largest = std::max(b.most, -b.least) - 1;
  const int zeros = std::min(a.zeros, b.zeros);
  switch (code) {
    case Opcode::div: return corners(a, b, [](Wide x, Wide y) { return x / y; });
    case Opcode::floor_div: return corners(a, b, floor_div);
    case Opcode::cdiv: return corners(a, b, [](Wide x, Wide y) { return -floor_div(-x, y); });
    case Opcode::rem:
      if (exact) return Range::exactly(a.least % b.least);
      return {std::clamp<Wide>(a.least, -largest, 0), std::clamp<Wide>(a.most, 0, largest), zeros};
    default:
      if (exact) return Range::exactly(a.least - floor_div(a.least, b.least) * b.least);
      return b.least > 0 ? Range{0, largest, zeros} : Range{-largest, 0, zeros};
  }
}

// As if integers had no end; the caller accounts for wrapping.
Range binary(Opcode code, const Range& a, const Range& b, ElementType type) {
  const int zeros = std::min(a.zeros, b.zeros);
  const bool apart = a.most < b.least || b.most < a.least;
  const bool equal = a.is_exact() && b.is_exact() && !apart;
  switch (code) {
    case Opcode::add: return {a.least + b.least, a.most + b.most, zeros};
    case Opcode::sub: return {a.least - b.most, a.most - b.least, zeros};
    case Opcode::mul: return product(a, b, type);
    case Opcode::minimum: return {std::min(a.least, b.least), std::min(a.most, b.most), zeros};
    case Opcode::maximum: return {std::max(a.least, b.least), std::max(a.most, b.most), zeros};
    case Opcode::eq: return truth(equal, apart);
    case Opcode::ne: return truth(apart, equal);
    case Opcode::lt: return truth(a.most < b.least, a.least >= b.most);
    case Opcode::le: return truth(a.most <= b.least, a.least > b.most);
    case Opcode::and_:
    case Opcode::or_:
    case Opcode::xor_: return bitwise(code, a, b, type);
    case Opcode::div:
    case Opcode::rem:
    case Opcode::cdiv:
    case Opcode::floor_div:
    case Opcode::floor_mod:
    case Opcode::wrap: return division(code, a, b);
    case Opcode::shl:
    case Opcode::shr: {
      if (b.least < 0 || b.most >= std::min(bits_of(type), 63)) break;
      const Range factor{Wide{1} << b.least, Wide{1} << b.most, static_cast<int>(b.least)};
      return code == Opcode::shl ? product(a, factor, type) : corners(a, factor, floor_div);
    }
    default: break;
  }
  return Range::whole(type);
}

}  // namespace

Range Range::exactly(Wide value) { return {value, value, std::countr_zero(static_cast<std::uint64_t>(value))}; }

Ranges::Ranges(const Function& function) : function_(function) {
  // In program order, so that long chains do not become deep recursion.
  walk(function.body, [&](const Op& op) {
    for (const Value* result : op.results) {
      if (op.regions.empty()) of(result);
    }
  });
}

Range Ranges::of(const Value* value) {
  const ElementType type = value->type.element;
  if (is_float(type) || !value->type.is_tile()) return Range::whole(ElementType::i64);
  known_.resize(function_.value_count());
  if (const std::optional<Range>& known = known_[value->id]) return *known;
  // A cycle through a loop finds this.
  known_[value->id] = Range::whole(type);
  Range range = derive(value);
  if (range.is_exact()) range = Range::exactly(Number::integer(type, range.least).as_integer());
  if (!range.fits(type)) range = {lowest(type), highest(type), range.zeros};
  range.zeros = std::min(range.zeros, 64);
  known_[value->id] = range;
  return range;
}

Range Ranges::derive(const Value* value) {
  const Op* op = value->owner;
  if (op == nullptr) return Range::whole(value->type.element);
  if (!value->is_argument) return of_result(*op, value);
  if (op->code == Opcode::per_element) return of(op->inputs()[value->index]);
  if (!op->is_loop()) return Range::whole(value->type.element);
  if (const auto position = value->yield_position()) return of_carried(*op, *position);
  return {0, std::max<Wide>(of(op->count()).most - 1, 0)};
}

Range Ranges::of_extent(const Value* array, int axis) {
  Range range{0, function_.launch_facts.small ? INT32_MAX : detail::max_array_extent};
  for (; const Op* part = array->producer(Opcode::subarray); array = part->array()) {
    if (part->axis() == axis) return range;
  }
  if (const Op* local = array->producer(Opcode::local)) return of(local->extents()[axis]);
  const detail::ArrayFacts& facts = function_.facts[array->index];
  if (facts.whole_vectors && facts.unit_axis == axis) {
    range.zeros = std::countr_zero(std::max(1U, unsigned{facts.alignment} / size_of(array->type.element)));
  }
  return range;
}

// Only the common case is followed: a position that advances by a step.
Range Ranges::of_carried(const Op& loop, std::size_t index) {
  const Value* carried = loop.carried()[index];
  Range range = Range::whole(carried->type.element);
  // A pass may still be building the loop.
  if (loop.body().yields.empty()) return range;
  const Op* step = loop.body().yields[index]->producer(Opcode::add);
  if (step != nullptr && step->lhs() == carried) {
    range.zeros = std::min(of(loop.initial()[index]).zeros, of(step->rhs()).zeros);
  }
  return range;
}

Range Ranges::of_result(const Op& op, const Value* result) {
  const ElementType type = result->type.element;
  switch (op.code) {
    case Opcode::constant: return Range::exactly(Number{type, op.bits()}.as_integer());
    case Opcode::iota: return {0, result->type.shape[op.axis()] - 1};
    case Opcode::block: return {0, most_blocks - 1};
    case Opcode::blocks: return {1, most_blocks};
    case Opcode::extent: return of_extent(op.array(), op.axis());
    case Opcode::reshape:
    case Opcode::broadcast:
    case Opcode::permute:
    case Opcode::slice:
    case Opcode::take: return of(op.input());
    case Opcode::concat: {
      Range range = of(op.inputs().front());
      for (const Value* part : op.inputs()) range = either(range, of(part));
      return range;
    }
    case Opcode::call: return Range::whole(type);
    case Opcode::where: return either(of(op.if_true()), of(op.if_false()));
    case Opcode::if_: return either(of(op.regions[0].yields[result->index]), of(op.regions[1].yields[result->index]));
    case Opcode::sort: return result->index == 0 ? of(op.input()) : Range{0, result->type.shape[op.axis()] - 1};
    default: break;
  }
  if (!op.is(trait::elementwise) || is_float(op.operands.front()->type.element)) return Range::whole(type);
  if (op.has(OperandName::rhs)) return binary(op.code, of(op.lhs()), of(op.rhs()), type);
  const Range a = of(op.operands.front());
  switch (op.code) {
    case Opcode::cast: return type == ElementType::boolean ? binary(Opcode::ne, a, Range::exactly(0), type) : a;
    case Opcode::bitcast: return a;
    case Opcode::popcount:
    case Opcode::countl_zero:
    case Opcode::countr_zero: return {0, bits_of(type)};
    case Opcode::neg: return {-a.most, -a.least, a.zeros};
    case Opcode::abs: return {std::max<Wide>({0, a.least, -a.most}), std::max(a.most, -a.least), a.zeros};
    case Opcode::not_: return binary(Opcode::sub, Range::exactly(is_signed(type) ? -1 : highest(type)), a, type);
    default: return Range::whole(type);
  }
}

}  // namespace tilery::ir
