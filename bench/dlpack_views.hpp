// What the libraries that Python's benchmarks load have in common.
#pragma once

#include <dlpack/dlpack.h>

#include <array>
#include <cstddef>
#include <exception>
#include <string>

#include <tilery/tilery.hpp>

namespace bench {

template <class T>
bool holds(const DLTensor& tensor) {
  // Older headers lack DLPack's code for e4m3.
  constexpr int e4m3_code = 10;
  constexpr int code = std::is_same_v<T, tilery::bf16>     ? kDLBfloat
                       : std::is_same_v<T, tilery::f8e4m3> ? e4m3_code
                                                           : int{kDLFloat};
  return tensor.dtype.code == code && tensor.dtype.bits == 8 * sizeof(T) && tensor.dtype.lanes == 1;
}

template <class T, int N>
tilery::View<T, N> view(const DLTensor& tensor) {
  if (!holds<std::remove_const_t<T>>(tensor) || tensor.ndim != N) {
    throw tilery::Error("a tensor has an element type or a rank that this operation does not take");
  }
  auto* data = reinterpret_cast<T*>(static_cast<std::byte*>(tensor.data) + tensor.byte_offset);
  const tilery::Device device = tilery::Device::cuda(tensor.device.device_id);
  std::array<std::int64_t, N> extents{};
  std::array<std::int64_t, N> strides{};
  std::copy_n(tensor.shape, N, extents.begin());
  if (tensor.strides == nullptr) return {data, extents, device};
  std::copy_n(tensor.strides, N, strides.begin());
  return {data, extents, strides, device};
}

/// Runs `body` with the caller's stream as the current one. Returns null, or an error's text.
template <class Body>
const char* on_stream(void* stream, const Body& body) {
  thread_local std::string error;
  try {
    const tilery::StreamScope scope(tilery::Stream::borrow(stream));
    body();
    return nullptr;
  } catch (const std::exception& failure) {
    error = failure.what();
    return error.c_str();
  }
}

}  // namespace bench
