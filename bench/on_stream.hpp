// What the libraries that Python's benchmarks load have in common.
#pragma once

#include <exception>
#include <string>

#include <tilery/tilery.hpp>

namespace bench {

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
