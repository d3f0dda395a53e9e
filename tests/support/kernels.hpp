// Small kernels for tests whose subject is the host.
#pragma once

#include <tilery/tilery.hpp>

namespace test {

inline constexpr int width = 64;

inline constexpr auto add = [](auto a, auto b, auto out) {
  const auto i = tilery::block(0);
  tilery::store(out, {i}, tilery::load(a, {i}, {width}) + tilery::load(b, {i}, {width}));
};

/// `factor` is a scalar or a constant.
inline constexpr auto scale = [](auto x, auto y, auto factor) {
  tilery::store(y, {tilery::block(0)}, tilery::load(x, {tilery::block(0)}, {width}) * factor);
};

/// Adds to an array of rank 0.
inline constexpr auto increase = [](auto counter, auto amount) {
  tilery::store(counter, {}, tilery::load(counter, {}, {}) + amount);
};

}  // namespace test
