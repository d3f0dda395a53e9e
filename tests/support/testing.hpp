// What every test of the public API uses.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include <tilery/tilery.hpp>

namespace tl = tilery;

namespace test {

testing::AssertionResult contains(std::string_view text, std::initializer_list<std::string_view> parts);

/// Whether `action` throws a `tl::Error` whose text has all of `parts`.
testing::AssertionResult fails(const std::function<void()>& action, std::initializer_list<std::string_view> parts);

/// How often `part` occurs in `text`.
int occurrences(std::string_view text, std::string_view part);

bool on_gpu();
bool on_simulator();
bool has_nvrtc();

/// A function of the CUDA driver that this process has loaded, or null.
void* driver_symbol(const char* name);

template <class T>
std::vector<T> sequence(std::size_t count, int first = 0, int step = 1) {
  std::vector<T> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<T>(first + step * static_cast<std::int64_t>(i));
  return values;
}

/// A tensor on the current device.
template <class T, std::size_t N>
tl::Tensor<T, int{N}> tensor(const std::vector<T>& values, tl::detail::BracedIntegers<N> extents) {
  return tl::to_device(tl::view(values, extents));
}

template <class T>
tl::Tensor<T, 1> tensor(const std::vector<T>& values) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<std::uint8_t> bytes(values.begin(), values.end());
    return tl::to_device(
        tl::View<const bool, 1>(reinterpret_cast<const bool*>(bytes.data()), {bytes.size()}, tl::Device::cpu()));
  } else {
    return tl::to_device(values);
  }
}

}  // namespace test
