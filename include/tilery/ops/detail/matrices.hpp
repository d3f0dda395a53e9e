// Lets an operation on matrices take arrays of any rank and strides, and find room for its temporaries.
#pragma once

#include <array>
#include <cstdint>

#include <tilery/ops/detail/shapes.hpp>

namespace tilery::ops::detail {

/// Scratch on the device where a launch with `array` runs.
template <class T, int N, class U, int M>
Tensor<T, N> scratch_beside(const View<U, M>& array, const Extents<N>& extents) {
  return scratch<T, N>(extents, tilery::detail::stream_for(std::array{array.erased()}));
}

/// Calls `f` on parts of the arrays in which their first `Outer` axes, which they share, have become one.
template <int Outer, class F, class First, class... Rest>
void for_merged_axes(const F& f, const First& first, const Rest&... rest) {
  if constexpr (Outer == 0) {
    f(with_first_axis(first), with_first_axis(rest)...);
  } else if constexpr (Outer == 1) {
    f(first, rest...);
  } else {
    const auto can_merge = [](const auto& x) { return x.stride(0) == x.extent(1) * x.stride(1); };
    const auto merged = [](const auto& x) {
      std::array<std::int64_t, std::remove_cvref_t<decltype(x)>::rank() - 1> extents{};
      std::copy_n(x.extents().begin() + 1, extents.size(), extents.begin());
      extents[0] *= x.extent(0);
      return x.reshape(extents);
    };
    if (can_merge(first) && (can_merge(rest) && ...))
      return for_merged_axes<Outer - 1>(f, merged(first), merged(rest)...);
    for (std::int64_t i = 0; i < first.extent(0); ++i) for_merged_axes<Outer - 1>(f, first[i], rest[i]...);
  }
}

/// Whether the two agree in their first `count` extents.
template <class A, class B>
bool share_axes(const A& a, const B& b, int count) {
  return std::equal(a.extents().begin(), a.extents().begin() + count, b.extents().begin());
}

}  // namespace tilery::ops::detail
