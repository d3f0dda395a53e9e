// What the library's operations share on the host: checking shapes, and choosing tiles for rows.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <vector>

#include <tilery/tilery.hpp>

namespace tilery::ops::detail {

template <class T, int N>
std::string shape_text(const View<T, N>& array) {
  std::string text;
  for (const std::int64_t extent : array.extents()) text += (text.empty() ? "" : ", ") + std::to_string(extent);
  return "[" + text + "]";
}

/// Throws unless the shapes agree. `rule` says what they must be.
template <class... Views>
void require_shapes(bool agree, const char* operation, const char* rule, const Views&... arrays) {
  if (agree) return;
  std::string shapes;
  ((shapes += (shapes.empty() ? "" : ", ") + shape_text(arrays)), ...);
  throw Error(std::string("tl::ops::") + operation + ": the shapes " + shapes + " do not agree; " + rule);
}

template <class A>
auto input(const A& array) {
  auto whole = tilery::view(array);
  return View<const element_t<decltype(whole)>, decltype(whole)::rank()>(whole);
}

/// The same elements, under a new first axis of extent 1.
template <class T, int N>
View<T, N + 1> with_first_axis(const View<T, N>& array) {
  std::array<std::int64_t, N + 1> extents{1};
  std::ranges::copy(array.extents(), extents.begin() + 1);
  return array.reshape(extents);
}

/// Calls `f` on matrices that together hold the rows of two arrays of one shape.
template <class X, class Y, int N, class F>
void for_rows(const View<X, N>& x, const View<Y, N>& y, const F& f) {
  static_assert(N >= 1, "tilery: this operation works along the last axis, so its arrays need one");
  if (x.empty()) return;
  if constexpr (N == 1) {
    f(with_first_axis(x), with_first_axis(y));
  } else if constexpr (N == 2) {
    f(x, y);
  } else if (x.is_contiguous() && y.is_contiguous()) {
    f(x.reshape({-1, x.extent(-1)}), y.reshape({-1, x.extent(-1)}));
  } else {
    for (std::int64_t i = 0; i < x.extent(0); ++i) for_rows(x[i], y[i], f);
  }
}

/// Calls `run` with the first candidate or, in a `TuningScope`, with the fastest for arrays laid out like these.
template <class Candidates, class Run, class... Views>
void run_default_or_tuned(const char* name, const Candidates& candidates, const Run& run, const Views&... arrays) {
  if (!TuningScope::is_active()) return run(candidates.front());
  std::vector<std::int64_t> key;
  for (const auto& any : {arrays.erased()...}) {
    key.insert(key.end(), any.extents.begin(), any.extents.begin() + any.rank);
    key.insert(key.end(), any.strides.begin(), any.strides.begin() + any.rank);
  }
  autotune(name, key, candidates, run);
}

/// The type that an element's arithmetic is done in.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

/// A tile of whole rows, or of a part of one row if `whole` is false.
struct RowTile {
  int rows;
  int columns;
  int warps;
  bool whole;

  /// Widths are rounded up, by at most an eighth, so that similar ones share a kernel.
  static RowTile of(std::int64_t width, Device device) {
    const std::int64_t widest = device.capability() >= 90 ? 1 << 18 : 1 << 15;
    if (width > widest) return {1, 8192, 0, false};
    const auto step =
        static_cast<std::int64_t>(std::max<std::uint64_t>(8, std::bit_floor(static_cast<std::uint64_t>(width)) / 8));
    const auto columns = static_cast<int>(cdiv(width, step) * step);
    // A short row stays in one warp, which needs no barrier.
    if (columns <= 1024) return {4 * static_cast<int>(std::bit_floor(std::max(1U, 512U / columns))), columns, 4, true};
    return {1, columns, 0, true};
  }
};

}  // namespace tilery::ops::detail
