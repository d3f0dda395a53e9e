#pragma once

#include <cstdint>
#include <initializer_list>
#include <numeric>
#include <utility>
#include <vector>

namespace tilery::fuzz {

/// SplitMix64's finaliser.
constexpr std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

/// Random choices. The standard distributions would give other programs under another standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(scramble(seed)) {}

  std::uint64_t bits() { return scramble(state_ += 0x9E3779B97F4A7C15); }
  int below(std::int64_t count) { return static_cast<int>(bits() % static_cast<std::uint64_t>(count)); }
  int between(int least, int most) { return least + below(most - least + 1); }
  bool percent(int chance) { return below(100) < chance; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  std::vector<std::int64_t> permutation(std::size_t size) {
    std::vector<std::int64_t> order(size);
    std::iota(order.begin(), order.end(), 0);
    for (std::size_t i = 1; i < size; ++i) std::swap(order[i], order[bits() % (i + 1)]);
    return order;
  }

 private:
  std::uint64_t state_;
};

}  // namespace tilery::fuzz
