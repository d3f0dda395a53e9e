// Random inputs, and comparison with answers computed in `double`.
#pragma once

#include <cmath>
#include <random>
#include <vector>

#include "tests/support/testing.hpp"

namespace test {

template <class T>
std::vector<T> random_values(std::int64_t count, unsigned seed) {
  std::mt19937 engine(seed);
  std::normal_distribution<float> normal(0, std::is_integral_v<T> ? 20 : 1);
  std::vector<T> values(count);
  for (T& x : values) x = static_cast<T>(normal(engine));
  return values;
}

/// Whether each element is within `tolerance` of its answer, relative to that answer plus the typical one.
template <class T>
testing::AssertionResult near(const std::vector<T>& actual, const std::vector<double>& exact, double tolerance) {
  if (actual.size() != exact.size()) return testing::AssertionFailure() << "the sizes differ";
  double typical = 0;
  for (const double x : exact) typical += std::abs(x) / static_cast<double>(exact.size());
  for (std::size_t i = 0; i < exact.size(); ++i) {
    const auto value = static_cast<double>(actual[i]);
    if (std::abs(value - exact[i]) <= tolerance * (std::abs(exact[i]) + typical)) continue;
    return testing::AssertionFailure() << "element " << i << " is " << value << ", not " << exact[i];
  }
  return testing::AssertionSuccess();
}

/// A little over one rounding to the type.
template <class T>
inline constexpr double tolerance = std::is_same_v<T, tl::bf16>  ? 5e-3
                                    : std::is_same_v<T, tl::f16> ? 7e-4
                                    : std::is_same_v<T, float>   ? 1e-5
                                                                 : 1e-12;

}  // namespace test
