#include "derivatives/rules.hpp"

#include <algorithm>
#include <array>
#include <numbers>

#include "derivatives/original.hpp"
#include "derivatives/tile_rules.hpp"

namespace tilery::derivatives {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::ln10, std::numbers::ln2, std::numbers::pi;
using P = const Point&;

// The derivative of lgamma. Reflection makes the argument positive, and nine steps of the recurrence make it large
// enough for the asymptotic series, whose coefficients are the Bernoulli numbers B(2n) / 2n.
Term digamma(Term x) {
  const Term is_reflected = x < 0.5;
  Term z = where(is_reflected, 1 - x, x);
  Term total = zero_unless(is_reflected, -pi * x.apply(Opcode::cospi) / x.apply(Opcode::sinpi));
  for (int step = 0; step < 9; ++step, z = z + 1) total = total - 1 / z;
  const Term w = 1 / (z * z);
  Term series = x.like(0);
  for (const double each : {1.0 / 12, -691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12})
    series = (series + each) * w;
  return total + z.apply(Opcode::log) - 0.5 / z - series;
}

Term if_first(P p, Term is_first) { return p.operand == 0 ? zero_unless(is_first, p.seed) : zero_if(is_first, p.seed); }
Term of_extreme(P p) { return if_first(p, equal(p.result, p.x) | is_nan(p.x)); }
Term of_extreme_number(P p) { return if_first(p, equal(p.result, p.x)); }
Term of_product(P p) { return p.operand == 2 ? p.seed : p.times(p.operand == 0 ? p.y : p.x); }
Term of_magnitude(P p) { return where(p.x < 0, -p.seed, zero_if(is_zero(p.x), p.seed)); }
Term bell(P p) { return 2 * inv_sqrtpi * (-(p.x * p.x)).apply(Opcode::exp); }

// Both operands share one division.
Term of_quotient(P p) {
  const Term share = p.over(p.y);
  return p.operand == 0 ? share : zero_if(is_zero(p.seed), share * -p.result);
}

Term of_power(P p) {
  if (p.operand == 0) return zero_if(is_zero(p.y), p.times(p.y * p.x.apply(Opcode::pow, p.y - 1)));
  return zero_if(is_zero(p.x) & (0 <= p.y), p.times(p.result * p.x.apply(Opcode::log)));
}

Term of_angle(P p) {
  const Term length = p.x.apply(Opcode::hypot, p.y);
  return zero_if(is_zero(length), p.times((p.operand == 0 ? p.y : -p.x) / length / length));
}

constexpr auto rules = [] {
  using enum Opcode;
  using enum Rule::Kind;
  return std::to_array<Rule>({
      {add, [](P p) { return p.seed; }},
      {sub, [](P p) { return p.operand == 0 ? p.seed : -p.seed; }},
      {neg, [](P p) { return -p.seed; }},
      {mul, of_product},
      {fma, of_product},
      {div, of_quotient},
      {rem, [](P p) { return p.operand == 0 ? p.seed : p.times(((p.result - p.x) / p.y).apply(round)); }},
      {abs, of_magnitude},
      {copysign, [](P p) { return p.operand == 0 ? of_magnitude(p) * p.x.like(1).apply(copysign, p.y) : p.x.like(0); }},
      {ldexp, [](P p) { return p.operand == 0 ? p.seed.apply(ldexp, p.y) : p.x.like(0); }},
      {minimum, of_extreme},
      {maximum, of_extreme},
      {fmin, of_extreme_number},
      {fmax, of_extreme_number},
      {where, [](P p) { return p.operand == 1 ? zero_unless(p.x, p.seed) : zero_if(p.x, p.seed); }},
      {cast, [](P p) { return p.seed; }},
      {sqrt, [](P p) { return p.over(2 * p.result); }},
      {rsqrt, [](P p) { return p.times(-0.5 * p.result / p.x); }},
      {cbrt, [](P p) { return p.over(3 * p.result * p.result); }},
      {exp, [](P p) { return p.times(p.result); }},
      {exp2, [](P p) { return p.times(ln2 * p.result); }},
      {expm1, [](P p) { return p.times(p.x.apply(exp)); }},
      {log, [](P p) { return p.over(p.x); }},
      {log2, [](P p) { return p.over(ln2 * p.x); }},
      {log10, [](P p) { return p.over(ln10 * p.x); }},
      {log1p, [](P p) { return p.over(1 + p.x); }},
      {pow, of_power},
      {sin, [](P p) { return p.times(p.x.apply(cos)); }},
      {cos, [](P p) { return p.times(-p.x.apply(sin)); }},
      {tan, [](P p) { return p.times(1 + p.result * p.result); }},
      {sinpi, [](P p) { return p.times(pi * p.x.apply(cospi)); }},
      {cospi, [](P p) { return p.times(-pi * p.x.apply(sinpi)); }},
      {asin, [](P p) { return p.over(((1 - p.x) * (1 + p.x)).apply(sqrt)); }},
      {acos, [](P p) { return p.over(-((1 - p.x) * (1 + p.x)).apply(sqrt)); }},
      {atan, [](P p) { return p.over(1 + p.x * p.x); }},
      {sinh, [](P p) { return p.times(p.x.apply(cosh)); }},
      {cosh, [](P p) { return p.times(p.x.apply(sinh)); }},
      {tanh, [](P p) { return p.times((1 - p.result) * (1 + p.result)); }},
      {sigmoid, [](P p) { return p.times(p.result * (-p.x).apply(sigmoid)); }},
      {asinh, [](P p) { return p.over(p.x.apply(hypot, p.x.like(1))); }},
      {acosh, [](P p) { return p.over((p.x - 1).apply(sqrt) * (p.x + 1).apply(sqrt)); }},
      {atanh, [](P p) { return p.over((1 - p.x) * (1 + p.x)); }},
      {atan2, of_angle},
      {hypot, [](P p) { return zero_if(is_zero(p.result), p.times((p.operand == 0 ? p.x : p.y) / p.result)); }},
      {erf, [](P p) { return p.times(bell(p)); }},
      {erfc, [](P p) { return p.times(-bell(p)); }},
      {lgamma, [](P p) { return p.times(digamma(p.x)); }},
      {tgamma, [](P p) { return p.times(p.result * digamma(p.x)); }},

      {reshape, push_alike, pull_reshape},
      {broadcast, push_alike, pull_broadcast},
      {permute, push_alike, pull_permute},
      {slice, push_alike, pull_slice},
      {concat, push_alike, pull_concat},
      {take, push_alike, pull_take},
      {reduce, push_reduce, pull_reduce},
      {scan, push_running_sum, pull_running_sum},
      {mma, push_product, pull_product},
      {sort, rewritten},

      {floor, flat},
      {ceil, flat},
      {round, flat},
      {trunc, flat},
      {constant, flat},
      {block, flat},
      {blocks, flat},
      {launch_seed, flat},
      {extent, flat},
      {disjoint, flat},
      {print, flat},
      {check, flat},
      {exit_if, flat},

      {local, structural},
      {subarray, structural},
      {load, structural},
      {store, structural},
      {gather, structural},
      {scatter, structural},
      {atomic_add, structural},
      {for_, structural},
      {while_, structural},
      {if_, structural},
      {per_element, structural},
      {break_if, structural},
      {detach, structural},
      {pull_back, structural},

      {bitcast, refused},
      {call, refused},
      {atomic_min, refused},
      {atomic_max, refused},
      {atomic_exchange, refused},
      {atomic_cas, refused},
      {atomic_load, refused},
      {atomic_store, refused},
  });
}();

constexpr bool needs_no_rule(unsigned traits, ir::Domain domain) {
  using ir::trait::compares, ir::trait::gpu;
  return (traits & gpu) != 0 || (traits & compares) == compares || domain == ir::Domain::integer ||
         domain == ir::Domain::bits;
}

namespace completeness {
using namespace ir::trait;
#define OP(name, traits, domain, ...)                                                                         \
  static_assert(                                                                                              \
      needs_no_rule(traits, ir::Domain::domain) || std::ranges::count(rules, Opcode::name, &Rule::code) == 1, \
      #name " needs one row in the table of derivatives");
#include "ir/core/opcodes.def"
}  // namespace completeness

/// A derivative on its way between an operand and the result, in the type of `to`'s.
Value* through_element(ir::Builder& b, const Op& op, std::size_t operand, Value* seed, const Value* to) {
  const auto wide = [&](Value* x) {
    return Term{&b, is_float(x->type.element) ? b.cast(x, widened_float(x->type.element)) : x};
  };
  const Point point{
      wide(op.operands[0]), wide(op.operands[op.operands.size() > 1 ? 1 : 0]), wide(op.result()), {&b, seed}, operand};
  return b.cast(rule_for(op.code).slope(point).value, widened_float(to->type.element));
}

}  // namespace

Rule rule_for(Opcode code) {
  const auto* found = std::ranges::find(rules, code, &Rule::code);
  return found != rules.end() ? *found : Rule(code, Rule::Kind::flat);
}

Value* tangent_of(ir::Builder& b, const Op& op, const Values& tangents) {
  if (const Rule::Push push = rule_for(op.code).push) return push(b, op, tangents);
  Value* total = nullptr;
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    if (tangents[i] == nullptr) continue;
    Value* part = through_element(b, op, i, tangents[i], op.result());
    total = total == nullptr ? part : b.apply(Opcode::add, {total, part});
  }
  return total;
}

Value* gradient_of(ir::Builder& b, const Op& op, std::size_t operand, Value* gradient) {
  if (const Rule::Pull pull = rule_for(op.code).pull) return pull(b, op, operand, gradient);
  return through_element(b, op, operand, gradient, op.operands[operand]);
}

}  // namespace tilery::derivatives
