// Deals the rows of ragged parts, such as packed sequences, to blocks, when only the device knows their lengths.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

#include <tilery/ops/detail/matrices.hpp>

namespace tilery::ops::detail {

/// Rows [begin, end).
struct Span {
  /// Of one of the parts that `starts` bounds.
  template <class Starts>
  static Span of_part(const Starts& starts, const Index& part) {
    return {cast<std::int64_t>(load(starts, {part}, {})), cast<std::int64_t>(load(starts, {part + 1}, {}))};
  }

  template <class A>
  [[nodiscard]] A of(const A& array) const {
    return array.slice(0, begin, end);
  }

  Index begin;
  Index end;
};

template <class Starts>
void check_starts(const Starts& starts, const Index& parts, const Index& rows) {
  const auto begin = cast<std::int64_t>(gather(starts, {parts}));
  const auto end = cast<std::int64_t>(gather(starts, {parts + 1}));
  check(parts + 1 >= starts.extent(0) || (begin >= 0 && begin <= end && end <= rows),
        "tl::ops: the starts of the parts must not fall, or lie outside the rows; give running sums of the lengths");
}

inline constexpr int parts_in_block = 128;

// A block numbers its parts' tiles with no gaps, since a gap puts persistent blocks out of step. It starts from a place
// that leaves room for all earlier parts, which needs no scan across blocks. `others` are pairs of starts and rows that
// are only checked.
inline constexpr auto number_tiles_kernel =
    named<"number_tiles">([](auto table, auto starts, auto rows, int height, auto... others) {
      const auto first_part = block(0) * parts_in_block;
      const auto parts = first_part + iota(parts_in_block);
      check_starts(starts, parts, rows);
      (check_starts(others.first, parts, others.second), ...);

      const auto start = [&](const Index& part) {
        return clamp(cast<std::int64_t>(gather(starts, {minimum(part, starts.extent(0) - 1)})), 0, rows);
      };
      const auto room_before = [&](const Index& part) { return start(part) / height + part; };
      const auto begin = where(block(0) == 0, 0, room_before(first_part));
      const auto end = where(block(0) + 1 == blocks(0), table.extent(1), room_before(first_part + parts_in_block));
      const auto counts = cast<int>(cdiv(start(parts + 1) - start(parts), height));
      const auto totals = cumsum(counts, 0);
      constexpr int width = 64;
      for (const auto i : range(cdiv(end - begin, width))) {
        const auto n = cast<int>(i * width + iota(width));
        const auto is_passed = totals <= expand_dims(n, 1);
        const auto passed = cast<int>(sum(is_passed, 1));
        store(table[0].slice(0, begin, end), {i}, cast<int>(first_part) + passed);
        store(table[1].slice(0, begin, end), {i},
              where(passed < parts_in_block, n - sum(where(is_passed, counts, 0), 1), -1));
      }
    });

/// A table with a column for each block, which `RaggedTile` reads.
template <class Starts, class... Others>
Tensor<int, 2> number_tiles(const Starts& starts, std::int64_t rows, int height, const Others&... others) {
  auto table = scratch_beside<int, 2>(starts, {2, rows / height + starts.size() - 1});
  launch(number_tiles_kernel, {cdiv(starts.size(), parts_in_block)}, dynamic(table), starts, rows, constant(height),
         others...);
  return table;
}

struct RaggedTile {
  /// Ends the block if its column is a spare one.
  template <class Table, class Starts>
  RaggedTile(const Table& table, const Index& column, const Starts& starts)
      : part(cast<std::int64_t>(load(table, {0, column}, {}))),
        tile(cast<std::int64_t>(load(table, {1, column}, {}))),
        rows(Span::of_part(starts, part)) {
    exit_if(tile < 0);
  }

  Index part;
  /// Within the part.
  Index tile;
  Span rows;
};

}  // namespace tilery::ops::detail
