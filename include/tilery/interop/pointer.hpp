// Views of memory that is known only by its address: from `cudaMalloc`, `cudaMallocManaged`, `new`, or anywhere else.
// Each call asks the driver where the memory lies, so make the view once if it serves many launches.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include <tilery/view.hpp>

namespace tilery {
namespace detail {

/// Empty `strides` mean row-major.
template <class T, int N>
View<T, N> view_of_pointer(T* data, Integers extents, Integers strides = {}) {
  AnyView any = row_major(const_cast<std::remove_const_t<T>*>(data), sizeof(T), extents, 0);
  std::ranges::copy(strides, any.strides.begin());
  any.flags = place_of(data, extents);
  return View<T, N>(any);
}

}  // namespace detail

/// Row-major. Nothing checks that the allocation is large enough.
template <class T, std::size_t N>
View<T, int{N}> from_pointer(T* data, detail::BracedIntegers<N> extents) {
  return detail::view_of_pointer<T, int{N}>(data, detail::to_array(extents));
}
template <class T, class Integer = int, std::size_t N = 0>
View<T, int{N}> from_pointer(T* data, const std::array<Integer, N>& extents) {
  return detail::view_of_pointer<T, int{N}>(data, Extents<int{N}>(extents));
}

/// Strides count elements.
template <class T, std::size_t N>
View<T, int{N}> from_pointer(T* data, detail::BracedIntegers<N> extents, const Extents<int{N}>& strides) {
  return detail::view_of_pointer<T, int{N}>(data, detail::to_array(extents), strides);
}
template <class T, class Integer = int, std::size_t N = 0>
View<T, int{N}> from_pointer(T* data, const std::array<Integer, N>& extents, const Extents<int{N}>& strides) {
  return detail::view_of_pointer<T, int{N}>(data, Extents<int{N}>(extents), strides);
}

/// A `std::span` or a `cuda::std::span` of any memory. `view(span)` would take it for plain host memory.
template <class Span>
  requires requires { Span::extent; }
auto from_span(const Span& span) {
  return tilery::from_pointer(span.data(), {span.size()});
}

/// The elements of a contiguous array, in its own memory, which the host may be unable to read.
template <detail::Adapted A>
auto to_span(A&& array) {
  const auto whole = tilery::view(array);
  if (!whole.is_contiguous()) throw Error("to_span: the array is not contiguous; copy it to a Tensor first");
  return std::span(whole.data(), static_cast<std::size_t>(whole.size()));
}

}  // namespace tilery
