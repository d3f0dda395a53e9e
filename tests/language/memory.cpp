// Loads, stores, gathers, sub-arrays and atomics.

#include "tests/support/tiles.hpp"

namespace {

using test::sequence;
using test::tensor;
using Ints = std::vector<int>;

/// What `load` gives of a 3 x 4 matrix of 1 to 12, which lies within a larger one of -1.
template <class Load>
Ints loaded(Load load) {
  auto whole = tensor(Ints(30, -1), {5, 6});
  const auto matrix = whole.slice(0, 1, 4).slice(1, 1, 5);
  tl::copy(tl::view(sequence<int>(12, 1), {3, 4}), matrix);
  tl::Tensor<int, 1> out({64});
  tl::Tensor<int, 0> size;
  const auto body = [](auto from, auto to, auto count, auto function, auto one) {
    const auto flat = tl::reshape(function(from, one), {-1});
    tl::store(to, {0}, flat);
    tl::store(count, {}, flat.extent(0));
  };
  tl::launch(body, {1}, matrix, out, size, load, std::int64_t{1});
  return tl::to_host(out.slice(0, 0, tl::to_host(size)[0]));
}

// `one` is a value that the compiler cannot see.
#define LOADED(...) loaded([](auto a, [[maybe_unused]] auto one) { return __VA_ARGS__; })

TEST(Load, PadsWhatLiesOutside) {
  EXPECT_EQ(LOADED(tl::load(a, {one, one}, {2, 3})), (Ints{12, 0, 0, 0, 0, 0}));
  EXPECT_EQ(LOADED(tl::load_at(a, {-one, -one}, {2, 3}, 7)), (Ints{7, 7, 7, 7, 1, 2}));
  EXPECT_EQ(LOADED(tl::load(a, {-one, 0}, {1, 2}, 7)), (Ints{7, 7}));
  EXPECT_EQ(LOADED(tl::load(a, {2, one}, {})), Ints{10});
  EXPECT_EQ(LOADED(tl::load(a, {0, one << 62}, {1, 4}, 7)), Ints(4, 7));
  EXPECT_EQ(LOADED(tl::load_at(a, {one << 32, 0}, {1, 2}, 7)), Ints(2, 7));
  EXPECT_EQ(LOADED(tl::load_at(a, {0, INT64_MAX * one}, {1, 4}, 7)), Ints(4, 7));
}

TEST(Load, ThePadIsPartOfTheTile) {
  const auto x = tensor(Ints{1, 2, 3, 4, 5});
  tl::Tensor<int, 1> out({2});
  const auto body = [](auto from, auto to) {
    tl::store(to, {0}, tl::sum(tl::load(from, {0}, {8}, 1)));
    tl::store(to, {1}, tl::sum(tl::load(from, {0}, {8}) + 1));
  };
  tl::launch(body, {1}, x, out);
  EXPECT_EQ(tl::to_host(out), (Ints{18, 23}));
}

TEST(SubArray, HasItsOwnBounds) {
  EXPECT_EQ(LOADED(tl::load(a[one], {0}, {5})), (Ints{5, 6, 7, 8, 0}));
  EXPECT_EQ(LOADED(tl::load(a[3 * one], {0}, {2}, 7)), (Ints{7, 7}));
  EXPECT_EQ(LOADED(tl::load(a[one][-one], {}, {}, 7)), Ints{7});
  EXPECT_EQ(LOADED(tl::load_at(a.slice(1, one, 3), {2, -1}, {1, 4})), (Ints{0, 10, 11, 0}));
  EXPECT_EQ(LOADED(tl::load(a.permute({1, 0})[one], {0}, {4})), (Ints{2, 6, 10, 0}));
  EXPECT_EQ(LOADED(tl::load(a.permute({1, 0}).permute({1, 0}), {0, 0}, {1, 2})), (Ints{1, 2}));
  EXPECT_EQ(LOADED(tl::cast<int>(a.slice(-1, one, 100).extent(1) * 10 + a[5 * one].extent(0))), Ints{30});
}

TEST(Gather, BroadcastsIndicesAndMask) {
  EXPECT_EQ(LOADED(tl::gather(a, {tl::iota(4), tl::iota(4) - one})), (Ints{0, 5, 10, 0}));
  EXPECT_EQ(LOADED(tl::gather(a, {tl::expand_dims(2 - tl::iota(2), 1), tl::iota(3)}, tl::iota(3) != one, 7)),
            (Ints{9, 7, 11, 5, 7, 7}));
  EXPECT_EQ(LOADED(tl::gather(a, {0, tl::iota(2) << 32}, true, 7)), (Ints{1, 7}));
}

TEST(Store, TouchesNothingOutsideItsArray) {
  tl::Tensor<int, 2> whole({4, 5});
  const auto body = [](auto a, auto one) {
    tl::store_at(a, {-one, -one}, tl::full<int>({2, 2}, 1));
    tl::store(a, {0, one}, tl::full<int>({3, 2}, 2));
    tl::store(a, {one << 61, 0}, tl::full<int>({8, 8}, 3));
    tl::store(a[2 * one], {0}, tl::full<int>({3}, 4));
    tl::scatter(a, {one, tl::iota(6) - 2}, tl::cast<int>(tl::iota(6)) + 3, tl::iota(6) != 4);
  };
  tl::launch(body, {1}, whole.slice(0, 1, 3).slice(1, 1, 4), std::int64_t{1});
  EXPECT_EQ(tl::to_host(whole), (Ints{0, 0, 0, 0, 0, 0, 1, 0, 2, 0, 0, 5, 6, 2, 0, 0, 0, 0, 0, 0}));
}

template <class T>
void expect_tiled_copies() {
  const auto copy = [](auto from, auto to, int rows, int columns) {
    const tl::Indices at = {tl::block(0), tl::block(1)};
    tl::store(to, at, tl::load(from, at, {rows, columns}));
  };
  auto storage = tensor(test::scrambled<T>({2000}, 1, 100).elements);
  for (const auto& source :
       {tl::view(storage, {24, 64}), tl::view(storage, {19, 37}, {41, 1}, 3), tl::view(storage, {19, 38}, {1, 20}),
        tl::view(storage, {9, 30}, {-60, -2}, 1999), tl::view(storage, {9, 32}, {0, 1})}) {
    for (const auto& [rows, columns] : {std::pair(8, 32), std::pair(5, 24)}) {
      tl::Tensor<T, 2> out(source.extents());
      tl::launch(copy, {tl::cdiv(out.extent(0), rows), tl::cdiv(out.extent(1), columns)}, source, out,
                 tl::constant(rows), tl::constant(columns));
      EXPECT_TRUE(test::identical(tl::to_host(out), tl::to_host(source))) << source.stride(0) << ' ' << rows;
    }
  }
}

TEST(LoadAndStore, TakeAnyAlignmentStrideAndTile) {
  expect_tiled_copies<std::int8_t>();
  expect_tiled_copies<tl::bf16>();
  expect_tiled_copies<float>();
  expect_tiled_copies<double>();
}

TEST(LoadAndStore, ReachPastTwoToThe31) {
  if (test::on_simulator()) GTEST_SKIP() << "the simulator would touch all 2.5 GB";
  tl::Tensor<std::int8_t, 2> huge({319, 7'864'320});
  const auto body = [](auto a) {
    const auto last = a.extent(1) / 4 - 1;
    tl::store(a, {318, last}, tl::full<std::int8_t>({1, 4}, 5));
    tl::scatter(a, {318, tl::iota(2)}, tl::reshape(tl::load(a, {318, 2 * last}, {1, 2}), {2}) + 1);
  };
  tl::launch(body, {1}, huge);
  EXPECT_EQ(tl::to_host(huge[318].slice(0, 7'864'315, 7'864'320)), (std::vector<std::int8_t>{0, 5, 5, 5, 5}));
  EXPECT_EQ(tl::to_host(huge[318].slice(0, 0, 3)), (std::vector<std::int8_t>{6, 6, 0}));
}

TEST(ProgramOrder, HoldsThroughOverlappingArguments) {
  auto x = tensor(sequence<int>(1025));
  const auto body = [](auto low, auto high) {
    const auto before = tl::load(low, {0}, {1024});
    tl::store(high, {0}, before);
    tl::store(low, {0}, tl::load(low, {0}, {1024}) + before);
  };
  tl::launch(body, {1}, x.slice(0, 0, 1024), x.slice(0, 1, 1025));
  Ints expected = sequence<int>(1025, -1, 2);
  expected.front() = 0;
  expected.back() = 1023;
  EXPECT_EQ(tl::to_host(x), expected);
}

TEST(ProgramOrder, AStoredTileIsSeenTransposedAndShifted) {
  tl::Tensor<int, 2> middle({32, 32});
  tl::Tensor<int, 2> out({32, 32});
  const auto body = [](auto a, auto b) {
    tl::hints({.warps = 4});
    tl::store(a, {0, 0}, tl::cast<int>(tl::reshape(tl::iota(1024), {32, 32})));
    tl::store(b, {0, 0}, tl::load(a.permute({1, 0}), {0, 0}, {32, 32}) * 1024 + tl::load_at(a, {9, 0}, {32, 32}));
  };
  tl::launch(body, {1}, middle, out);
  Ints expected(1024);
  for (int i = 0; i < 1024; ++i) expected[i] = (i % 32 * 32 + i / 32) * 1024 + (i + 288 < 1024 ? i + 288 : 0);
  EXPECT_EQ(tl::to_host(out), expected);
}

template <class T>
void expect_atomic_arithmetic() {
  auto bins = tensor(std::vector<T>{0, 0, 0, 50, 50});
  const auto body = [](auto a) {
    const auto i = tl::iota(10);
    const auto value = tl::cast<T>(i + tl::block(0) + 45);
    tl::atomic_add(a, {i % 3}, 1);
    tl::atomic_min(a, {3}, value);
    tl::atomic_max(a, {4}, value, {.mask = i < 8});
  };
  tl::launch(body, {3}, bins);
  EXPECT_TRUE(test::identical(tl::to_host(bins), {12, 9, 9, 45, 54})) << name_of(tl::detail::element_type_of<T>);
}

TEST(Atomics, HappenOnceForEachElementOfEveryType) {
  expect_atomic_arithmetic<std::int8_t>();
  expect_atomic_arithmetic<std::uint16_t>();
  expect_atomic_arithmetic<int>();
  expect_atomic_arithmetic<std::uint64_t>();
  expect_atomic_arithmetic<tl::f16>();
  expect_atomic_arithmetic<tl::bf16>();
  expect_atomic_arithmetic<float>();
  expect_atomic_arithmetic<double>();
}

TEST(Atomics, ReturnTheOldValueOrZero) {
  auto cell = tensor(Ints{12});
  tl::Tensor<int, 1> old({10});
  const auto body = [](auto a, auto out) {
    int i = 0;
    const auto record = [&](const auto& value) { tl::store(out, {i++}, value); };
    record(tl::atomic_and(a, {0}, 6));
    record(tl::atomic_or(a, {0}, 3, {.scope = tl::Scope::block}));
    record(tl::atomic_xor(a, {0}, 5, {.order = std::memory_order_acq_rel, .scope = tl::Scope::system}));
    record(tl::atomic_exchange(a, {0}, 20, {.order = std::memory_order_seq_cst}));
    record(tl::atomic_cas(a, {0}, 19, 30));
    record(tl::atomic_cas(a, {0}, 20, 40));
    record(tl::atomic_add(a, {1}, 1));
    record(tl::atomic_add(a, {0}, 1, {.mask = false}));
    record(tl::atomic_load(a, {0}));
    tl::atomic_store(a, {0}, 50);
    record(tl::load(a, {0}, {}));
  };
  tl::launch(body, {1}, cell, old);
  EXPECT_EQ(tl::to_host(old), (Ints{12, 4, 7, 2, 20, 20, 0, 0, 40, 50}));
}

TEST(Atomics, AReleasePublishesTheWholeBlocksWrites) {
  constexpr int blocks = 12;
  tl::Tensor<int, 0> tickets;
  tl::Tensor<int, 0> finished;
  auto data = tensor(sequence<int>(512));
  const auto body = [](auto next, auto done, auto values) {
    const auto ticket = tl::atomic_add(next, {}, 1);
    tl::while_([&] { return tl::atomic_load(done, {}, {.order = std::memory_order_acquire}) != ticket; }, [] {});
    tl::store(values, {0}, tl::gather(values, {511 - tl::iota(512)}) + ticket);
    tl::atomic_store(done, {}, ticket + 1, {.order = std::memory_order_release});
  };
  tl::launch(body, {blocks}, tickets, finished, data);
  EXPECT_EQ(tl::to_host(data), sequence<int>(512, blocks * (blocks - 1) / 2));
}

}  // namespace
