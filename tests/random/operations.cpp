// Statements that compute on tiles.
#include <fmt/core.h>

#include <algorithm>

#include "tests/random/generator.hpp"

namespace tilery::fuzz {
namespace {

using detail::Reduction;
using detail::Ref;
using enum ElementType;

/// Composes maps x -> a x + b, which does not commute. Integers wrap, so it is associative.
template <class T>
void compose(const void* /*function*/, const Ref* earlier, const Ref* later, Ref* combined) {
  combined[0] = (Tile<T>(earlier[0]) * Tile<T>(later[0])).ref();
  combined[1] = (Tile<T>(earlier[1]) * Tile<T>(later[0]) + Tile<T>(later[1])).ref();
}

/// The last flagged value, with whether there was one.
void last_flagged(const void* /*function*/, const Ref* earlier, const Ref* later, Ref* combined) {
  combined[0] = (Tile<bool>(earlier[0]) || Tile<bool>(later[0])).ref();
  combined[1] = where(Tile<bool>(later[0]), Tile<tilery::f16>(later[1]), Tile<tilery::f16>(earlier[1])).ref();
}

/// Devices differ in the bits of a NaN.
Var without_nan(Script& s, const Var& x) { return is_float(x.type) ? s.where(s.apply("isnan", {x}), 1, x) : x; }

}  // namespace

void Generator::arithmetic() {
  const Var x = tile();
  const auto other = [&] {
    return dice_.percent(25) && x.type != boolean ? Var(dice_.pick({0, 1, 2, 3, 7, 8, 100})) : operand(x.type, x.shape);
  };
  if (dice_.percent(12)) return keep(s_.where(condition(x.shape), x, other()));
  if (x.type == boolean)
    return keep(dice_.percent(25) ? s_.apply("not", {x})
                                  : s_.apply(dice_.pick({"operator&", "operator|", "operator^"}), {x, other()}));
  if (is_float(x.type)) {
    const int kind = dice_.below(11);
    const bool is_exact = !s_.program.hints.fast_math;
    const char* root = is_exact ? "sqrt" : "abs";
    if (kind < 3)
      return keep(s_.apply(dice_.pick({"neg", "abs", "floor", "ceil", "round", "trunc", "sign", root}), {x}));
    if (kind == 3) return keep(s_.apply("operator*", {tamed(x, x.type), tamed(operand(i32, x.shape), x.type)}));
    if (kind == 4) return keep(s_.apply("fma", {x, other(), other()}));
    if (kind == 5 && dice_.percent(50))
      return keep(s_.apply("copysign", {x, without_nan(s_, operand(x.type, x.shape))}));
    if (kind == 5 && is_exact) return keep(s_.apply("ldexp", {x, operand(dice_.pick({i8, i32}), x.shape)}));
    const char* name = dice_.pick({"operator+", "operator+", "operator-", is_exact ? "operator/" : "operator-",
                                   "operator%", "minimum", "maximum", "fmin", "fmax", "floor_mod"});
    return keep(s_.apply(name, {x, other()}));
  }
  switch (dice_.below(8)) {
    case 0:
      return keep(s_.apply(dice_.pick({"neg", "abs", "not", "sign", "popcount", "countl_zero", "countr_zero"}), {x}));
    case 1: {
      // Counts in range, around both of its ends, or of any size.
      const int width = detail::bits_of(x.type);
      Var amount = s_.cast(other(), x.type);
      if (const int spread = dice_.below(4); spread < 2) {
        amount = s_.apply("operator&", {amount, width - 1});
      } else if (spread == 2) {
        amount = s_.apply("operator-", {s_.apply("operator&", {amount, 2 * width - 1}), width / 2});
      }
      return keep(s_.apply(dice_.pick({"operator<<", "operator>>"}), {x, amount}));
    }
    case 2:
    case 3: {
      const Var divisor = s_.cast(other(), x.type);
      return keep(s_.apply(dice_.pick({"operator/", "operator%", "cdiv", "floor_div", "floor_mod"}), {x, divisor}));
    }
    default:
      const char* name = dice_.pick({"operator+", "operator-", "operator*", "operator&", "operator|", "operator^",
                                     "minimum", "maximum", "mul_hi"});
      return keep(s_.apply(name, {x, other()}));
  }
}

void Generator::compare() {
  const Var x = tile();
  if (dice_.percent(15)) return keep(s_.apply(dice_.pick({"isnan", "isinf", "isfinite"}), {x}));
  if (dice_.percent(5)) return keep(s_.apply("signbit", {without_nan(s_, x)}));
  const char* name = dice_.pick({"operator==", "operator!=", "operator<", "operator<=", "operator>", "operator>="});
  keep(s_.apply(name, {x, dice_.percent(30) && x.type != boolean ? dice_.pick({0, 1, 3, 100, -1, 300, 70'000})
                                                                 : operand(x.type, x.shape)}));
}

void Generator::convert() {
  const Var x = tile();
  const ElementType type = any_type();
  if (detail::size_of(type) != detail::size_of(x.type) || type == boolean || x.type == boolean || type == tf32)
    return keep(s_.cast(x, type));
  keep(s_.bitcast(without_nan(s_, x), type));
}

void Generator::resize_elements() {
  Var x = tile(1);
  if (x.type == boolean || size_of(x.shape) > 2048) x = input(number_type(), any_shape());
  const ElementType type = dice_.percent(15) ? dice_.pick({f8e4m3, f8e8m0}) : number_type();
  const bool divides = x.shape.back() * bits_of(x.type) % bits_of(type) == 0;
  keep(s_.bitcast(without_nan(s_, x), divides ? type : u8));
}

/// No array holds a 4-bit type, so no tile of one is kept.
void Generator::through_nibbles() {
  Var x = tile(1);
  if (x.type == boolean || size_of(x.shape) > 1024) x = input(dice_.pick({u8, u8, i32}), any_shape(1024));
  const ElementType type = dice_.pick({i4, u4, f4e2m1});
  x = dice_.percent(50) ? s_.bitcast(without_nan(s_, x), type) : s_.cast(x, type);
  if (dice_.percent(30)) x = s_.permute(x, dice_.permutation(x.rank()));
  if (dice_.percent(20)) x = s_.cast(x, dice_.pick({i4, u4, f4e2m1}));
  const ElementType packed = dice_.pick({u8, u8, i16, u32});
  const bool divides = x.shape.back() * 4 % bits_of(packed) == 0;
  keep(divides && dice_.percent(40) ? s_.bitcast(x, packed) : s_.cast(x, any_type()));
}

void Generator::approximate() {
  if (s_.program.hints.fast_math) return approximate_roughly();
  // The sums of CUDA's bounds and the CPU's, in ulps, for the worse of `float` and `double`.
  const auto [name, ulps] = dice_.pick<std::pair<const char*, std::uint64_t>>({
      {"exp", 3},     {"exp2", 3},    {"expm1", 2},     {"log", 2},       {"log2", 2},  {"log1p", 2}, {"sin", 3},
      {"cos", 3},     {"tan", 5},     {"sinh", 4},      {"cosh", 3},      {"tanh", 3},  {"erf", 3},   {"rsqrt", 4},
      {"pow", 5},     {"atan2", 4},   {"log10", 4},     {"cbrt", 5},      {"sinpi", 4}, {"cospi", 4}, {"asin", 3},
      {"acos", 3},    {"atan", 3},    {"asinh", 5},     {"acosh", 6},     {"atanh", 5}, {"hypot", 4}, {"erfc", 10},
      {"tgamma", 20}, {"sigmoid", 7}, {"operator*", 0}, {"operator*", 0},
  });
  const Var source = tile();
  Vars operands = {s_.cast(source, is_float(source.type) ? source.type : dice_.pick({f16, bf16, f32, f32, f64}))};
  const std::string_view text = name;
  if (text == "pow" || text == "atan2" || text == "hypot" || text == "operator*")
    operands.push_back(operand(operands[0].type, source.shape));
  output(s_.apply(name, operands), {ulps});
}

/// With `fast_math`, on multiples of 1/64 up to 3 in magnitude, where the hardware's approximations have bounds.
void Generator::approximate_roughly() {
  const auto [name, tolerance] = dice_.pick<std::pair<const char*, Tolerance>>({
      {"exp", {6}},
      {"exp2", {3}},
      {"log", {4, 0x1p-20}},
      {"log2", {4, 0x1p-20}},
      {"sin", {3, 0x1p-20}},
      {"cos", {3, 0x1p-20}},
      {"tanh", {3, 0x1p-10}},
      {"sigmoid", {10}},
      {"sqrt", {2}},
      {"rsqrt", {4}},
      {"operator/", {3}},
      {"operator/", {3}},
  });
  const ElementType type = dice_.pick({f16, bf16, f32, f32, f32, f64});
  const auto moderate = [&](const Var& x) {
    const Var whole = s_.cast(s_.apply("operator%", {s_.cast(x, i32), 193}), f64);
    return s_.cast(s_.apply("operator/", {whole, 64}), type);
  };
  Vars operands = {moderate(tile())};
  if (std::string_view(name) == "operator/") operands.push_back(moderate(operand(i32, operands[0].shape)));
  output(s_.apply(name, operands), tolerance);
}

void Generator::make() {
  const Extents shape = dice_.percent(50) ? any_shape() : tile(1).shape;
  const Var counters = s_.apply("operator+", {s_.iota(shape, dice_.below(std::ssize(shape))), small_index()});
  if (dice_.percent(33)) return keep(s_.full(computable_type(), shape, dice_.below(2)));
  const Var scaled = s_.apply("operator*", {counters, dice_.pick({1, -1, 4, 1000, 1 << 24})});
  keep(s_.apply("operator+", {scaled, s_.iota(shape, dice_.below(std::ssize(shape)))}));
}

Var Generator::position(const Extents& shape, int depth) {
  if (depth == 0) {
    if (!shape.empty() && dice_.percent(55))
      return s_.iota(shape, dice_.percent(60) ? static_cast<int>(shape.size()) - 1 : dice_.below(std::ssize(shape)));
    if (dice_.percent(75)) return s_.cast(small_index(), i64);
    const Extents extents = any_shape(256);
    const Var array = s_.array_argument(lay_out(dice_.pick({u8, f16, f32}), extents, Contents::wild, true));
    return s_.extent(array, dice_.below(array.rank()));
  }
  const Var x = position(shape, depth - 1);
  const std::int64_t number =
      dice_.pick<std::int64_t>({1, 2, 3, 4, 4, 8, 8, 16, 17, 64, 255, -1, -4, -7, 1 << 30, std::int64_t{1} << 32});
  switch (dice_.below(10)) {
    case 0: return s_.apply(dice_.pick({"operator/", "operator%", "cdiv", "floor_div", "floor_mod"}), {x, number});
    case 1: {
      // Only a tile's count may be out of range.
      const Var count = dice_.percent(70)   ? dice_.pick({1, 2, 3, 31, 62})
                        : dice_.percent(50) ? s_.cast(dice_.pick({-1, 32, 63, 64, 65}), i64)
                                            : position(shape, 0);
      return s_.apply(dice_.pick({"operator<<", "operator>>"}), {x, count});
    }
    case 2:
      return s_.cast(
          s_.apply("operator+", {s_.cast(x, dice_.pick({i8, u8, i16, i32, i32, u32, u64})), dice_.pick({0, 8, 100})}),
          i64);
    case 3:
      return s_.cast(s_.apply(dice_.pick({"neg", "abs", "not", "popcount", "countl_zero", "countr_zero"}), {x}), i64);
    case 4: {
      const Var other = position(shape, dice_.below(depth));
      const Var test = s_.apply(dice_.pick({"operator<", "operator<=", "operator==", "operator>"}),
                                {x, dice_.percent(50) ? other : number});
      return s_.where(test, x, dice_.percent(50) ? other : number);
    }
    case 5:
    case 6:
      return s_.apply(dice_.pick({"operator+", "operator*", "operator*", "operator&", "operator|", "operator^",
                                  "minimum", "maximum"}),
                      {x, number});
    default:
      const char* name =
          dice_.pick({"operator+", "operator+", "operator+", "operator-", "operator*", "minimum", "maximum"});
      return s_.apply(name, {x, position(shape, dice_.below(depth))});
  }
}

void Generator::use_positions() {
  const Var x = tile(1);
  const auto some = [&](const Extents& shape) { return position(shape, dice_.between(1, 3)); };
  const int kind = dice_.below(5);
  if (kind == 0) return keep(position(x.shape, dice_.between(2, 5)));
  if (kind == 1) {
    const Vars sides = {some(x.shape), some(x.shape)};
    return keep(s_.where(s_.apply(dice_.pick({"operator<", "operator<=", "operator>", "operator>="}), sides), x, 0));
  }
  Extents extents = x.shape;
  extents.back() += dice_.pick({0, 5, 16, 64});
  const Var array = s_.array_argument(lay_out(x.type, extents, Contents::wild, true, 80));
  Vars at;
  for (int axis = 0; axis < x.rank(); ++axis)
    at.push_back(axis + 1 < x.rank() && dice_.percent(50) ? 0 : some(kind == 2 ? Extents{} : x.shape));
  if (kind == 2)
    return keep(s_.load(array, at, x.shape, 0, dice_.pick({detail::Counting::elements, detail::Counting::tiles})));
  const Extents shape = broadcast_shapes(at);
  at.insert(at.begin(), array);
  keep(s_.value("gather", x.type, shape, at, "",
                [](const Traced& t) { return detail::gather(t.ref(), t.indices(1), true, 0, t.where); }));
}

void Generator::rearrange() {
  const Var x = tile(1);
  const int kind = dice_.below(10);
  if (kind < 4) return keep(s_.permute(x, dice_.permutation(x.rank())));
  if (kind < 8) {
    // Deals the prime factors out to new axes.
    Extents shape(dice_.between(1, 4), 1);
    for (std::int64_t rest = size_of(x.shape), factor = 2; rest > 1; ++factor) {
      for (; rest % factor == 0; rest /= factor) shape[dice_.below(std::ssize(shape))] *= factor;
    }
    return keep(s_.reshape(x, shape));
  }
  Extents shape = x.shape;
  if (x.rank() < 4) shape.insert(shape.begin() + dice_.below(x.rank() + 1), 1);
  const Var expanded = s_.reshape(x, shape);
  for (std::int64_t& extent : shape) {
    if (extent == 1 && size_of(shape) <= 512) extent = dice_.pick({2, 3, 8, 17});
  }
  keep(s_.full(x.type, shape, expanded));
}

void Generator::cut() {
  const Var x = tile(1);
  const int axis = dice_.below(x.rank());
  const std::int64_t extent = x.shape[axis];
  Extents shape = x.shape;
  shape[axis] = dice_.percent(50) ? std::max<std::int64_t>(extent >> dice_.below(3), 1) : 1 + dice_.below(extent);
  const int kind = dice_.below(6);
  if (kind < 2) {
    const int step = dice_.pick({1, 1, 1, 2, 3, -1});
    const std::int64_t first =
        dice_.percent(50) ? dice_.pick<std::int64_t>({0, extent - shape[axis]}) : dice_.below(extent - shape[axis] + 1);
    const std::int64_t begin = step > 0 ? first : first + shape[axis] - 1;
    const std::int64_t end = step > 0 ? first + shape[axis] : first - 1;
    return keep(s_.slice(x, axis, begin, end, step));
  }
  if (kind == 2 && size_of(x.shape) <= 4096) {
    Vars parts = {x, exactly(x.type, shape)};
    if (dice_.percent(50)) std::swap(parts[0], parts[1]);
    return keep(s_.concat(parts, axis));
  }
  if (kind == 3) {
    const Var indices = s_.apply("operator%", {exactly(i32, shape), extent + 1});
    return keep(s_.value("take_along_axis", x.type, shape, {x, indices}, std::to_string(axis), [=](const Traced& t) {
      return detail::take_along_axis(t.ref(), t.operands[1], axis, t.where);
    }));
  }
  Vars operands = {x, kind == 4 ? 0 : exactly(x.type, shape)};
  for (int i = 0; i < x.rank(); ++i) operands.push_back(i == axis ? small_index() : 0);
  keep(s_.value(kind == 4 ? "extract" : "insert", x.type, kind == 4 ? shape : x.shape, operands, "",
                [=](const Traced& t) {
                  return kind == 4 ? detail::extract(t.ref(), t.indices(2), shape, t.where)
                                   : detail::insert(t.ref(), t.indices(2), t.ref(1), t.where);
                }));
}

void Generator::reduce() {
  using enum Reduction;
  Var x = tile(1);
  const int axis = dice_.below(x.rank());
  Reduction kind = dice_.pick({sum, sum, sum, prod, min, max, max, argmin, argmax, any, all});
  if (kind == prod && (is_float(x.type) || x.type == boolean)) kind = sum;
  if (kind == sum && is_float(x.type)) x = tamed(x, x.type);
  if (kind == sum && (x.type == f32 || x.type == f64) && dice_.percent(50))
    x = s_.apply("operator*", {x, tamed(operand(i32, x.shape), x.type)});
  if ((kind == sum || kind == prod) && dice_.percent(35)) {
    const bool backwards = dice_.percent(30);
    return keep(s_.value(kind == sum ? "cumsum" : "cumprod", result_of(kind, x.type), x.shape, {x},
                         to_text({axis, backwards ? 1 : 0}),
                         [=](const Traced& t) { return detail::scan(kind, t.ref(), axis, backwards, t.where); }));
  }
  if (const int other = dice_.below(x.rank()); other != axis && dice_.percent(30))
    return keep(s_.reduce(kind, x, {axis, other}));
  const Var reduced = s_.reduce(kind, x, axis);
  Extents dropped = x.shape;
  dropped.erase(dropped.begin() + axis);
  if (dice_.percent(20)) {
    return keep(s_.value("over the whole tile, the same", reduced.type, {}, {x}, "",
                         [=](const Traced& t) { return detail::reduce(kind, t.ref(), std::nullopt, false, t.where); }));
  }
  keep(dice_.percent(60) ? reduced : s_.reshape(reduced, dropped));
}

void Generator::combine() {
  const Var x = tile(1);
  const int axis = dice_.below(x.rank());
  const ElementType type = dice_.pick({u8, i32, i32, i64, f16});
  const Var first =
      type == f16 ? s_.full(boolean, x.shape, condition(x.shape)) : s_.apply("operator|", {exactly(type, x.shape), 1});
  const auto function = type == f16   ? last_flagged
                        : type == u8  ? compose<std::uint8_t>
                        : type == i32 ? compose<std::int32_t>
                                      : compose<std::int64_t>;
  const bool scans = dice_.percent(55);
  const bool flag = !scans || dice_.percent(40);
  Extents shape = x.shape;
  if (!scans) shape[axis] = 1;
  const Vars results = {s_.declare(first.type, shape), s_.declare(type, shape)};
  s_.step(scans ? "scan" : "reduce", results, {first, s_.cast(x, type)}, to_text({axis, flag ? 1 : 0}),
          [=](const Traced& t) {
            std::vector<Ref> refs = {t.ref(0), t.ref(1)};
            if (scans) detail::scan(refs, axis, {nullptr, function}, flag, t.where);
            if (!scans) detail::reduce(refs, axis, {nullptr, function}, flag, t.where);
            return refs;
          });
  keep(results[1]);
}

void Generator::sort() {
  Var x = tile(1);
  if (size_of(x.shape) > 2048) x = input(x.type, any_shape());
  const int axis = dice_.below(x.rank());
  if (dice_.percent(50)) {
    const bool falling = dice_.percent(50);
    if (dice_.percent(30)) {
      return keep(s_.value("argsort", i64, x.shape, {x}, to_text({axis, falling ? 1 : 0}),
                           [=](const Traced& t) { return detail::argsort(t.ref(), axis, falling, t.where); }));
    }
    return keep(s_.value("sort", x.type, x.shape, {x}, to_text({axis, falling ? 1 : 0}),
                         [=](const Traced& t) { return detail::sort(t.ref(), axis, falling, t.where); }));
  }
  Extents shape = x.shape;
  // A few are found in another way than many.
  shape[axis] = 1 + dice_.below(dice_.percent(50) ? std::min<std::int64_t>(shape[axis], 3) : shape[axis]);
  const Vars results = s_.step("top_k", {s_.declare(x.type, shape), s_.declare(i64, shape)}, {x}, std::to_string(axis),
                               [=](const Traced& t) {
                                 const auto refs = detail::top_k(t.ref(), shape[axis], axis, t.where);
                                 return std::vector(refs.begin(), refs.end());
                               });
  for (const Var& result : results) keep(result);
}

}  // namespace tilery::fuzz
