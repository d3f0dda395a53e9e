#pragma once

#include <algorithm>
#include <bit>

#include <tilery/ops/detail/inputs.hpp>

namespace tilery::ops {
namespace detail {

// The best so far and the next part of the row fill a tile of `width`. Ties go to the earlier, so padding never wins.
inline constexpr auto top_k_kernel =
    named<"top_k">([](auto x, auto values, auto indices, int k, int rows, int width, bool is_longer) {
      using T = element_t<decltype(x)>;
      const auto top = block(0) * rows;
      const auto part = [&](const Index& first, int count) {
        return load_at(x, {top, first}, {rows, count}, tilery::detail::lowest<T>);
      };
      TopK<T> best = tilery::top_k(part(0, width), k, 1);
      if (is_longer) {
        for (const auto first : range(width, x.extent(1), width - k)) {
          const auto next = tilery::top_k(concat({best.values, part(first, width - k)}, 1), k, 1);
          best = {next.values,
                  where(next.indices < k, take_along_axis(best.indices, next.indices, 1), first + next.indices - k)};
        }
      }
      store_at(values, {top, 0}, best.values);
      store_at(indices, {top, 0}, cast<element_t<decltype(indices)>>(best.indices));
    });

}  // namespace detail

/// The K greatest elements along the last axis, the greatest first, and their positions: [..., N] gives two arrays of
/// [..., K], for a K of up to 1,024. NaN counts as the greatest, and of equal elements the earlier comes first.
template <class X, class Values, class Indices>
void top_k(const X& input, Values&& greatest, Indices&& positions) {
  const auto values = view(greatest);
  const auto indices = view(positions);
  detail::Inputs inputs(values, indices);
  const auto x = inputs.apart(input);
  static_assert(x.rank() >= 1 && values.rank() == x.rank(),
                "tilery: tl::ops::top_k takes arrays of one rank, of at least 1");
  const std::int64_t k = values.extent(-1);
  detail::require_shapes(detail::share_axes(x, values, x.rank() - 1) && values.extents() == indices.extents() &&
                             k <= std::min<std::int64_t>(x.extent(-1), 1024),
                         "top_k",
                         "they must be [..., N], [..., K] and [..., K], with K at most N and the limit of 1024", x,
                         values, indices);
  if (values.empty()) return;
  const auto width =
      static_cast<int>(std::bit_ceil(std::min<std::uint64_t>(x.extent(-1), std::max<std::int64_t>(1024, 2 * k))));
  const int rows = std::max(512 / width, 1);
  detail::for_merged_axes<x.rank() - 1>(
      [&](const auto& matrix, const auto&... results) {
        launch(detail::top_k_kernel, {cdiv(matrix.extent(0), rows)}, matrix, results..., constant(static_cast<int>(k)),
               constant(rows), constant(width), constant(x.extent(-1) > width));
      },
      x, values, indices);
}

}  // namespace tilery::ops
