// What the lessons share, so that each can be about one thing.
#pragma once

#include <cmath>
#include <cstdlib>
#include <iostream>

#include <tilery/tilery.hpp>

namespace tl = tilery;

/// Normally distributed, and different at each call.
template <class T>
tl::Vector<T> random_vector(std::size_t size) {
  static tl::Generator generator;
  tl::Vector<T> values(size);
  generator.normal(values);
  tl::synchronize();
  return values;
}

/// Ends the program if the result is wrong.
inline void expect_near(double actual, double expected, double tolerance) {
  if (std::abs(actual - expected) <= tolerance) return;
  std::cerr << "Wrong: got " << actual << ", expected " << expected << '\n';
  std::exit(1);
}
