#pragma once

#include <limits>

#include <tilery/ops/detail/inputs.hpp>
#include <tilery/ops/detail/row_tile.hpp>

namespace tilery::ops {
namespace detail {

inline constexpr auto softmax_kernel = named<"softmax">([](auto x, auto y, RowTile tile) {
  using Out = element_t<decltype(y)>;
  using T = WideFor<decltype(x), decltype(y)>;
  constexpr T infinity = std::numeric_limits<T>::infinity();
  hints({.warps = tile.warps, .fast_math = true});
  const auto i = block(0);
  const auto part = [&](const Index& j) { return cast<T>(load(x, {i, j}, {tile.rows, tile.columns}, -infinity)); };

  if (tile.whole) {
    const auto row = part(0);
    const auto e = exp(row - max(row, 1, keep_dims));
    store(y, {i, 0}, cast<Out>(e / sum(e, 1, keep_dims)));
    return;
  }

  // A row that cannot stay on the chip is read twice: first for its maximum and its sum together.
  const auto parts = cdiv(x.extent(1), tile.columns);
  Tile<T> peak = std::numeric_limits<T>::lowest();
  Tile<T> total = 0;
  for (const auto j : range(parts)) {
    const auto values = part(j);
    const auto higher = maximum(peak, max(values));
    total = total * exp(peak - higher) + sum(exp(values - higher));
    peak = higher;
  }
  for (const auto j : range(parts)) store(y, {i, j}, cast<Out>(exp(part(j) - peak) / total));
});

}  // namespace detail

/// Along the last axis.
template <class X, class Y>
void softmax(const X& values, Y&& output) {
  const auto y = view(output);
  detail::Inputs inputs(y);
  const auto x = inputs.apart_or_in_place(values);
  detail::require_shapes(x.extents() == y.extents(), "softmax", "they must be equal", x, y);
  detail::for_rows(x, y, [](const auto& from, const auto& to) {
    const auto tile = detail::RowTile::of(from.extent(1), to.device());
    launch(detail::softmax_kernel, {cdiv(from.extent(0), tile.rows)}, from, to, constant(tile));
  });
}

}  // namespace tilery::ops
