// Quantised, scaled and grouped products, and convolutions, against their definitions in `double`.

#include <numeric>

#include <tilery/ops.hpp>

#include "tests/ops/reference.hpp"

namespace {

using test::fails;
using test::near;
using test::random_values;
using test::tensor;
using Doubles = std::vector<double>;

/// Of [m, k] and [n, k].
Doubles product_of(const Doubles& a, const Doubles& b, int m, int n, int k) {
  Doubles c(std::size_t{1} * m * n);
  for (int i = 0; i < m * n; ++i)
    c[i] = std::inner_product(a.data() + i / n * k, a.data() + (i / n + 1) * k, b.data() + i % n * k, 0.0);
  return c;
}

constexpr auto add_one = [](auto sum, auto /*row*/, auto /*column*/, auto one) { return sum + one; };

template <class Code, class Stored, class Scale>
void expect_quantised(int m, int n, int k, int groups) {
  SCOPED_TRACE(testing::Message() << m << " x " << n << " x " << k << " in " << groups << " groups");
  constexpr int packing = std::is_void_v<Code> ? 1 : 2;
  const auto a = random_values<tl::f16>(m * k, 1);
  const auto codes = random_values<std::conditional_t<packing == 2, std::int8_t, Stored>>(n * k / packing, 2);
  const auto scales = random_values<Scale>(groups * n, 3);
  Doubles weights(std::size_t{1} * n * k);
  for (int i = 0; i < n * k; ++i) {
    weights[i] = static_cast<double>(codes[i / packing]);
    if constexpr (packing == 2) {
      constexpr std::array magnitudes{0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
      const int nibble = codes[i / 2] >> i % 2 * 4 & 15;
      weights[i] = std::is_same_v<Code, tl::i4> ? (nibble ^ 8) - 8 : (nibble < 8 ? 1 : -1) * magnitudes[nibble % 8];
    }
    weights[i] *= static_cast<double>(scales[i % k / (k / groups) * n + i / k]);
  }
  Doubles exact = product_of({a.begin(), a.end()}, weights, m, n, k);
  for (double& x : exact) x += 1;

  const auto stored = tensor(std::vector<Stored>(codes.begin(), codes.end()), {n, k / packing});
  tl::Tensor<float, 2> c({m, n});
  tl::ops::quantised_matmul<Code>(tensor(a, {m, k}), stored.permute({1, 0}), tensor(scales, {groups, n}), c, add_one,
                                  1.0F);
  EXPECT_TRUE(near(tl::to_host(c), exact, 2e-3));
}

TEST(QuantisedMatmul, DecodesEachKindOfCodeAndGroup) {
  expect_quantised<tl::i4, std::uint8_t, tl::f16>(1, 72, 1024, 4);
  expect_quantised<tl::i4, std::uint8_t, tl::f16>(130, 136, 256, 2);
  expect_quantised<tl::i4, std::uint8_t, tl::f16>(3, 5, 60, 6);
  expect_quantised<tl::f4e2m1, std::uint8_t, float>(20, 70, 160, 5);
  expect_quantised<void, std::int8_t, float>(1, 70, 1100, 1);
  expect_quantised<void, std::int8_t, float>(9, 7, 0, 1);
  expect_quantised<void, tl::f8e4m3, float>(40, 64, 192, 2);

  tl::Tensor<tl::f16, 2> x({4, 6});
  tl::Tensor<std::uint8_t, 2> codes({3, 6});
  EXPECT_TRUE(fails([&] { tl::ops::quantised_matmul<tl::i4>(x, codes, x.slice(0, 0, 2), x); },
                    {"[3, 6], [2, 6]", "G divides"}));
}

TEST(BlockScaledMatmul, ScalesEachBlock) {
  for (const auto& [m, n, k] : {std::array{140, 200, 272}, {3, 130, 1030}}) {
    const int blocks = (k + 127) / 128;
    const auto a = random_values<tl::f8e4m3>(m * k, 1);
    const auto b = random_values<tl::f8e4m3>(n * k, 2);
    const auto a_scales = random_values<float>(m * blocks, 3);
    const auto b_scales = random_values<float>(blocks * 2, 4);
    Doubles left(a.begin(), a.end());
    Doubles right(b.begin(), b.end());
    for (int i = 0; i < m * k; ++i) left[i] *= a_scales[i / k * blocks + i % k / 128];
    for (int i = 0; i < n * k; ++i) right[i] *= b_scales[i % k / 128 * 2 + i / k / 128];
    const auto columns = tensor(b, {n, k});
    tl::Tensor<float, 2> c({m, n});
    tl::ops::block_scaled_matmul(tensor(a, {m, k}), tensor(a_scales, {m, blocks}), columns.permute({1, 0}),
                                 tensor(b_scales, {blocks, 2}), c);
    EXPECT_TRUE(near(tl::to_host(c), product_of(left, right, m, n, k), 2e-3));
  }
}

void expect_grouped(const std::vector<std::int64_t>& starts, int m, std::int64_t n, std::int64_t k) {
  const std::int64_t groups = std::ssize(starts) - 1;
  const auto a = random_values<tl::bf16>(m * k, 1);
  const auto b = random_values<tl::bf16>(groups * n * k, 2);
  Doubles exact(m * n, 7);
  for (int e = 0; e < groups; ++e) {
    const Doubles rows =
        product_of({a.begin() + starts[e] * k, a.begin() + starts[e + 1] * k},
                   {b.begin() + e * n * k, b.begin() + (e + 1) * n * k}, starts[e + 1] - starts[e], n, k);
    std::ranges::copy(rows, exact.begin() + starts[e] * n);
  }
  const auto weights = tensor(b, {groups, n, k});
  tl::Tensor<float, 2> c({m, n});
  tl::fill(c, 7);
  tl::ops::grouped_matmul(tensor(a, {m, k}), weights.permute({0, 2, 1}), tensor(starts), c);
  EXPECT_TRUE(near(tl::to_host(c), exact, 1e-4));
}

TEST(GroupedMatmul, GivesEachGroupItsMatrixAndLeavesOtherRows) {
  expect_grouped({2, 2, 3, 400, 400, 590}, 600, 72, 80);
}

TEST(GroupedMatmul, NumbersTheTilesOfManyGroupsAndOfLongOnes) {
  for (const int groups : {127, 128, 300}) {
    std::vector<std::int64_t> starts{20};
    for (int e = 0; e < groups; ++e) starts.push_back(starts.back() + (e == 126 ? 1100 : e % 5 == 0 ? 17 : e % 2));
    expect_grouped(starts, static_cast<int>(starts.back()) + groups % 2 * 40, 8, 16);
  }
}

void expect_convolved(const std::array<int, 4>& input, const std::array<int, 3>& filter,
                      const std::array<int, 2>& output, const tl::ops::Conv2dOptions& o) {
  const auto [images, height, width, channels] = input;
  const auto [filters, rows, columns] = filter;
  const auto x = random_values<tl::bf16>(images * height * width * channels, 1);
  const auto w = random_values<tl::bf16>(filters * rows * columns * channels, 2);
  const auto bias = random_values<float>(filters, 3);
  const int pixels = images * output[0] * output[1];
  Doubles patches;
  for (int i = 0; i < pixels * rows * columns; ++i) {
    const int pixel = i / (rows * columns);
    const int row =
        pixel / output[1] % output[0] * o.stride.down - o.padding.down + i / columns % rows * o.dilation.down;
    const int column = pixel % output[1] * o.stride.across - o.padding.across + i % columns * o.dilation.across;
    const int at = ((pixel / output[1] / output[0] * height + row) * width + column) * channels;
    const bool is_inside = row >= 0 && row < height && column >= 0 && column < width;
    for (int c = 0; c < channels; ++c) patches.push_back(is_inside ? static_cast<double>(x[at + c]) : 0);
  }
  Doubles exact = product_of(patches, {w.begin(), w.end()}, pixels, filters, rows * columns * channels);
  for (int i = 0; i < pixels * filters; ++i) exact[i] += bias[i % filters];
  tl::Tensor<float, 4> y({images, output[0], output[1], filters});
  tl::ops::conv2d(tensor(x, {images, height, width, channels}), tensor(w, {filters, rows, columns, channels}),
                  tensor(bias), y, o);
  EXPECT_TRUE(near(tl::to_host(y), exact, 1e-4)) << height << " x " << width;
}

TEST(Conv2d, HasStridePaddingAndDilation) {
  expect_convolved({3, 7, 9, 72}, {24, 3, 3}, {7, 9}, {.padding = 1});
  expect_convolved({2, 20, 17, 16}, {72, 3, 2}, {10, 5}, {.stride = {2, 3}, .padding = {2, 0}, .dilation = 2});
  expect_convolved({1, 30, 30, 3}, {5, 5, 5}, {3, 3}, {.stride = 11, .padding = 1});

  tl::Tensor<float, 4> x({3, 3, 3, 3});
  EXPECT_TRUE(fails([&] { tl::ops::conv2d(x, x, x); }, {"conv2d", "here [3, 1, 1, 3]"}));
  EXPECT_TRUE(fails([&] { tl::ops::conv2d(x, x, x, {.stride = 0}); }, {"conv2d", "at least 1"}));
}

}  // namespace
