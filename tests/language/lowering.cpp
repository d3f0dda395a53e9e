// What the GPU back end makes of a kernel. None of this needs a GPU.
#include <cmath>

#include "tests/support/testing.hpp"

namespace {

using test::contains;
using test::occurrences;

template <class T>
tl::Tensor<T, 2> matrix(int rows = 8, int columns = 64) {
  return tl::Tensor<T, 2>({rows, columns}, tl::Device::cpu());
}

template <class Kernel, class... Arrays>
tl::CompiledKernel compiled(const char* target, Kernel kernel, Arrays... arrays) {
  return tl::compile(tl::Target(target), kernel, arrays...);
}

// The PTX of a kernel that stores `change` of a tile.
template <class T = float, class Change>
std::string ptx_of(Change change) {
  const auto kernel = [=](auto x, auto y) {
    tl::store(y, {tl::block(0), 0}, change(tl::load(x, {tl::block(0), 0}, {4, 256})));
  };
  return compiled("sm_90a", kernel, matrix<T>(), matrix<T>()).ptx();
}

constexpr auto matmul = [](auto a, auto b, auto c) {
  auto sum = tl::zeros<float>({128, 128});
  for (auto p : tl::range(tl::cdiv(a.extent(1), 64))) {
    sum = tl::mma(tl::load(a, {tl::block(0), p}, {128, 64}), tl::load(b, {p, tl::block(1)}, {64, 128}), sum);
  }
  tl::store(c, {tl::block(0), tl::block(1)}, tl::cast<tl::bf16>(sum));
};

constexpr auto softmax = [](auto x, auto y) {
  const auto row = tl::load(x, {tl::block(0), 0}, {1, 100'000}, -INFINITY);
  const auto e = tl::exp(row - tl::max(row, 1, tl::keep_dims));
  tl::store(y, {tl::block(0), 0}, e / tl::sum(e, 1, tl::keep_dims));
};

TEST(Lowering, AlignedAccessesAreAllVectors) {
  const std::string ptx = ptx_of([](auto x) { return x + 1; });
  EXPECT_EQ(occurrences(ptx, "ld.global.v4"), 2);
  EXPECT_EQ(occurrences(ptx, "ld.global"), 2);
  EXPECT_EQ(occurrences(ptx, "st.global.v4"), 2);
  EXPECT_TRUE(contains(ptx, {".loc", "lowering.cpp"}));
}

TEST(Lowering, WorkWithinAWarpNeedsNoSharedMemory) {
  for (const std::string& ptx : {
           ptx_of([](auto x) { return x - tl::max(x, 1, tl::keep_dims); }),
           ptx_of([](auto x) { return tl::cumsum(x, 1); }),
           ptx_of([](auto x) { return tl::slice(x, 1, 255, -1, -1); }),
       }) {
    EXPECT_GT(occurrences(ptx, "shfl.sync"), 0);
    EXPECT_EQ(occurrences(ptx, ".shared") + occurrences(ptx, "bar.sync"), 0);
  }
}

TEST(Lowering, ShortRowsShareTheirWarpsShuffles) {
  const auto kernel = [](auto x, auto y) {
    const auto rows = tl::load(x, {tl::block(0), 0}, {16, 128});
    tl::store(y, {tl::block(0), 0}, rows - tl::max(rows, 1, tl::keep_dims));
  };
  EXPECT_EQ(occurrences(compiled("sm_90a", kernel, matrix<float>(), matrix<float>()).ptx(), "shfl.sync"), 3);
}

TEST(Lowering, ALongRowTakesItsWeightsInParts) {
  const auto kernel = [](auto x, auto weights, auto y) {
    const auto row = tl::load(x, {tl::block(0), 0}, {1, 16384});
    tl::store(y, {tl::block(0), 0}, (row - tl::max(row)) * tl::load(weights, {0, 0}, {1, 16384}));
  };
  const std::string ptx = compiled("sm_90a", kernel, matrix<float>(), matrix<float>(), matrix<float>()).ptx();
  EXPECT_LT(ptx.find("st.global"), ptx.rfind("ld.global"));
  EXPECT_EQ(occurrences(ptx, "bar.sync"), 1);
}

TEST(Lowering, ShapeOperationsThatOnlyRelabelMoveNothing) {
  for (const std::string& ptx : {
           ptx_of([](auto x) {
             return tl::reshape(tl::permute(tl::permute(tl::reshape(x, {4, 16, 16}), {2, 0, 1}) + 1, {1, 2, 0}),
                                {4, 256});
           }),
           ptx_of([](auto x) { return tl::concat({tl::slice(x, 1, 128, 256), tl::slice(x, 1, 0, 128)}, 1); }),
           ptx_of([](auto x) { return tl::slice(x, 1, 0, 256, 2) + tl::slice(x, 1, 1, 256, 2); }),
       }) {
    EXPECT_EQ(occurrences(ptx, ".shared") + occurrences(ptx, "shfl.sync"), 0);
  }
}

TEST(Lowering, SixteenBitArithmeticIsPacked) {
  EXPECT_TRUE(
      contains(ptx_of<tl::f16>([](auto x) { return tl::maximum(x * x, 1); }), {"mul.rn.f16x2", "max.NaN.f16x2"}));
}

TEST(Lowering, ContiguousGathersAndAtomicsAreVectors) {
  const auto kernel = [](auto rows, auto table, auto out) {
    const auto i = tl::load(rows, {tl::block(0), 0}, {16, 1});
    tl::atomic_add(out, {i, tl::iota(64)}, tl::gather(table, {i, tl::iota(64)}));
  };
  EXPECT_TRUE(contains(compiled("sm_90a", kernel, matrix<int>(), matrix<float>(), matrix<float>()).ptx(),
                       {"ld.global.v4", "add.v4.f32"}));
}

TEST(Lowering, APlainProductTakesEachTargetsBestPath) {
  const auto on = [](const char* target, int columns = 64) {
    return compiled(target, matmul, matrix<tl::bf16>(8, columns), matrix<tl::bf16>(8, columns), matrix<tl::bf16>());
  };
  EXPECT_TRUE(contains(on("sm_90a").ptx(),
                       {"wgmma.wait_group.sync.aligned 1", "multicast", "setmaxnreg", "stmatrix", "bulk_group"}));
  for (const char* target : {"sm_80", "sm_120"})
    EXPECT_TRUE(contains(on(target).ptx(), {"cp.async.cg", "ldmatrix", "mma.sync"}));
  EXPECT_TRUE(contains(on("sm_90a", 62).remarks(),
                       {"not by TMA, because its rows are not aligned to 16 bytes", "by the producers' cp.async"}));
  EXPECT_TRUE(contains(on("sm_90a", 63).remarks(), {"not in a ring, because its rows are not aligned to 4 bytes"}));
}

TEST(Lowering, AProductLeavesByTmaAlongEitherAxis) {
  auto c = matrix<tl::bf16>(64, 64);
  for (const auto& out : {c.view(), c.permute({1, 0})}) {
    EXPECT_TRUE(
        contains(compiled("sm_90a", matmul, matrix<tl::bf16>(), matrix<tl::bf16>(), out).remarks(), {"store: by TMA"}));
  }
}

TEST(Lowering, TheHintPlanAsksForAnotherPlan) {
  const auto second_best = [](auto a, auto b, auto c) {
    tl::hints({.plan = 1});
    matmul(a, b, c);
  };
  const auto input = matrix<tl::bf16>();
  const auto x = input.view();
  const tl::CompiledKernel other = compiled("sm_90a", second_best, x, x, matrix<tl::bf16>());
  EXPECT_TRUE(contains(other.remarks(), {"follow plan 1 of"}));
  EXPECT_NE(other.resources().threads, compiled("sm_90a", matmul, x, x, matrix<tl::bf16>()).resources().threads);
}

TEST(Lowering, RemarksMentionASpillOnlyIfThereIsOne) {
  const auto remarks_with = [](int warps) {
    const auto kernel = [=](auto x, auto y) {
      tl::hints({.warps = warps, .cluster = 1});
      const auto row = tl::load(x, {tl::block(0), 0}, {1, 16384});
      tl::store(y, {tl::block(0), 0}, row - tl::max(row));
    };
    const tl::CompiledKernel code = compiled("sm_90a", kernel, matrix<float>(), matrix<float>());
    return code.resources().registers > 0 ? code.remarks() : "";
  };
  const std::string crowded = remarks_with(1);
  if (crowded.empty()) GTEST_SKIP() << "needs ptxas";
  EXPECT_EQ(occurrences(crowded, "spills"), 1);
  EXPECT_EQ(occurrences(remarks_with(8), "spills"), 0);
}

TEST(Lowering, GatheredOperandsAreCopiedAhead) {
  const auto kernel = [](auto rows, auto a, auto b, auto c) {
    const auto i = tl::load(rows, {tl::block(0), 0}, {64, 1});
    auto sum = tl::zeros<float>({64, 64});
    for (auto p : tl::range(tl::cdiv(a.extent(1), 64))) {
      sum = tl::mma(tl::gather(a, {i, p * 64 + tl::iota(64)}), tl::load(b, {p, 0}, {64, 64}), sum);
    }
    tl::store(c, {tl::block(0), 0}, sum);
  };
  EXPECT_TRUE(contains(
      compiled("sm_90a", kernel, matrix<int>(), matrix<tl::f16>(), matrix<tl::f16>(), matrix<float>()).remarks(),
      {"gather: by the producers' cp.async", "load: by TMA"}));
}

TEST(Lowering, AHugeTileIsSpreadOrChunked) {
  const tl::CompiledKernel spread = compiled("sm_90a", softmax, matrix<float>(), matrix<float>());
  EXPECT_EQ(spread.resources().cluster, 16);
  EXPECT_TRUE(contains(spread.ptx(), {"st.async"}));
  EXPECT_TRUE(contains(compiled("sm_80", softmax, matrix<float>(), matrix<float>()).remarks(), {"made in chunks"}));
}

TEST(Lowering, AShareTooLargeToCompileIsRefused) {
  const auto kernel = [](auto x) { tl::store(x, {0, 0}, tl::load(x, {0, 0}, {1, 1 << 20}) + 1); };
  EXPECT_TRUE(
      test::fails([&] { compiled("sm_80", kernel, matrix<float>()); }, {"lowering.cpp", "limit of 1024", "tl::range"}));
}

TEST(Lowering, APathStaysText) {
  const auto kernel = [](auto x) {
    tl::check(tl::load(x, {0, 0}, {}) == 0, "zero",
              tl::detail::Source::here("/my \"new\"\n\\ caf\xC3\xA9ne/main.cpp", 1));
  };
  EXPECT_TRUE(contains(compiled("sm_80", kernel, matrix<int>()).ptx(), {"/my ?new??? caf??ne/main.cpp\""}));
}

// The rest ran wrongly on a GPU, through faults of its assembler.

TEST(Assembler, TheLeastShortStaysNegativeWhenNegated) {
  const auto x = test::tensor(std::vector<std::int16_t>{-32768, 5});
  tl::Tensor<int, 2> out({3, 2});
  const auto kernel = [](auto from, auto to) {
    const auto v = tl::load(from, {0}, {2});
    tl::store(to[0], {0}, tl::cast<int>(-v));
    tl::store(to[1], {0}, tl::cast<int>(tl::abs(v)));
    tl::store(to[2], {0}, tl::cast<int>(0 - v));
  };
  tl::launch(kernel, {1}, x, out);
  EXPECT_EQ(tl::to_host(out), (std::vector{-32768, -5, -32768, 5, -32768, -5}));
  EXPECT_EQ(occurrences(ptx_of<std::int16_t>([](auto v) { return -tl::abs(v) * v; }), "neg.s16"), 0);
}

TEST(Assembler, TheLeastIntHasAPositiveMagnitude) {
  const auto magnitude = [](auto x) { return tl::cast<float>(tl::cast<std::uint32_t>(tl::abs(x))); };
  EXPECT_EQ(test::map(magnitude, std::vector{INT32_MIN, -5}), (std::vector{0x1p31F, 5.0F}));
  EXPECT_EQ(occurrences(ptx_of<int>([](auto v) { return tl::abs(v); }), "abs.s32"), 0);
}

TEST(Assembler, ANarrowingConversionSeesTheUpperHalf) {
  constexpr int n = 1024;
  std::vector<int> flags(n);
  for (int i = 0; i < n; ++i) flags[i] = i % 7 % 2;
  tl::Tensor<float, 1> out({n});
  const auto narrowed = [](auto flag) {
    const auto real = tl::where(flag != 0, 2.0, tl::zeros<double>({1}));
    const auto whole = tl::cast<std::int64_t>(flag) << 32;
    return tl::cast<float>(real) + tl::cast<int>(real) + tl::cast<float>(whole) / 0x1p30F;
  };
  tl::launch([=](auto from, auto to) { tl::store(to, {0}, narrowed(tl::load(from, {0}, {n}))); }, {1},
             test::tensor(flags), out);
  std::vector<float> expected(n);
  for (int i = 0; i < n; ++i) expected[i] = flags[i] != 0 ? 8 : 0;
  EXPECT_EQ(tl::to_host(out), expected);

  const std::string ptx = ptx_of<double>([](auto v) { return tl::cast<double>(tl::cast<float>(v)); });
  EXPECT_EQ(occurrences(ptx, "cvt.rn.f32.f64"), 8);
  EXPECT_EQ(occurrences(ptx, ", whole;"), 8);
}

TEST(Assembler, ShortExtremesKeepTheirOperands) {
  // Every row of eight flags, each in one thread.
  std::vector<bool> flags;
  std::vector<bool> sorted;
  for (unsigned row = 0; row < 256; ++row) {
    for (int i = 0; i < 8; ++i) {
      flags.push_back((row >> i & 1) != 0);
      sorted.push_back(i < std::popcount(row));
    }
  }
  const auto sort_rows = [](auto x) {
    tl::hints({.warps = 1});
    return tl::sort(x, 1, tl::descending);
  };
  EXPECT_EQ(test::evaluate(sort_rows, test::Values<bool>({256, 8}, flags)).elements, sorted);
  EXPECT_EQ(occurrences(ptx_of<std::uint16_t>([](auto v) { return tl::minimum(v, v * v); }), "min.u16"), 0);
}

// The tile lies wholly before the array, so its words are the padding, which only the assembler sees as constants.
template <class Narrow>
void expect_constant_bytes_to_widen() {
  constexpr int rows = 4;
  constexpr int columns = 128;
  constexpr unsigned padding = 0x48444038;
  const auto widen = [](auto words, auto out) {
    const auto tile = tl::load_at(words, {0, 0, -1}, {rows, columns, 1}, padding);
    tl::store(out, {0, 0, 0}, tl::cast<tl::f16>(tl::bitcast<Narrow>(tile)));
  };
  tl::Tensor<unsigned, 3> words({rows, columns, 2});
  tl::Tensor<tl::f16, 3> out({rows, columns, 4});
  tl::launch(widen, {1}, words, out);
  std::vector<tl::f16> expected;
  for (int i = 0; i < rows * columns; ++i) {
    for (const Narrow x : std::bit_cast<std::array<Narrow, 4>>(padding)) expected.emplace_back(static_cast<float>(x));
  }
  EXPECT_EQ(tl::to_host(out), expected);
  const std::string ptx = tl::compile(tl::Target("sm_90a"), widen, words, out).ptx();
  EXPECT_TRUE(contains(ptx, {"cvt.rn.f16x2", "mov.b32 both"}));
}

TEST(Assembler, ConstantEightBitFloatsKeepTheirUpperPair) {
  expect_constant_bytes_to_widen<tl::f8e4m3>();
  expect_constant_bytes_to_widen<tl::f8e5m2>();
}

TEST(Assembler, AFlagThatALoopAddsOutlivesTheOneThatItCarries) {
  const auto count = [](auto x) {
    const auto is_any = tl::any(x != 0);
    auto is_first = is_any;
    for ([[maybe_unused]] auto trip : tl::range(tl::max(x))) {
      x += tl::cast<int>(is_any);
      is_first = is_first && tl::sum(x) < 0;
    }
    return tl::where(is_first, -1, x);
  };
  EXPECT_EQ(test::evaluate(count, test::Values<int>{0, 3, 1}).elements, (std::vector{3, 6, 4}));
  EXPECT_GE(occurrences(ptx_of<int>(count), "mov.pred"), 2);
}

TEST(Assembler, AScanWaitsForLanesThatRetriedAnAtomic) {
  constexpr int rows = 33;
  constexpr int columns = 16;
  const auto kernel = [](auto most, auto x, auto sums) {
    const auto values = tl::load(x, {0, 0}, {rows, columns});
    tl::atomic_max(most, {tl::iota(columns) % 2}, tl::cast<tl::f16>(values));
    tl::store(sums, {0, 0}, tl::cumsum(values, 0));
  };
  tl::Tensor<tl::f16, 1> most({2});
  const auto x = test::tensor(test::sequence<int>(rows * columns), {rows, columns});
  tl::Tensor<int, 2> sums({rows, columns});
  tl::launch(kernel, {3}, most, x, sums);
  std::vector<int> expected = test::sequence<int>(rows * columns);
  for (int i = columns; i < rows * columns; ++i) expected[i] += expected[i - columns];
  EXPECT_EQ(tl::to_host(sums), expected);

  const std::string ptx = tl::compile(tl::Target("sm_90a"), kernel, most, x, sums).ptx();
  EXPECT_EQ(occurrences(ptx, "bar.warp.sync"), 1);
}

TEST(Assembler, TakesEveryPlanOfAProductThatOutgrowsTheRegisters) {
  constexpr int m = 192;
  constexpr int n = 104;
  constexpr int k = 96;
  const auto kernel = [](auto a, auto b, auto c, int plan) {
    tl::hints({.plan = plan});
    auto sum = tl::zeros<int>({m, n});
    for (auto p : tl::range(a.extent(1) / k)) {
      const auto tripled = tl::cast<std::uint8_t>(tl::cast<int>(tl::load(a, {0, p}, {m, k})) * 3);
      sum = tl::mma(tripled, tl::load(b, {p, 0}, {k, n}), 1 - sum);
    }
    tl::store(c, {0, 0}, sum);
  };
  const auto a = test::tensor(std::vector<std::uint8_t>(std::size_t{m} * 3 * k, 1), {m, 3 * k});
  const auto b = test::tensor(std::vector<std::uint8_t>(std::size_t{3} * k * n, 2), {3 * k, n});
  for (int plan = 0; plan < 5; ++plan) {
    tl::Tensor<int, 2> c({m, n});
    // This runs `ptxas`, where there is one.
    EXPECT_NO_THROW(std::ignore = tl::compile(tl::Target("sm_90a"), kernel, a, b, c, tl::constant(plan)).resources());
    tl::launch(kernel, {1}, a, b, c, tl::constant(plan));
    EXPECT_EQ(tl::to_host(c), std::vector<int>(std::size_t{m} * n, 1 + 6 * k));
  }
}

TEST(Assembler, AnOperandSurvivesALoopOfTwoProducts) {
  constexpr int n = 64;
  const auto ones = test::tensor(std::vector<tl::f16>(std::size_t{3} * n * n, 1), {3 * n, n});
  tl::Tensor<float, 2> out({n, n});
  // The second product's strided operand keeps the loop from being rotated.
  const auto kernel = [](auto q, auto k, auto v, auto result) {
    const auto query = tl::load(q, {0, 0}, {n, n});
    auto sum = tl::zeros<float>({n, n});
    for (auto j : tl::range(k.extent(0) / n)) {
      const auto scores = tl::mma(query, tl::load(k, {j, 0}, {n, n}), tl::zeros<float>({n, n}));
      sum = tl::mma(tl::cast<tl::f16>(scores / 32), tl::load(v, {j, 0}, {n, n}), sum);
    }
    tl::store(result, {0, 0}, sum);
  };
  tl::launch(kernel, {1}, ones, ones, tl::view(ones, {3 * n, n}, {0, 0}), out);
  EXPECT_EQ(tl::to_host(out), std::vector<float>(std::size_t{n} * n, 3 * 2 * n));
}

}  // namespace
