#pragma once

#include <algorithm>
#include <cmath>

#include <tilery/ops/detail/inputs.hpp>

namespace tilery::ops {
namespace detail {

inline constexpr int histogram_tile = 1024;

// Blocks take turns among several copies of the counts, so that a popular bin does not hold them all up.
inline constexpr auto histogram_kernel = named<"histogram">([](auto x, auto copies, auto low, auto high) {
  const auto values = cast<double>(load(x, {block(0)}, {histogram_tile}));
  const auto counts = block(0) * histogram_tile + iota(histogram_tile) < x.extent(0) && values >= low && values <= high;
  const auto bins = copies.extent(1);
  const auto bin = minimum(cast<std::int64_t>((values - low) * cast<double>(bins) / (high - low)), bins - 1);
  atomic_add(copies, {block(0) % copies.extent(0), bin}, 1, {.mask = counts});
});

}  // namespace detail

/// Sets `counts` to how many of `values` lie in each of its equal bins from `low` to `high`. As in NumPy, the last bin
/// includes `high`, and values outside and NaN are left out.
template <class X, class Counts>
void histogram(const X& values, double low, double high, Counts&& counts) {
  const auto x = detail::input(values);
  const auto out = view(counts);
  static_assert(out.rank() == 1, "tilery: tl::ops::histogram takes counts of rank 1");
  if (!(low < high) || !std::isfinite(high - low))
    throw Error("tl::ops::histogram: low and high must be finite, and low below high");
  if (out.empty()) return;
  const std::int64_t count = std::clamp<std::int64_t>(x.size() / out.size() / 64, 1, 256);
  auto copies = detail::scratch_beside<std::int64_t, 2>(out, {count, out.size()});
  fill(copies, 0);
  detail::for_merged_axes<x.rank()>(
      [&](const auto& list) {
        launch(detail::histogram_kernel, {cdiv(list.size(), detail::histogram_tile)}, list, copies, low, high);
      },
      x);
  sum(copies, 0, out);
}

}  // namespace tilery::ops
