// `bitcast` between sizes, the 4-bit types, and `f8e8m0`.

#include <cstring>

#include "tests/support/tiles.hpp"

namespace {

using test::identical;
using Bytes = std::vector<std::uint8_t>;
using Floats = std::vector<float>;
using Ints = std::vector<int>;

const Floats e2m1_values = {0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0F, -0.5, -1, -1.5, -2, -3, -4, -6};

template <class To, class From>
std::vector<To> reinterpreted(const std::vector<From>& from) {
  std::vector<To> to(from.size() * sizeof(From) / sizeof(To));
  std::memcpy(static_cast<void*>(to.data()), from.data(), from.size() * sizeof(From));
  return to;
}

template <class From, class To>
void expect_bits_as_in_memory(std::int64_t rows, std::int64_t row_bytes) {
  const Bytes bytes = test::scrambled<std::uint8_t>({rows, row_bytes}, 0, 255).elements;
  const test::Values<From> from({rows, row_bytes / sizeof(From)}, reinterpreted<From>(bytes));
  const auto to = test::evaluate([](auto x) { return tl::bitcast<To>(x); }, from);
  EXPECT_EQ(to.shape, tl::Shape(rows, row_bytes / sizeof(To)));
  EXPECT_EQ(reinterpreted<std::uint8_t>(to.elements), bytes);
}

TEST(Bitcast, BetweenSizesScalesTheLastAxis) {
  expect_bits_as_in_memory<std::uint8_t, std::uint32_t>(4, 8);
  expect_bits_as_in_memory<std::uint32_t, std::uint8_t>(4, 8);
  expect_bits_as_in_memory<std::int8_t, std::int16_t>(3, 10);
  expect_bits_as_in_memory<std::int64_t, std::int8_t>(5, 24);
  expect_bits_as_in_memory<tl::bf16, double>(7, 264);
  expect_bits_as_in_memory<float, tl::f16>(64, 128);
  expect_bits_as_in_memory<tl::f8e8m0, int>(1, 4);
}

TEST(Bitcast, TakesATileOfTheGreatestRank) {
  const test::Values<std::uint16_t> words({1, 1, 1, 1, 1, 1, 2, 1}, {0x0201, 0x0403});
  EXPECT_EQ(test::evaluate([](auto x) { return tl::bitcast<std::uint8_t>(x); }, words),
            test::Values<std::uint8_t>({1, 1, 1, 1, 1, 1, 2, 2}, {1, 2, 3, 4}));
}

TEST(Nibbles, TheLowOneComesFirst) {
  const test::Values<std::uint8_t> bytes = {0x21, 0xF8};
  const auto as = [](auto nibble, const auto& packed) {
    return test::evaluate([](auto x) { return tl::cast<int>(tl::bitcast<decltype(nibble)>(x)); }, packed).elements;
  };
  EXPECT_EQ(as(tl::u4(), bytes), (Ints{1, 2, 8, 15}));
  EXPECT_EQ(as(tl::i4(), bytes), (Ints{1, 2, -8, -1}));
  EXPECT_EQ(as(tl::u4(), test::Values<int>{-0x1234'5679}), (Ints{7, 8, 9, 10, 11, 12, 13, 14}));
  const auto pack = [](auto x) { return tl::bitcast<std::uint16_t>(tl::cast<tl::i4>(x)); };
  EXPECT_EQ(test::evaluate(pack, test::Values<int>{1, -2, 7, -8}).elements, std::vector<std::uint16_t>{0x87E1});
}

TEST(Nibbles, CastAsOtherIntegersDo) {
  const auto through = [](auto nibble, const auto& values) {
    return test::map([](auto x) { return tl::cast<int>(tl::cast<decltype(nibble)>(x)); }, values);
  };
  const Ints integers = {7, 8, 15, 16, 300, -1, -9};
  EXPECT_EQ(through(tl::i4(), integers), (Ints{7, -8, -1, 0, -4, -1, 7}));
  EXPECT_EQ(through(tl::u4(), integers), (Ints{7, 8, 15, 0, 12, 15, 7}));
  const Floats reals = {2.9F, -2.9F, 8, 16, 1e9, -INFINITY, NAN};
  EXPECT_EQ(through(tl::i4(), reals), (Ints{2, -2, 7, 7, 7, -8, 0}));
  EXPECT_EQ(through(tl::u4(), reals), (Ints{2, 0, 8, 15, 15, 0, 0}));
  const auto widened = [](auto x) { return tl::cast<std::uint32_t>(tl::cast<tl::i4>(tl::cast<tl::u4>(x))); };
  EXPECT_EQ(test::map(widened, Ints{3, 15}), (std::vector<std::uint32_t>{3, 0xFFFF'FFFF}));
}

TEST(Nibbles, TakeShapeOperationsNumbersAndLoops) {
  const auto shuffle = [](auto x) {
    auto nibbles = tl::transpose(tl::reshape(tl::bitcast<tl::i4>(x), {2, 2}));
    for (auto i : tl::range(2)) nibbles = tl::where(tl::iota(2) == i + 1, -3, nibbles);
    const auto rows = tl::concat({nibbles, tl::full<tl::i4>({1, 2}, 7), tl::extract(nibbles, {5, 0}, {1, 2})}, 0);
    return rows * 0.5;
  };
  EXPECT_EQ(test::evaluate(shuffle, test::Values<std::uint8_t>{0xE1, 0x43}).elements,
            (Floats{0.5, -1.5, -1, -1.5, 3.5, 3.5, 0, 0}));
}

template <class T>
void expect_every_e2m1() {
  const auto decode = [](auto code) { return tl::cast<T>(tl::bitcast<tl::f4e2m1>(tl::cast<tl::u4>(code))); };
  EXPECT_TRUE(identical(test::map(decode, test::sequence<int>(16)), {e2m1_values.begin(), e2m1_values.end()}));
}

TEST(F4e2m1, HasTheValuesOfItsEncoding) {
  expect_every_e2m1<tl::f16>();
  expect_every_e2m1<tl::bf16>();
  expect_every_e2m1<float>();
  expect_every_e2m1<double>();
  expect_every_e2m1<tl::f8e4m3>();
  expect_every_e2m1<int>();
}

template <class T>
void expect_nearest_even_e2m1() {
  std::vector<T> inputs = {7, 1e30, INFINITY, -INFINITY, NAN, -NAN, -0.0};
  Ints codes = {7, 7, 7, 15, 7, 7, 8};
  for (int code = 0; code < 15; ++code) {
    if (code == 7) continue;
    const T below = e2m1_values[code];
    const T above = e2m1_values[code + 1];
    const T tie = (below + above) / 2;
    inputs.insert(inputs.end(), {std::nextafter(tie, below), tie, std::nextafter(tie, above), above});
    codes.insert(codes.end(), {code, code + code % 2, code + 1, code + 1});
  }
  EXPECT_EQ(test::map([](auto x) { return tl::cast<int>(tl::bitcast<tl::u4>(tl::cast<tl::f4e2m1>(x))); }, inputs),
            codes);
}

TEST(F4e2m1, RoundsToNearestEvenAndSaturates) {
  expect_nearest_even_e2m1<float>();
  expect_nearest_even_e2m1<double>();
  const auto rounded = [](auto x) { return tl::cast<float>(tl::cast<tl::f4e2m1>(x)); };
  EXPECT_EQ(test::map(rounded, Ints{5, -3, 1000}), (Floats{4, -3, 6}));
  EXPECT_EQ(test::map([](auto x) { return x + tl::full<tl::f4e2m1>({1}, -1.75); }, Floats{0}), Floats{-2});
}

template <class T>
void expect_every_e8m0() {
  std::vector<T> powers(256, T(NAN));
  for (int byte = 0; byte < 255; ++byte) powers[byte] = T(std::ldexp(1.0, byte - 127));
  const auto scales = reinterpreted<tl::f8e8m0>(test::sequence<std::uint8_t>(256));
  EXPECT_TRUE(identical(test::map([](auto x) { return tl::cast<T>(x); }, scales), powers));
  EXPECT_TRUE(identical(std::vector<T>(scales.begin(), scales.end()), powers));
}

TEST(F8e8m0, IsAPowerOfTwoOrNan) {
  expect_every_e8m0<float>();
  expect_every_e8m0<double>();
  expect_every_e8m0<tl::bf16>();
  expect_every_e8m0<tl::f16>();
  const std::vector<tl::f8e8m0> ends = {0, INFINITY, NAN};
  EXPECT_EQ(test::map([](auto x) { return tl::isnan(x) + 2 * tl::cast<int>(tl::isinf(x)); }, ends), (Ints{0, 0, 1}));
  EXPECT_EQ(float(std::numeric_limits<tl::f8e8m0>::max()), 0x1p127F);
}

/// On the device and on the host.
template <class T>
void expect_scales(const std::vector<T>& values, const Bytes& bytes) {
  EXPECT_EQ(reinterpreted<std::uint8_t>(test::map([](auto x) { return tl::cast<tl::f8e8m0>(x); }, values)), bytes);
  EXPECT_EQ(reinterpreted<std::uint8_t>(std::vector<tl::f8e8m0>(values.begin(), values.end())), bytes);
}

TEST(F8e8m0, RoundsTheMagnitudeUpAndSaturates) {
  expect_scales<float>({0, -0.0F, 0x1p-149F, 0x1p-127F, 0x1.000004p-127F, 0x1p-126F, 1, 0x1.000002p0F, -3, 0x1p127F,
                        3e38F, -INFINITY, NAN},
                       {0, 0, 0, 0, 1, 1, 127, 128, 129, 254, 254, 254, 255});
  expect_scales<double>({0, 1e-300, 0x1p-127, 0x1.0000000000001p-127, 1, -0x1.0000000000001p0, 1e300, INFINITY, -NAN},
                        {0, 0, 0, 1, 127, 128, 254, 254, 255});
  expect_scales<tl::f16>({0x1p-24, 0.75, 65504}, {103, 127, 143});
  expect_scales<int>({0, -1, 1 << 24, (1 << 24) + 1, INT32_MAX, INT32_MIN}, {0, 127, 151, 152, 158, 158});
  expect_scales<std::uint64_t>({1ULL << 60, (1ULL << 60) + 1, UINT64_MAX}, {187, 188, 191});
}

TEST(F8e8m0, ServesInArraysPadsScalarsAndExpressions) {
  tl::Tensor<tl::f8e8m0, 1> scales({2});
  tl::Tensor<float, 1> out({6});
  tl::fill(scales, 0.25);
  const auto body = [](auto from, auto to, auto scalar) {
    tl::store(from, {1}, scalar);
    const auto tiles = {tl::load(from, {0}, {3}, 8), tl::load(from, {2}, {1}),
                        tl::gather(from, {tl::iota(2) + 1}, true, 1)};
    tl::store(to, {0}, tl::cast<float>(tl::concat(tiles, 0)));
  };
  tl::launch(body, {1}, scales, out, tl::f8e8m0(16));
  EXPECT_EQ(tl::to_host(out), (Floats{0.25, 16, 8, 0x1p-127F, 16, 1}));

  tl::assign(scales, test::tensor(Floats{3, -100}));
  tl::assign(out.slice(0, 0, 2), tl::cast<float>(scales) + 1);
  EXPECT_EQ(tl::to_host(out.slice(0, 0, 2)), (Floats{5, 129}));
  EXPECT_TRUE(test::fails([&] { tl::fill(scales, -1); }, {"-1", "f8e8m0"}));
}

TEST(Nibbles, FeedAScaledProduct) {
  constexpr int m = 64, n = 32, k = 64;
  const auto product = [](auto x, auto packed, auto scales) {
    const auto weights = tl::cast<tl::bf16>(tl::bitcast<tl::f4e2m1>(packed)) * tl::cast<tl::bf16>(scales);
    return tl::mma(x, tl::transpose(weights), tl::zeros<float>({m, n}));
  };
  const auto x = test::scrambled<tl::bf16>({m, k}, -2, 2);
  const auto packed = test::scrambled<std::uint8_t>({n, k / 2}, 0, 255);
  const auto scales = test::scrambled<tl::f8e8m0>({n, 1}, 1, 8);
  Floats expected(m * n);
  for (int i = 0; i < m * n; ++i) {
    for (int p = 0; p < k; ++p) {
      const int nibble = packed.elements[i % n * k / 2 + p / 2] >> (p % 2 * 4) & 15;
      expected[i] += x.elements[i / n * k + p] * e2m1_values[nibble] * scales.elements[i % n];
    }
  }
  EXPECT_EQ(test::evaluate(product, x, packed, scales).elements, expected);
}

}  // namespace
