// Operands of products that a kernel computes, or takes from unusual places.

#include "tests/support/tiles.hpp"

namespace {

// Warps that share out an operand's rows by threes or fives start anywhere within a vector of its slot.
TEST(Operands, ArePlacedRightlyByOddCountsOfWarps) {
  constexpr int k = 4;
  constexpr int n = 24;
  std::vector<float> values(std::size_t{k} * n);
  std::vector<float> sums(n);
  for (int i = 0; i < k * n; ++i) sums[i % n] += values[i] = static_cast<float>(i % 7);
  tl::Tensor<float, 2> x({k, n});
  tl::copy(tl::view(values, {k, n}), x);
  for (const int warps : {3, 5, 6}) {
    const auto kernel = [](auto x, auto y, int count) {
      tl::hints({.warps = count});
      const auto narrow = tl::cast<tl::f8e4m3>(tl::load(x, {0, 0}, {k, n}));
      tl::store(y, {0, 0}, tl::mma(tl::full<tl::f8e4m3>({1, k}, 1), narrow, tl::zeros<float>({1, n})));
    };
    tl::Tensor<float, 2> y({1, n});
    tl::launch(kernel, {1}, x, y, tl::constant(warps));
    EXPECT_EQ(tl::to_host(y), sums) << warps;
  }
}

// The first operand is `last(load(a) + 1)`, where `last` changes no value. The second is all ones.
template <class T, class Sum, class Last>
void expect_row_sums(Last last) {
  constexpr int rows = 128;
  constexpr int depth = 128;
  constexpr int k = 3 * depth;
  const auto a = test::scrambled<T>({rows, k}, 0, 6).elements;
  std::vector<Sum> sums(std::size_t{rows} * rows);
  for (int i = 0; i < rows * k; ++i) {
    for (int j = 0; j < rows; ++j) sums[i / k * rows + j] += static_cast<Sum>(a[i]) + 1;
  }
  const auto kernel = [=](auto a, auto b, auto c) {
    auto sum = tl::zeros<Sum>({rows, rows});
    for (const auto p : tl::range(a.extent(1) / depth)) {
      const auto first = last(tl::load(a, {0, p}, {rows, depth}) + 1);
      const auto second = tl::transpose(tl::load(b, {0, p}, {rows, depth}));
      sum = tl::mma(first, second, sum);
    }
    tl::store(c, {0, 0}, sum);
  };
  using Operand = tl::element_t<decltype(last(std::declval<tl::Tile<T>>()))>;
  tl::Tensor<Sum, 2> c({rows, rows});
  tl::launch(kernel, {1}, test::tensor(a, {rows, k}), test::tensor(std::vector(a.size(), Operand(1)), {rows, k}), c);
  EXPECT_EQ(tl::to_host(c), sums);
}

TEST(Operands, ComputedOnesLeaveTheRunningProductAlone) {
  expect_row_sums<std::int8_t, int>([](auto x) { return tl::cast<std::uint8_t>(x); });
  expect_row_sums<std::int8_t, int>([](auto x) { return tl::where(tl::iota(128) < 64, x, tl::abs(x)); });
  expect_row_sums<tl::bf16, float>([](auto x) { return tl::maximum(x, x); });
  expect_row_sums<tl::bf16, float>([](auto x) { return x * 1; });
}

TEST(Operands, MayBeStridedPartsAtPlacesThatAWhileLoopCarries) {
  const auto kernel = [](auto a, auto b, auto c) {
    auto sum = tl::zeros<float>({128, 64});
    tl::Index p = 0;
    const auto trip = [&] {
      const auto window = tl::load_at(a, {0, p % 3, p * 32}, {16, 16, 32});
      sum = tl::mma(tl::reshape(tl::slice(window, 1, 0, 16, 2), {128, 32}), tl::load(b, {p, 0}, {32, 64}), sum);
      p += 1;
    };
    tl::while_([&] { return p * 32 < b.extent(0); }, trip);
    tl::store(c, {0, 0}, sum);
  };
  tl::Tensor<tl::bf16, 3> a({16, 16, 96});
  tl::Tensor<tl::bf16, 2> b({96, 64});
  tl::Tensor<float, 2> c({128, 64});
  tl::fill(a, 1);
  tl::fill(b, 1);
  tl::launch(kernel, {1}, a, b, c);
  // In the third trip, the last of each eight rows lies outside the array.
  std::vector<float> sums(c.size());
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = i / 64 % 8 == 7 ? 64 : 96;
  EXPECT_EQ(tl::to_host(c), sums);
}

}  // namespace
