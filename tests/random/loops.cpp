// Control flow, products, and whole kernels of the kinds that the GPU's schedules are made for.
#include <algorithm>

#include "tests/random/generator.hpp"

namespace tilery::fuzz {
namespace {

using detail::Reduction;
using enum ElementType;

ElementType accumulator_for(ElementType factor) { return !is_float(factor) ? i32 : factor == f64 ? f64 : f32; }

}  // namespace

void Generator::loop() {
  Vars initial;
  for (int count = dice_.between(0, 3); count > 0; --count) initial.push_back(tile());
  const Var trips =
      dice_.percent(30)
          ? s_.cast(dice_.between(0, 4), i64)
          : s_.apply("operator+", {s_.apply("operator%", {s_.cast(small_index(), i64), 3}), dice_.between(1, 3)});
  const auto body = [&](const Var& counter, const Vars& carried) {
    counters_.push_back(counter);
    Vars next = in_scope(statement_->body, carried, [&] {
      Vars values;
      for (const Var& old : carried) {
        const Var fresh = exactly(old.type, old.shape);
        values.push_back(dice_.percent(35) ? fresh
                                           : s_.apply(old.type == boolean ? "operator^" : "operator+", {old, fresh}));
      }
      return values;
    });
    counters_.pop_back();
    return next;
  };
  const int kind = dice_.below(10);
  const Vars results = kind < 2   ? s_.count_while(trips, initial, body)
                       : kind < 4 ? s_.range(trips, 0, -dice_.between(1, 2), initial, body)
                                  : s_.range(dice_.pick({0, 0, 0, 1, -1}), trips, dice_.pick({1, 1, 2}), initial, body);
  for (const Var& result : results) keep(result);
}

void Generator::branch() {
  Vars initial;
  for (int count = dice_.between(0, 2); count > 0; --count) initial.push_back(tile());
  Var test = s_.apply("operator>", {s_.cast(small_index(), i64), 0});
  if (dice_.percent(40)) {
    const Var flags = condition(tile(1).shape);
    const Var line = s_.reshape(flags, {size_of(flags.shape)});
    test = s_.reshape(s_.reduce(dice_.pick({Reduction::any, Reduction::all}), line, 0), {});
  }
  const auto side = [&](bool first) {
    std::vector<Recipe> body = statement_->body;
    std::erase_if(body, [&](const Recipe& statement) { return (statement.seed % 3 != 0) != first; });
    return in_scope(body, {}, [&] {
      Vars values;
      for (const Var& old : initial) values.push_back(dice_.percent(20) ? old : exactly(old.type, old.shape));
      return values;
    });
  };
  const std::function<Vars()> otherwise = dice_.percent(60) ? [&] { return side(false); } : std::function<Vars()>();
  for (const Var& result : s_.branch(test, initial, [&] { return side(true); }, otherwise)) keep(result);
}

void Generator::leave() {
  const Var test = s_.apply("operator==", {s_.apply("operator+", {block_, small_index()}), 2});
  s_.effect("exit_if", {test}, "", [](const Traced& t) { exit_if(t.condition(0), t.where); });
}

ElementType Generator::factor_type() {
  return dice_.pick({f16, f16, bf16, bf16, bf16, tf32, f8e4m3, f8e5m2, i8, u8, f32, f64, i32});
}

void Generator::product() {
  const ElementType type = factor_type();
  const auto extent = [&] { return dice_.pick<std::int64_t>({1, 3, 8, 16, 17, 24, 32, 64, 104}); };
  const std::optional<Var> found =
      choose([](const Var& var) { return var.rank() >= 2 && var.rank() <= 3 && std::ranges::max(var.shape) <= 129; });
  Extents shape = {extent(), extent()};
  if (dice_.percent(20)) shape.insert(shape.begin(), dice_.between(1, 3));
  Var a =
      found && (found->rank() == 2 || found->shape[0] <= 4) ? tamed(*found, type) : input(type, shape, Contents::tame);
  shape = a.shape;
  shape.end()[-2] = shape.back();
  shape.back() = extent();
  const Var b = dice_.percent(70) ? input(type, shape, Contents::tame) : tamed(exactly(i32, shape), type);
  shape.end()[-2] = a.shape.end()[-2];
  const ElementType wide = accumulator_for(type);
  const Var c = s_.full(wide, shape, dice_.percent(50) ? 0 : tamed(operand(i32, shape), wide));
  keep(s_.mma(a, b, c));
}

/// Mostly with aligned rows, along either of its last two axes.
Var Generator::matrix(ElementType type, const Extents& extents, bool is_const) {
  Argument array = lay_out(type, extents, is_const ? Contents::tame : Contents::wild, is_const, 0);
  if (dice_.percent(85)) {
    Extents order(extents.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (dice_.percent(is_const ? 35 : 10)) std::swap(order[0], order[1]);
    const bool aligned = dice_.percent(90);
    std::int64_t stride = 1;
    for (const std::int64_t axis : order) {
      array.strides[axis] = stride;
      stride *= std::max<std::int64_t>(extents[axis], 1);
      if (aligned) stride = cdiv(stride, 16) * 16;
    }
    array.offset = 0;
    s_.program.buffers.back().size = stride;
  }
  return s_.array_argument(array);
}

void Generator::matmul() {
  const auto [rows, columns, layers] = s_.program.grid;
  const ElementType type = factor_type();
  const ElementType wide = accumulator_for(type);
  const bool small = detail::size_of(type) >= 4 && type != tf32;
  const std::int64_t m = small ? dice_.pick({16, 32, 64}) : dice_.pick({16, 48, 64, 64, 128, 128, 128, 192});
  const std::int64_t n =
      small ? dice_.pick({16, 40, 64}) : dice_.pick({8, 32, 64, 64, 96, 104, 128, 128, m > 128 ? 128 : 256});
  const std::int64_t k = dice_.pick({32, 64, 128, 128, 128, 256}) / detail::size_of(type) * (type == f64 ? 2 : 1);
  const auto ragged = [&](std::int64_t extent) {
    return std::max<std::int64_t>(extent - dice_.pick({0, 0, 0, 16, 16, 8, 1, 37}), 1);
  };
  const std::int64_t all_m = ragged(rows * m);
  const std::int64_t all_n = ragged(columns * n);
  const std::int64_t all_k = dice_.percent(3) ? 0 : ragged(k * dice_.between(1, 7));
  const auto array = [&](ElementType element, Extents extents, bool is_const) {
    if (layers == 1) return matrix(element, extents, is_const);
    extents.insert(extents.begin(), layers);
    const Var whole = matrix(element, extents, is_const);
    return s_.index(whole, s_.block(2));
  };

  const bool b_transposed = dice_.percent(25);
  const int variant = dice_.below(12);
  const Var a = array(type, {all_m, all_k}, true);
  Vars bs;
  for (int count = variant == 0 && n <= 128 ? 2 : 1; count > 0; --count)
    bs.push_back(array(type, b_transposed ? Extents{all_n, all_k} : Extents{all_k, all_n}, true));
  const Var i = s_.block(0);
  const Var j = s_.block(1);
  const Var start = s_.full(wide, {m, n}, variant == 1 ? input(wide, {1, n}, Contents::tame) : 0);
  const Var trips = variant == 2 ? s_.apply("operator+", {i, j}) : s_.apply("cdiv", {s_.extent(a, 1), k});
  const Vars sums = s_.range(0, trips, 1, Vars(bs.size(), start), [&](const Var& p, Vars next) {
    Var left = s_.load(a, {i, p}, {m, k}, variant == 3 ? 1 : 0);
    if (variant == 4)
      left = s_.cast(s_.apply("operator*", {s_.cast(left, wide), input(wide, {1, k}, Contents::tame)}), type);
    if (variant == 5) {
      const Var row = s_.apply("operator^", {s_.iota({m, k}, 0), 5});
      const Var column = s_.apply("operator+", {s_.iota({m, k}, 1), s_.apply("operator*", {p, k})});
      left = s_.value("gather", type, {m, k}, {a, row, column}, "",
                      [](const Traced& t) { return detail::gather(t.ref(), t.indices(1), true, 0, t.where); });
    }
    for (std::size_t which = 0; which < bs.size(); ++which) {
      const Var right =
          b_transposed ? s_.permute(s_.load(bs[which], {j, p}, {n, k}), {1, 0}) : s_.load(bs[which], {p, j}, {k, n});
      next[which] = s_.mma(left, right, next[which]);
    }
    return next;
  });

  Var sum = sums.size() == 1 ? sums[0] : s_.apply("operator-", sums);
  if (dice_.percent(30))
    sum = s_.apply("maximum",
                   {s_.apply("operator+", {sum, input(wide, dice_.pick<Extents>({{1, n}, {m, 1}, {m, n}}))}), 0});
  const ElementType stored = is_float(wide) ? dice_.pick({f16, bf16, bf16, f32, f8e4m3}) : dice_.pick({i32, i8, f32});
  if (dice_.percent(85)) {
    const Var c = array(stored, {all_m, all_n}, false);
    s_.store(c, {i, j}, s_.cast(sum, stored));
  } else {
    output(s_.reduce(Reduction::max, sum, dice_.below(2)));
  }
  if (dice_.percent(20) && m * n <= 8192) in_scope(statement_->body, {sum}, [] { return Vars(); });
}

/// Flash attention's dataflow, with a ramp in place of the exponential, so that it is exact.
void Generator::attention() {
  const auto [query_tiles, heads, layers] = s_.program.grid;
  const ElementType type = dice_.pick({f16, bf16});
  const std::int64_t m = dice_.pick({16, 64, 64, 128, 128});
  const std::int64_t n = dice_.pick({32, 64, 64, 80, 128});
  const std::int64_t d = dice_.pick({32, 64, 64, 96, 128});
  const std::int64_t queries = query_tiles * m - dice_.pick({0, 0, 5});
  const std::int64_t keys = dice_.between(1, 5) * n - dice_.pick({0, 0, 7});
  const Var i = s_.block(0);
  const Var head = s_.apply("operator/", {block_, query_tiles});
  const auto of_head = [&](std::int64_t length, bool is_const) {
    return s_.index(matrix(type, {heads * layers, length, d}, is_const), head);
  };
  const Var query = s_.load(of_head(queries, true), {i, 0}, {m, d});
  const Var k = of_head(keys, true);
  const Var v = of_head(keys, true);
  const int masking = dice_.below(4);
  const bool rescales_lazily = dice_.percent(25);
  Var trips = s_.apply("cdiv", {s_.extent(k, 0), n});
  if (masking == 2)
    trips =
        s_.apply("minimum", {trips, s_.apply("cdiv", {s_.apply("operator*", {s_.apply("operator+", {i, 1}), m}), n})});

  const Vars initial = {s_.full(f32, {m, 1}, -10000), s_.full(f32, {m, 1}, 0), s_.full(f32, {m, d}, 0)};
  const Vars results = s_.range(0, trips, 1, initial, [&](const Var& j, const Vars& state) {
    const Var keys_across = s_.permute(s_.load(k, {j, 0}, {n, d}), {1, 0});
    Var scores = s_.mma(query, keys_across, s_.full(f32, {m, n}, 0));
    if (masking != 0) {
      const Var column = s_.apply("operator+", {s_.iota({m, n}, 1), s_.apply("operator*", {j, n})});
      const Var row = s_.apply("operator+", {s_.iota({m, n}, 0), s_.apply("operator*", {i, m})});
      const Var visible =
          masking == 1 ? s_.apply("operator<", {column, s_.extent(k, 0)}) : s_.apply("operator<=", {column, row});
      scores = s_.where(visible, scores, -20000);
    }
    const Var peak = s_.apply("maximum", {state[0], s_.reduce(Reduction::max, scores, 1)});
    const Var weights = s_.apply("maximum", {s_.apply("operator+", {s_.apply("operator-", {scores, peak}), 30}), 0});
    const Var rose = s_.apply("operator>", {peak, state[0]});
    const Var factor = s_.where(rose, s_.full(f32, {}, -1), 1);
    const auto rescale = [&] { return Vars{s_.apply("operator*", {state[2], factor})}; };
    const Var scaled =
        (rescales_lazily ? s_.branch(s_.reshape(s_.reduce(Reduction::any, rose, 0), {}), {state[2]}, rescale, {})
                         : rescale())[0];
    const Var total =
        s_.apply("operator+", {s_.apply("operator*", {state[1], factor}), s_.reduce(Reduction::sum, weights, 1)});
    const Var values = s_.load(v, {j, 0}, {n, d});
    return Vars{peak, total, s_.mma(s_.cast(weights, type), values, scaled)};
  });
  // Adding makes a zero's sign certain.
  const Var divisor = s_.apply("maximum", {s_.apply("abs", {results[1]}), 1});
  const Var mixed = s_.apply("operator/", {s_.apply("operator+", {results[2], 1}), divisor});
  const Var out = of_head(queries, false);
  s_.store(out, {i, 0}, s_.cast(mixed, type));
  if (dice_.percent(30)) output(results[0]);
}

/// Softmax's dataflow, over rows that may be too long for one block's registers.
void Generator::wide_row() {
  const ElementType type = dice_.pick({f16, bf16, f32, i32});
  const std::int64_t columns = dice_.pick({781, 4096, 5000, 16384, 32768, 50000, 65536, 131072});
  const std::int64_t rows = columns <= 16384 ? dice_.pick({1, 1, 2, 4}) : 1;
  const Extents extents = {std::min<std::int64_t>(blocks_, 3) * rows, columns - dice_.pick({0, 0, 8, 3})};
  const Var source = matrix(type, extents, true);
  const Var x = s_.cast(s_.load(source, {block_, 0}, {rows, columns}, dice_.pick({0, -2})), f32);
  const Var spiked = s_.where(s_.apply("operator==", {s_.iota(x.shape, 1), dice_.below(columns)}), 9, x);
  const Var shifted = s_.apply("operator-", {spiked, s_.reduce(Reduction::max, spiked, 1)});
  Var result = s_.apply("operator/", {shifted, s_.reduce(Reduction::sum, shifted, 1)});
  if (dice_.percent(30)) result = s_.apply("operator+", {result, input(f32, {1, columns})});
  const ElementType stored = dice_.pick({f32, bf16});
  const Var out = matrix(stored, extents, false);
  s_.store(out, {block_, 0}, s_.cast(result, stored));
  if (dice_.percent(30)) output(s_.reduce(Reduction::argmax, spiked, 1));
  if (dice_.percent(15))
    in_scope({statement_->body.begin(),
              statement_->body.begin() + std::min<std::ptrdiff_t>(2, std::ssize(statement_->body))},
             {x}, [] { return Vars(); });
}

}  // namespace tilery::fuzz
