// Checks the shapes of an operation's arrays.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include <tilery/tilery.hpp>

namespace tilery::ops::detail {

inline std::string shape_text(tilery::detail::Integers extents) {
  std::string text;
  for (const std::int64_t extent : extents) text += (text.empty() ? "" : ", ") + std::to_string(extent);
  return "[" + text + "]";
}

/// Throws unless the shapes agree. `rule` says what they must be.
template <class... Views>
void require_shapes(bool agree, const char* operation, const char* rule, const Views&... arrays) {
  if (agree) return;
  std::string shapes;
  ((shapes += (shapes.empty() ? "" : ", ") + shape_text(arrays.extents())), ...);
  throw Error(std::string("tl::ops::") + operation + ": the shapes " + shapes + " do not agree; " + rule);
}

/// Whether the two agree in their first `count` extents.
template <class A, class B>
bool share_axes(const A& a, const B& b, int count) {
  return std::equal(a.extents().begin(), a.extents().begin() + count, b.extents().begin());
}

}  // namespace tilery::ops::detail
