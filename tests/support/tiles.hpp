// Applies a function of tiles to values from the host, on the current device.
#pragma once

#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "tests/support/testing.hpp"

namespace test {

/// A tile's elements in row-major order.
template <class T>
struct Values {
  Values(tl::Shape extents, std::vector<T> list) : shape(std::move(extents)), elements(std::move(list)) {}
  Values(std::vector<T> list) : shape{list.size()}, elements(std::move(list)) {}
  Values(std::initializer_list<T> list) : Values(std::vector<T>(list)) {}

  bool operator==(const Values&) const = default;

  friend void PrintTo(const Values& values, std::ostream* out) {
    *out << testing::PrintToString(std::vector(values.shape.begin(), values.shape.end())) << ' '
         << testing::PrintToString(values.elements);
  }

  tl::Shape shape;
  std::vector<T> elements;
};

inline std::int64_t size_of(const tl::Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

/// Small integers in no order, the same at each run.
template <class T>
Values<T> scrambled(const tl::Shape& shape, int low, int high, unsigned seed = 1) {
  std::vector<T> elements(size_of(shape));
  for (T& element : elements) {
    seed = seed * 1'664'525 + 1'013'904'223;
    const int value = low + static_cast<int>(seed >> 8) % (high - low + 1);
    element = static_cast<T>(value);
  }
  return {shape, elements};
}

/// `compile` traces anew each time, so one kernel type can stand for every function of a signature.
template <class R, class... T>
inline const std::function<tl::Tile<R>(tl::Tile<T>...)>* function_to_trace = nullptr;

template <class R, class... T>
Values<R> evaluate_erased(const std::function<tl::Tile<R>(tl::Tile<T>...)>& function, const Values<T>&... inputs) {
  static tl::Shape shape;
  function_to_trace<R, T...> = &function;
  const auto body = [](auto out, auto... arrays) {
    const tl::Tile<R> result = (*function_to_trace<R, T...>)(tl::load(arrays.first, {0}, {arrays.second})...);
    shape = result.shape();
    tl::store(out, {0}, tl::reshape(result, {-1}));
  };
  tl::Tensor<R, 1> out({1 << 16});
  [&](const auto&... arrays) {
    tl::compile(body, out, arrays...)({1}, out, arrays...);
  }(std::pair(tensor(inputs.elements), tl::constant(inputs.elements.size()))...);
  return {shape, tl::to_host(out.slice(0, 0, size_of(shape)))};
}

/// In one block, with each input as one tile.
template <class F, class... T>
auto evaluate(F function, const Values<T>&... inputs) {
  using R = tl::element_t<std::invoke_result_t<F, tl::Tile<T>...>>;
  const std::function<tl::Tile<R>(tl::Tile<T>...)> shaped = [&](tl::Tile<T>... flat) {
    return function(tl::reshape(flat, inputs.shape)...);
  };
  return evaluate_erased(shaped, inputs...);
}

template <class R, class... T>
std::vector<R> map_erased(const std::function<tl::Tile<R>(tl::Tile<T>...)>& function, const std::vector<T>&... inputs) {
  function_to_trace<R, T...> = &function;
  const auto body = [](auto out, auto... arrays) {
    tl::store(out, {tl::block(0)}, (*function_to_trace<R, T...>)(tl::load(arrays, {tl::block(0)}, {256})...));
  };
  tl::Tensor<R, 1> out({std::max({inputs.size()...})});
  [&](const auto&... arrays) {
    tl::compile(body, out, arrays...)({tl::cdiv(out.size(), 256)}, out, arrays...);
  }(tensor(inputs)...);
  return tl::to_host(out);
}

/// An elementwise function, over inputs of any one length.
template <class F, class... T>
auto map(F function, const std::vector<T>&... inputs) {
  using R = tl::element_t<std::invoke_result_t<F, tl::Tile<T>...>>;
  return map_erased(std::function<tl::Tile<R>(tl::Tile<T>...)>(function), inputs...);
}

/// Equal, with -0 unlike 0 and any NaN like any other.
template <class T>
bool is_identical(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return a == b;
  } else {
    const double x = a;
    const double y = b;
    return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
  }
}

template <class T>
testing::AssertionResult identical(const std::vector<T>& actual, const std::type_identity_t<std::vector<T>>& expected) {
  if (actual.size() != expected.size())
    return testing::AssertionFailure() << "there are " << actual.size() << " elements";
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (is_identical<T>(actual[i], expected[i])) continue;
    return testing::AssertionFailure() << "element " << i << " is " << +actual[i] << ", not " << +expected[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace test
