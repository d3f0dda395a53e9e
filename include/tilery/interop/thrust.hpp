// Lets Thrust's `device_vector` and `universal_vector` stand for views. A `host_vector` is like a `std::vector`.
#pragma once

#include <thrust/memory.h>

#include <type_traits>

#include <tilery/interop/pointer.hpp>

namespace tilery {
namespace detail {

template <class V>
concept ThrustVector = requires(V& vector) {
  typename V::allocator_type;
  requires std::is_class_v<decltype(vector.data())>;
  thrust::raw_pointer_cast(vector.data());
};

}  // namespace detail

template <detail::ThrustVector V>
struct ViewAdapter<V> {
  template <class MaybeConst>
  static auto view(MaybeConst& vector) {
    return tilery::from_pointer(thrust::raw_pointer_cast(vector.data()), {vector.size()});
  }
};

}  // namespace tilery
