// Adding a whole tile to memory.

#include "tests/support/tiles.hpp"

namespace {

using Ints = std::vector<int>;

template <class T>
void expect_sums_of_all_blocks() {
  constexpr int rows = 19, columns = 70, copies = 5;
  const auto start = test::scrambled<T>({rows, columns}, 0, 9, 1).elements;
  const auto step = test::scrambled<T>({rows, columns}, 0, 9, 2).elements;
  auto sums = test::tensor(start, {rows, columns});
  const auto add = [](auto from, auto to) {
    const tl::Indices at = {tl::block(0), tl::block(1)};
    tl::store_add(to, at, tl::load(from, at, {16, 32}, 1));
  };
  tl::launch(add, {2, 3, copies}, test::tensor(step, {rows, columns}), sums);
  std::vector<T> expected = start;
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = static_cast<T>(start[i] + copies * step[i]);
  EXPECT_TRUE(test::identical(tl::to_host(sums), expected));
}

TEST(StoreAdd, AddsEveryBlocksTileOnce) {
  expect_sums_of_all_blocks<std::int8_t>();
  expect_sums_of_all_blocks<std::uint16_t>();
  expect_sums_of_all_blocks<int>();
  expect_sums_of_all_blocks<std::int64_t>();
  expect_sums_of_all_blocks<tl::f16>();
  expect_sums_of_all_blocks<tl::bf16>();
  expect_sums_of_all_blocks<float>();
  expect_sums_of_all_blocks<double>();
}

TEST(StoreAdd, TakesCoordinatesSubArraysAndScalarsInProgramOrder) {
  tl::Tensor<int, 2> matrix({3, 4});
  tl::Tensor<unsigned, 0> count;
  const auto add = [](auto to, auto total) {
    const auto tile = tl::cast<int>(tl::reshape(tl::iota(6) + 1, {3, 2}));
    tl::store_add_at(to.permute({1, 0}), {-1, 1}, tile);
    tl::store_add(to[0].slice(0, 1, 4), {1}, tl::full<int>({2}, 10));
    tl::store_add(to[3], {0}, tl::full<int>({4}, 1000));
    tl::store_add(to, {2, 3}, 100);
    tl::store(total, {}, tl::cast<unsigned>(tl::sum(tl::load(to, {0, 0}, {3, 4}))));
    tl::store_add(total, {}, -1);
  };
  tl::launch(add, {1}, matrix, count);
  EXPECT_EQ(tl::to_host(matrix), (Ints{0, 0, 0, 10, 3, 5, 0, 0, 4, 6, 0, 100}));
  EXPECT_EQ(tl::to_host(count)[0], 127);
}

TEST(StoreAdd, OfBytesEndsBeforeANeighbourIsStored) {
  auto bytes = test::tensor(std::vector<std::int8_t>(32, 1));
  const auto add_and_double = [](auto x) {
    tl::hints({.warps = 1});
    tl::store_add(x, {0}, tl::full<std::int8_t>({32}, 2));
    tl::store(x, {0}, tl::load(x, {0}, {32}) * 2);
  };
  tl::launch(add_and_double, {1}, bytes);
  EXPECT_EQ(tl::to_host(bytes), std::vector<std::int8_t>(32, 6));
}

TEST(StoreAdd, AHugeIndexLandsOutside) {
  tl::Tensor<int, 1> out({8});
  const auto add = [](auto to, auto index) {
    tl::store_add(to, {index}, tl::full<int>({8}, 1));
    tl::store_add_at(to, {index}, tl::full<int>({8}, 1));
  };
  for (const std::int64_t index : {INT64_MAX, INT64_MAX - 3, INT64_MIN, 1L << 61, 1L << 32, (1L << 32) - 2, 1L << 29})
    tl::launch(add, {1}, out, index);
  for (const unsigned long long index : {~0ULL, ~0ULL - 2, 1ULL << 63}) tl::launch(add, {1}, out, index);
  EXPECT_EQ(tl::to_host(out), Ints(8));
}

}  // namespace
