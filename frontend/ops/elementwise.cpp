// The operations on each element, in terms of the IR's.
#include <tilery/language/elementwise.hpp>

#include <array>
#include <cmath>
#include <span>

#include "frontend/ops/operands.hpp"
#include "frontend/tracer/call.hpp"

namespace tilery::detail {
namespace {

using frontend::TracedCall;
using ir::Opcode;

using OperandList = std::span<const Operand>;

ir::Value* float_floor_mod(TracedCall& call, ir::Value* a, ir::Value* b) {
  ir::Value* rest = call.apply(Opcode::rem, {a, b});
  ir::Value* signs_differ = call.apply(Opcode::ne, {call.apply(Opcode::lt, rest, 0), call.apply(Opcode::lt, b, 0)});
  ir::Value* adjust = call.apply(Opcode::and_, {call.apply(Opcode::ne, rest, 0), signs_differ});
  return call.apply(Opcode::where, {adjust, call.apply(Opcode::add, {rest, b}), rest});
}

// From the exact remainder, since flooring a rounded quotient can be off by one.
ir::Value* float_floor_div(TracedCall& call, ir::Value* a, ir::Value* b) {
  ir::Value* multiple = call.apply(Opcode::sub, {a, float_floor_mod(call, a, b)});
  ir::Value* exact = call.apply(Opcode::round, {call.apply(Opcode::div, {multiple, b})});
  ir::Value* rough = call.apply(Opcode::floor, {call.apply(Opcode::div, {a, b})});
  return call.apply(Opcode::where, {call.apply(Opcode::eq, {exact, exact}), exact, rough});
}

// Where the IR has an operation only for other types, it is made from those that it has.
ir::Value* build(TracedCall& call, Opcode code, const ir::Values& x) {
  const ElementType type = x[0]->type.element;
  if (contains(info(code).domain, type)) return call.apply(code, x);
  const bool flags = type == ElementType::boolean;
  switch (code) {
    case Opcode::fmin:
    case Opcode::minimum: return call.apply(flags ? Opcode::and_ : Opcode::minimum, x);
    case Opcode::fmax:
    case Opcode::maximum: return call.apply(flags ? Opcode::or_ : Opcode::maximum, x);
    case Opcode::fma: return call.apply(Opcode::add, {call.apply(Opcode::mul, {x[0], x[1]}), x[2]});
    case Opcode::floor_mod:
    case Opcode::floor_div: {
      const ElementType wide = widened_float(type);
      const auto emit = code == Opcode::floor_mod ? float_floor_mod : float_floor_div;
      return call.cast(emit(call, call.cast(x[0], wide), call.cast(x[1], wide)), type);
    }
    default: call.fail("it does not take {}; use tl::cast", name_of(type));
  }
}

// The operands in the type that `code` works in, and of one shape.
ir::Values prepared(TracedCall& call, Opcode code, ElementType type, OperandList operands) {
  return call.broadcast_together(frontend::convert_operands(call, code, type, operands));
}

// The builders that elementwise.def names. `type` is the one to which the operands are promoted.

template <Opcode code>
Ref as(TracedCall& call, ElementType type, OperandList operands) {
  ir::Value* result = build(call, code, prepared(call, code, type, operands));
  return has(code, ir::trait::compares) ? call.result(result) : call.result(call.cast(result, type), operands);
}

template <Opcode comparison>
Ref as_reversed(TracedCall& call, ElementType type, OperandList operands) {
  const ir::Values sides = prepared(call, comparison, type, operands);
  return call.result(build(call, comparison, {sides.back(), sides.front()}));
}

// An integer exponent may have lost its last bit in becoming a float, and that bit decides the sign.
Ref power(TracedCall& call, ElementType type, OperandList operands) {
  const ir::Values values = prepared(call, Opcode::pow, type, operands);
  const auto finish = [&](ir::Value* result) { return call.result(call.cast(result, type), operands); };
  ir::Value* base = values.front();
  const Operand& exponent = operands.back();
  if (is_float(exponent.type) || frontend::converts_exactly(exponent, base->type.element))
    return finish(call.apply(Opcode::pow, values));
  ir::Value* magnitude = call.apply(Opcode::pow, {call.apply(Opcode::abs, {base}), values.back()});
  ir::Value* last_bit = call.apply(Opcode::and_, call.operand(exponent, exponent.type), 1);
  ir::Value* is_odd = call.broadcast(call.cast(last_bit, ElementType::boolean), base->type.shape);
  // The reciprocal shows the sign of a zero.
  ir::Value* reciprocal = call.apply(Opcode::div, {call.constant(base->type, 1), base});
  ir::Value* is_negative = call.apply(Opcode::lt, call.apply(Opcode::minimum, {base, reciprocal}), 0);
  return finish(call.apply(Opcode::where, {call.apply(Opcode::and_, {is_odd, is_negative}),
                                           call.apply(Opcode::neg, {magnitude}), magnitude}));
}

template <Opcode count>
Ref as_count(TracedCall& call, ElementType type, OperandList operands) {
  return call.result(call.cast(call.apply(count, prepared(call, count, type, operands)), ElementType::i32));
}

Ref sign_of(TracedCall& call, ElementType type, OperandList operands) {
  ir::Value* x = call.operand(operands.front(), type);
  ir::Value* sign = call.apply(Opcode::where, {call.apply(Opcode::lt, {call.constant(x->type, 0), x}),
                                               call.constant(x->type, 1), call.apply(Opcode::abs, {x})});
  if (!is_unsigned(type))
    sign = call.apply(Opcode::where, {call.apply(Opcode::lt, x, 0), call.constant(x->type, -1), sign});
  return call.result(sign, operands);
}

// An exponent that a float rounds is far past every type's range either way.
Ref times_power_of_two(TracedCall& call, ElementType type, OperandList operands) {
  const Operand& exponent = operands.back();
  if (!is_integer(exponent.type))
    call.fail("the exponent is {}, but must be an integer; use tl::cast", name_of(exponent.type));
  ir::Value* x = frontend::convert_operands(call, Opcode::mul, widened_float(type), operands.first(1)).front();
  ir::Value* result =
      call.apply(Opcode::ldexp, call.broadcast_together({x, call.converted(exponent, x->type.element)}));
  return call.result(call.cast(result, type), operands);
}

Ref as_cast(TracedCall& call, ElementType type, OperandList operands) {
  return call.result(call.converted(operands.front(), type));
}

template <class Test>
Ref classify(TracedCall& call, ElementType type, const Operand& x, bool integers_pass, Test test) {
  if (!is_float(type))
    return call.result(call.constant(call.tile(x.ref)->type.with(ElementType::boolean), integers_pass ? 1 : 0));
  return call.result(test(call.converted(x, is_storage_only(type) ? ElementType::f32 : type)));
}

ir::Value* against_infinity(TracedCall& call, Opcode comparison, ir::Value* x) {
  const ir::Number infinity = ir::Number::real(ElementType::f64, INFINITY);
  return call.apply(comparison, {call.apply(Opcode::abs, {x}), call.constant(x->type, infinity)});
}

Ref is_nan(TracedCall& call, ElementType type, OperandList operands) {
  return classify(call, type, operands.front(), false, [&](ir::Value* x) { return call.apply(Opcode::ne, {x, x}); });
}

Ref is_infinite(TracedCall& call, ElementType type, OperandList operands) {
  return classify(call, type, operands.front(), false,
                  [&](ir::Value* x) { return against_infinity(call, Opcode::eq, x); });
}

Ref is_finite(TracedCall& call, ElementType type, OperandList operands) {
  return classify(call, type, operands.front(), true,
                  [&](ir::Value* x) { return against_infinity(call, Opcode::lt, x); });
}

// From the bits, since a conversion may lose the sign of a NaN.
Ref has_sign_bit(TracedCall& call, ElementType type, OperandList operands) {
  ir::Value* x = call.tile(operands.front().ref);
  if (!is_signed(type) && (!is_float(type) || type == ElementType::f8e8m0))
    return call.result(call.constant(x->type.with(ElementType::boolean), 0));
  ir::Value* bits = call.bitcast(x, integer_type(bits_of(type), true));
  if (const int spare = bits_of(bits->type.element) - bits_of(type); spare > 0)
    bits = call.apply(Opcode::shl, bits, spare);
  return call.result(call.apply(Opcode::lt, bits, 0));
}

struct ElementwiseRow {
  std::string_view name;
  Ref (*builder)(TracedCall&, ElementType, OperandList);
};

ElementwiseRow row_of(Elementwise operation) {
  using enum Opcode;
  switch (operation) {
#define TILERY_OPERATION(enumerator, name, builder) \
  case Elementwise::enumerator: return {name, builder};
#include <tilery/language/elementwise.def>
  }
  ir::internal_error("there is no such elementwise operation");
}

}  // namespace

Ref elementwise(Elementwise operation, ElementType type, std::initializer_list<Operand> operands, Source where) {
  const auto [name, builder] = row_of(operation);
  TracedCall call(name, where);
  return builder(call, type, operands);
}

Ref where(const Operand& condition, ElementType type, const Operand& a, const Operand& b, Source where) {
  TracedCall call("where", where);
  const ir::Values values = {call.operand(condition, ElementType::boolean), call.operand(a, type),
                             call.operand(b, type)};
  return call.result(call.apply(Opcode::where, call.broadcast_together(values)), std::array{a, b});
}

Ref literal(ElementType type, const Operand& number, Source where) {
  TracedCall call("Tile", where);
  return call.result(call.operand(number, type));
}

Tile<float> as_number(const Tile<double>& scalar) {
  TracedCall call("argument", Source::latest());
  ir::Value* precise = call.tile(scalar.ref());
  frontend::Tracer& tracer = call.tracer();
  return Tile<float>(tracer.add_with_precise(tracer.scopes.size() - 1, call.cast(precise, ElementType::f32), precise));
}

}  // namespace tilery::detail
