// What kernels without products do with their tiles: each is a pattern that the GPU's passes look for.
#include <algorithm>

#include "tests/random/generator.hpp"

namespace tilery::fuzz {

using detail::Counting;
using detail::Reduction;
using enum ElementType;

/// A position, as kernels bend it at an array's edges.
Var Generator::bent(const Var& position, const Var& extent, int kind) {
  const Var last = s_.apply("operator-", {extent, 1});
  if (kind == 0) return s_.apply("minimum", {s_.apply("maximum", {position, 0}), last});
  if (kind == 1) return position;
  const Var below = kind == 2 ? s_.apply("operator+", {position, extent}) : s_.apply("abs", {position});
  const Var above =
      s_.where(s_.apply("operator<", {position, extent}), position, s_.apply("operator-", {position, extent}));
  return s_.where(s_.apply("operator<", {position, 0}), below, above);
}

void Generator::stencil() {
  const ElementType type = dice_.pick({u8, i16, bf16, f32, f32, f64});
  const Extents shape = dice_.pick<Extents>(
      {{256}, {1024}, {2048}, {8, 32}, {16, 64}, {12, 100}, {1, 512}, {4, 4, 32}, {2, 8, 64}, {8, 32, 3}});
  Extents extents = shape;
  for (std::int64_t& extent : extents) extent = extent * dice_.between(1, 3) + dice_.pick({0, 0, 1, 16});
  const Var array = matrix(type, extents.size() == 1 ? Extents{1, extents[0]} : extents, true);
  const Var source = extents.size() == 1 ? s_.index(array, 0) : array;
  const int rank = source.rank();
  const int radius = dice_.pick({1, 1, 2, 4});
  Vars corner;
  for (const std::int64_t extent : shape)
    corner.push_back(s_.apply("operator*", {s_.cast(dice_.percent(50) ? s_.block(0) : small_index(), i64), extent}));

  const int edges = dice_.percent(50) ? -1 : dice_.below(4);
  const Var pad = dice_.below(2);
  const auto read = [&](const Vars& shift, const Extents& part) {
    Vars at;
    for (int axis = 0; axis < rank; ++axis) at.push_back(s_.apply("operator+", {corner[axis], shift[axis]}));
    if (edges < 0) return s_.load(source, at, part, pad, Counting::elements);
    Vars operands = {source, 1, pad};
    for (int axis = 0; axis < rank; ++axis)
      operands.push_back(bent(s_.apply("operator+", {s_.iota(part, axis), at[axis]}), s_.extent(source, axis), edges));
    return s_.value("gather", type, part, operands, "", [](const Traced& t) {
      return detail::gather(t.ref(), t.indices(3), t.condition(1), t.operands[2], t.where);
    });
  };
  Extents with_halo = shape;
  for (std::int64_t& extent : with_halo) extent += 2L * radius;
  const std::optional<Var> halo =
      dice_.percent(30) ? std::optional(read(Vars(rank, -radius), with_halo)) : std::nullopt;
  const auto add = [&](const Var& sum, const Var& term) {
    return s_.apply("operator+", {s_.apply("operator*", {sum, 3}), s_.cast(term, i32)});
  };

  Var sum = s_.full(i32, shape, 0);
  const bool is_star = dice_.percent(40);
  for (int points = dice_.pick({2, 3, 5, 9, 14}); points > 0; --points) {
    Vars shift;
    for (int axis = 0; axis < rank; ++axis)
      shift.emplace_back(is_star && axis != points % rank ? 0 : dice_.between(-radius, radius));
    Var term = halo ? *halo : read(shift, shape);
    for (int axis = 0; axis < rank && halo; ++axis)
      term = s_.slice(term, axis, radius + shift[axis].number, radius + shift[axis].number + shape[axis]);
    sum = add(sum, term);
  }
  const auto slide = [&](const Var& counter, const Vars& carried) {
    Vars shift(rank, 0);
    shift[dice_.below(rank)] = counter;
    return Vars{add(carried[0], read(shift, shape))};
  };
  keep(dice_.percent(30) ? s_.range(-radius, radius + 1, 1, {sum}, slide)[0] : sum);
}

/// Each stage combines the elements whose positions differ in one bit.
void Generator::butterflies() {
  const ElementType type = dice_.pick({i16, i32, i32, i64});
  const int bits = dice_.between(6, 11);
  const Extents shape = {dice_.pick({1, 1, 2, 3}), std::int64_t{1} << bits};
  Var x = input(type, shape);
  const int usual = dice_.below(4);
  const bool rises = dice_.percent(50);
  for (int stage = dice_.between(2, bits); stage-- > 0;) {
    const std::int64_t distance = std::int64_t{1} << (rises ? bits - 1 - stage : stage);
    const int kind = dice_.percent(85) ? usual : dice_.below(4);
    if (kind == 0) {
      const Var other = s_.apply("operator^", {s_.iota(shape, 1), distance});
      x = s_.apply("operator-", {s_.apply("operator*", {x, 3}),
                                 s_.value("take_along_axis", type, shape, {x, other}, "1", [](const Traced& t) {
                                   return detail::take_along_axis(t.ref(), t.operands[1], 1, t.where);
                                 })});
      continue;
    }
    const Var pairs = kind == 1 ? x : s_.reshape(x, {size_of(shape) / 2 / distance, 2, distance});
    const Var even = s_.slice(pairs, 1, 0, pairs.shape[1], 2);
    const Var odd = kind == 1 ? s_.slice(pairs, 1, 1, pairs.shape[1], 2) : s_.slice(pairs, 1, 1, 2);
    x = s_.reshape(
        s_.concat({s_.apply("operator+", {even, odd}), s_.apply("operator-", {even, odd})}, kind == 3 ? 0 : 1), shape);
  }
  keep(x);
}

/// A loop takes a row and a column from each of a batch of matrices, as a factorisation does.
void Generator::eliminate() {
  const std::int64_t n = dice_.pick({2, 3, 4, 8, 16, 32});
  const std::int64_t batch = n > 8 ? dice_.pick({1, 2}) : dice_.pick({5, 16, 32, 64});
  const auto extract = [&](const Var& x, const Var& row, const Var& column, const Extents& part) {
    return s_.value("extract", x.type, part, {x, 0, row, column}, "",
                    [=](const Traced& t) { return detail::extract(t.ref(), t.indices(1), part, t.where); });
  };
  const Var other = input(i32, {batch, n, n});
  const int kind = dice_.below(3);
  const auto step = [&](const Var& k, const Vars& a) {
    const Var row = extract(a[0], k, 0, {batch, 1, n});
    const Var column = kind == 0 ? s_.permute(row, {0, 2, 1}) : extract(kind == 1 ? a[0] : other, 0, k, {batch, n, 1});
    const Var scaled = s_.apply("operator^", {row, extract(column, k, 0, {batch, 1, 1})});
    return Vars{s_.apply("operator-", {a[0], s_.apply("operator*", {column, scaled})})};
  };
  keep(s_.range(0, std::min<std::int64_t>(n + dice_.below(2), 12), 1, {input(i32, {batch, n, n})}, step)[0]);
}

/// Reads and writes the fields of records one at a time, in any order, and some twice or not at all.
void Generator::use_fields() {
  const ElementType type = dice_.pick({u8, f16, i32, f32, f32, f64});
  const std::int64_t count = dice_.pick({1, 7, 64, 200});
  const std::int64_t fields = dice_.pick({2, 3, 4, 4, 8});
  const Var from = matrix(type, {count * 2 - dice_.below(2), fields}, true);
  const Var to = s_.index(matrix(type, {blocks_, count, fields}, false), block_);
  s_.program.buffers.back().contents = Contents::tame;
  const Var place = small_index();
  const Var rows = s_.apply("operator^", {s_.iota({count, 1}, 0), 5});
  const bool gathers = dice_.percent(40);
  const bool adds = dice_.percent(40);
  Extents order = dice_.permutation(fields);
  if (dice_.percent(30)) order[dice_.below(fields)] = dice_.below(fields + 1);
  for (const std::int64_t field : order) {
    const std::int64_t source = dice_.percent(80) ? field : dice_.below(fields + 1);
    const Var x = gathers
                      ? s_.value("gather", type, rows.shape, {from, 1, 0, rows, source}, "",
                                 [](const Traced& t) {
                                   return detail::gather(t.ref(), t.indices(3), t.condition(1), t.operands[2], t.where);
                                 })
                      : s_.load(from, {place, source}, {count, 1});
    if (adds) {
      s_.value("atomic_add", type, x.shape, {to, x, rows, field}, "", [](const Traced& t) {
        return detail::atomic(detail::Atomic::atomic_add, t.ref(), t.indices(2), {t.operands[1]}, {}, t.where);
      });
    } else {
      s_.store(to, {0, field}, x);
    }
    if (dice_.percent(8)) keep(s_.load(to, {0, 0}, {count, fields}));
  }
}

/// A loop that reduces a tile into a total at each trip.
void Generator::running_total() {
  const ElementType type = dice_.pick({i32, i64, f32, f64});
  const auto [kind, name] = dice_.pick<std::pair<Reduction, const char*>>({{Reduction::sum, "operator+"},
                                                                           {Reduction::sum, "operator+"},
                                                                           {Reduction::min, "minimum"},
                                                                           {Reduction::max, "maximum"}});
  const Extents shape = dice_.pick<Extents>({{1, 1024}, {8, 128}, {3, 100}, {64, 32}, {130, 7}});
  const Extents axes = dice_.pick<Extents>({{0}, {1}, {1}, {0, 1}});
  Extents kept = shape;
  for (const std::int64_t axis : axes) kept[axis] = 1;
  const Var array = matrix(type, {shape[0], 3 * shape[1] - dice_.below(2)}, true);
  const auto trip = [&, kind = kind, name = name](const Var& counter, const Vars& total) {
    return Vars{s_.apply(name, {total[0], s_.reduce(kind, s_.load(array, {0, counter}, shape), axes)})};
  };
  keep(s_.range(0, s_.apply("operator+", {s_.block(0), dice_.below(3)}), 1, {input(type, kept, Contents::tame)},
                trip)[0]);
}

/// A loop that mixes small tiles into a state, and may store each state.
void Generator::recurrence() {
  const Extents shape = dice_.pick<Extents>({{1, 32}, {1, 128}, {1, 100}, {2, 64}, {16, 16}, {3, 24}, {64, 1}});
  const std::int64_t length = dice_.pick({1, 7, 16, 23, 40});
  Vars arrays;
  std::vector<Extents> parts;
  for (int count = dice_.between(1, 3); count > 0; --count) {
    Extents& part = parts.emplace_back(shape);
    if (dice_.percent(30)) part[dice_.below(2)] = 1;
    const Extents extents = {length * part[0] - dice_.below(2), 2 * part[1] - dice_.pick({0, 0, 0, 1})};
    arrays.push_back(matrix(dice_.pick({u8, bf16, f32, f32, i32, f64}), extents, true));
  }
  const Var out = own_array(i32, {length * shape[0], shape[1]}, Contents::wild);
  const Var column = s_.block(0);
  const bool stores = dice_.percent(60);
  const auto trip = [&](const Var& t, const Vars& carried) {
    Var state = carried[0];
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const Var x = s_.load(arrays[i], {t, column}, parts[i], dice_.percent(10) ? 1 : 0);
      state = s_.apply("operator+", {s_.apply("operator*", {state, 3}), s_.cast(x, i32)});
    }
    const Var is_early = s_.apply("operator<", {s_.apply("operator+", {t, dice_.below(4)}), dice_.below(length + 1)});
    state = s_.where(is_early, state, s_.apply("neg", {state}));
    if (stores) s_.store(out, {t, 0}, state);
    if (dice_.percent(10)) s_.break_if(s_.apply("operator==", {t, 5}));
    return Vars{state};
  };
  const Var end = dice_.percent(50) ? Var(length) : s_.apply("operator-", {s_.cast(length, i64), s_.block(0)});
  const auto pass = [&](const Var& /*round*/, const Vars& state) {
    return dice_.percent(25) ? s_.range(end, -1, -1, state, trip) : s_.range(0, end, 1, state, trip);
  };
  const Vars start = {s_.full(i32, shape, 1)};
  keep((dice_.percent(25) ? s_.range(0, 2, 1, start, pass) : pass(0, start))[0]);
}

void Generator::pattern() {
  using G = Generator;
  (this->*dice_.pick({&G::stencil, &G::stencil, &G::stencil, &G::butterflies, &G::eliminate, &G::use_fields,
                      &G::running_total, &G::recurrence, &G::recurrence}))();
}

}  // namespace tilery::fuzz
