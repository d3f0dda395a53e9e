#pragma once

#include <array>
#include <cstdint>

#include <tilery/detail/extents.hpp>
#include <tilery/stream.hpp>

namespace tilery {

/// The blocks of a launch: up to three integers of any type, and at most 2^31 - 1 blocks in all.
struct Grid {
  template <detail::IntegerLike... Counts>
    requires(sizeof...(Counts) >= 1 && sizeof...(Counts) <= 3)
  constexpr Grid(Counts... counts) {
    std::size_t axis = 0;
    ((blocks[axis++] = detail::AnyInteger(counts).value), ...);
  }

  [[nodiscard]] constexpr std::int64_t operator[](std::size_t axis) const { return blocks[axis]; }

  bool operator==(const Grid&) const = default;

  std::array<std::int64_t, 3> blocks = {1, 1, 1};
};

namespace detail {
struct DesignatorsOnly {};
}  // namespace detail

/// A grid and where it runs, written `{.grid = {x, y}, .stream = s}`.
struct Launch {
  /// Keeps `{x, y}` from being read as one of these.
  detail::DesignatorsOnly designators_only{};
  Grid grid;
  Stream stream{};
};

}  // namespace tilery
