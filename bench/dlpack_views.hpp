// What the libraries that Python's benchmarks load have in common.
#pragma once

#include <exception>
#include <string>

#include <tilery/interop/dlpack.hpp>
#include <tilery/tilery.hpp>

namespace bench {

template <class T>
bool holds(const DLTensor& tensor) {
  return tilery::dlpack_holds<T>(tensor);
}

template <class T, int N>
tilery::View<T, N> view(const DLTensor& tensor) {
  return tilery::from_dlpack<T, N>(tensor);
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
