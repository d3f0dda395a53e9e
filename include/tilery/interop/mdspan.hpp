// Lets any strided `mdspan` stand for a view: the standard's, CUDA's, or the reference implementation's. They are known
// by their members, so this includes none of them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include <tilery/interop/pointer.hpp>

namespace tilery {
namespace detail {

template <class M>
concept Mdspan = requires(const M& span) {
  typename M::accessor_type;
  span.mapping();
  span.data_handle();
};

template <Mdspan M>
constexpr void require_strided_memory() {
  static_assert(M::is_always_strided(), "tilery: an mdspan needs a layout with strides, such as layout_stride");
  static_assert(std::is_same_v<typename M::data_handle_type, typename M::element_type*> &&
                    std::is_same_v<typename M::reference, typename M::element_type&>,
                "tilery: an mdspan needs an accessor that reads plain elements through a pointer");
}

}  // namespace detail

template <detail::Mdspan M>
struct ViewAdapter<M> {
  static View<typename M::element_type, int{M::rank()}> view(const M& span) {
    detail::require_strided_memory<M>();
    std::array<std::int64_t, M::rank()> extents{};
    std::array<std::int64_t, M::rank()> strides{};
    if constexpr (M::rank() > 0) {
      for (std::size_t axis = 0; axis < M::rank(); ++axis) {
        extents[axis] = detail::AnyInteger(span.extent(axis)).value;
        strides[axis] = static_cast<std::int64_t>(span.stride(axis));
      }
    }
    // A layout need not put the first element at the handle.
    const auto first = span.empty() ? 0 : std::apply(span.mapping(), std::array<typename M::index_type, M::rank()>{});
    return tilery::from_pointer(span.data_handle() + first, extents, strides);
  }
};

/// `array` as the `mdspan` type `M`. Throws unless `M`'s extents and layout can describe it.
template <detail::Mdspan M, detail::Adapted A>
M to_mdspan(A&& array) {
  detail::require_strided_memory<M>();
  using Integer = typename M::index_type;
  using Mapping = typename M::mapping_type;
  using PerAxis = std::array<Integer, M::rank()>;
  const View<typename M::element_type, int{M::rank()}> whole = array;
  const auto require = [](bool holds, const char* problem) {
    if (!holds) throw Error(std::string("to_mdspan: ") + problem);
  };

  PerAxis extents{};
  PerAxis strides{};
  std::int64_t reach = 1;
  for (std::size_t axis = 0; axis != M::rank(); ++axis) {
    const std::int64_t extent = whole.extents()[axis];
    const std::int64_t stride = extent > 1 && !whole.empty() ? whole.strides()[axis] : 1;
    require(M::static_extent(axis) == std::dynamic_extent || std::cmp_equal(M::static_extent(axis), extent),
            "an extent differs from the type's static one; use dextents");
    require(stride > 0, "an mdspan has only positive strides; copy the array to a Tensor first");
    reach += extent > 0 ? (extent - 1) * stride : 0;
    require(std::in_range<Integer>(std::max(extent, reach)), "the array is too large for the type's index_type");
    extents[axis] = static_cast<Integer>(extent);
    strides[axis] = static_cast<Integer>(stride);
  }

  const auto shape = std::make_from_tuple<typename M::extents_type>(extents);
  if constexpr (std::is_constructible_v<Mapping, decltype(shape)>) {
    const M result(whole.data(), Mapping(shape));
    if constexpr (M::rank() > 0) {
      for (std::size_t axis = 0; axis < M::rank(); ++axis) {
        require(whole.empty() || extents[axis] == 1 || result.stride(axis) == strides[axis],
                "the array's strides are not those of the type's layout; use layout_stride");
      }
    }
    return result;
  } else {
    // Each implementation takes strides only in its own kind of array, which is the kind that it gives.
    decltype(Mapping().strides()) theirs{};
    std::ranges::copy(strides, theirs.begin());
    return M(whole.data(), Mapping(shape, theirs));
  }
}

}  // namespace tilery
