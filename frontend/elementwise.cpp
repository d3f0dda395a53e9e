#include <tilery/language/elementwise.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include "frontend/call.hpp"

namespace tilery::detail {
namespace {

using frontend::Call;
using ir::Opcode;

// Names that are not the IR's own.
struct Alias {
  std::string_view name;
  Opcode code;
  bool swapped = false;
};

constexpr std::array<Alias, 18> operators = {{
    {"+", Opcode::add},
    {"-", Opcode::sub},
    {"*", Opcode::mul},
    {"/", Opcode::div},
    {"%", Opcode::rem},
    {"&", Opcode::and_},
    {"|", Opcode::or_},
    {"^", Opcode::xor_},
    {"<<", Opcode::shl},
    {">>", Opcode::shr},
    {"&&", Opcode::and_},
    {"||", Opcode::or_},
    {"==", Opcode::eq},
    {"!=", Opcode::ne},
    {"<", Opcode::lt},
    {"<=", Opcode::le},
    {">", Opcode::lt, true},
    {">=", Opcode::le, true},
}};

Alias resolve(std::string_view name) {
  constexpr std::string_view prefix = "operator";
  if (name.starts_with(prefix)) return *std::ranges::find(operators, name.substr(prefix.size()), &Alias::name);
  const std::optional<Opcode> code = ir::find_opcode(name);
  if (!code) ir::internal_error(fmt::format("no operation is called {}", name));
  return {name, *code};
}

ir::Value* float_floor_mod(Call& call, ir::Value* a, ir::Value* b) {
  ir::Value* rest = call.apply(Opcode::rem, {a, b});
  ir::Value* signs_differ = call.apply(Opcode::ne, {call.apply(Opcode::lt, rest, 0), call.apply(Opcode::lt, b, 0)});
  ir::Value* adjust = call.apply(Opcode::and_, {call.apply(Opcode::ne, rest, 0), signs_differ});
  return call.apply(Opcode::where, {adjust, call.apply(Opcode::add, {rest, b}), rest});
}

// From the exact remainder, since flooring a rounded quotient can be off by one.
ir::Value* float_floor_div(Call& call, ir::Value* a, ir::Value* b) {
  ir::Value* multiple = call.apply(Opcode::sub, {a, float_floor_mod(call, a, b)});
  ir::Value* exact = call.apply(Opcode::round, {call.apply(Opcode::div, {multiple, b})});
  ir::Value* rough = call.apply(Opcode::floor, {call.apply(Opcode::div, {a, b})});
  return call.apply(Opcode::where, {call.apply(Opcode::eq, {exact, exact}), exact, rough});
}

// Where the IR has an operation only for other types, it is made from those that it has.
ir::Value* build(Call& call, Opcode code, const ir::Values& x) {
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
      const ElementType wide = std::max(type, ElementType::f32);
      const auto emit = code == Opcode::floor_mod ? float_floor_mod : float_floor_div;
      return call.cast(emit(call, call.cast(x[0], wide), call.cast(x[1], wide)), type);
    }
    default: call.fail("it does not take {}; use tl::cast", name_of(type));
  }
}

ir::Value* classify(Call& call, ir::Value* x) {
  if (!is_float(x->type.element)) return call.constant(x->type.with(ElementType::boolean), 0);
  if (is_storage_only(x->type.element)) x = call.cast(x, ElementType::f32);
  if (call.name() == "isnan") return call.apply(Opcode::ne, {x, x});
  return call.apply(
      Opcode::eq, {call.apply(Opcode::abs, {x}), call.constant(x->type, ir::Number::real(ElementType::f64, INFINITY))});
}

}  // namespace

Ref elementwise(const char* name, ElementType type, std::initializer_list<Operand> operands, Source where) {
  Call call(name, where);
  ir::Values values;
  for (const Operand& x : operands) values.push_back(call.operand(x, type));
  if (call.name() == "cast") return call.result(values[0]);
  if (call.name() == "isnan" || call.name() == "isinf") return call.result(classify(call, values[0]));
  const Alias operation = resolve(name);
  values = call.broadcast_together(values);
  if (operation.swapped) std::swap(values[0], values[1]);
  return call.result(build(call, operation.code, values));
}

Ref where(const Operand& condition, ElementType type, const Operand& a, const Operand& b, Source where) {
  Call call("where", where);
  const ir::Values values = {call.operand(condition, ElementType::boolean), call.operand(a, type),
                             call.operand(b, type)};
  return call.result(call.apply(Opcode::where, call.broadcast_together(values)));
}

Ref bitcast(Ref tile, ElementType type, Source where) {
  Call call("bitcast", where);
  ir::Value* x = call.tile(tile);
  return call.result(x->type.element == type ? x : call.value(Opcode::bitcast, x->type.with(type), {x}));
}

}  // namespace tilery::detail
