// Loops, branches, checks and random numbers.

#include "tests/support/tiles.hpp"

namespace {

using test::evaluate;
using test::Values;
using Ints = std::vector<int>;
using Int = tl::Tile<int>;

/// Runs `function` in one block for each input, which it gets as a scalar. A block that exits gives -1.
template <class Function>
Ints for_each(const Ints& inputs, Function function) {
  auto out = test::tensor(Ints(inputs.size(), -1));
  const auto body = [](auto from, auto to, auto f) {
    tl::store(to, {tl::block(0)}, f(tl::load(from, {tl::block(0)}, {})));
  };
  tl::launch(body, {inputs.size()}, test::tensor(inputs), out, function);
  return tl::to_host(out);
}

TEST(Range, IsEmptyWherePythonsWouldBe) {
  const auto digits = [](auto&& range) {
    Int result = 9;
    for (auto i : range) result = result * 10 + tl::cast<int>(i);
    return result;
  };
  EXPECT_EQ(for_each({3, 0, -2}, [=](Int n) { return digits(tl::range(n)); }), (Ints{9012, 9, 9}));
  EXPECT_EQ(for_each({2, 3, -1, 0}, [=](Int step) { return digits(tl::range(1, 7, step)); }), (Ints{9135, 914, 9, 9}));
  EXPECT_EQ(for_each({0, 3, 5}, [=](Int end) { return digits(tl::range(5, end, -2)); }), (Ints{9531, 95, 9}));
}

TEST(Range, ComparesEachTripsOwnPosition) {
  const auto count_early = [](Int n) {
    Int early = n;
    for (auto i : tl::range(100)) early += tl::cast<int>(i + 3 < 70);
    return early;
  };
  EXPECT_EQ(for_each({0}, count_early), Ints{67});
}

TEST(Range, CarriesSwapsStructsAndContainers) {
  struct Pair {
    Int low, high;
  };
  const auto fibonacci = [](Int n) {
    Pair pair{0, 1};
    for ([[maybe_unused]] auto i : tl::range(n)) pair = {pair.high, pair.low + pair.high};
    return pair.low;
  };
  EXPECT_EQ(for_each({0, 1, 10}, fibonacci), (Ints{0, 1, 55}));

  // Both start as one value, and only one changes.
  const auto twins = [](Int n) {
    std::vector<Int> list(2, n);
    for ([[maybe_unused]] auto i : tl::range(3)) list[1] += list[0];
    return list[1] * 100 + list[0];
  };
  EXPECT_EQ(for_each({2}, twins), Ints{802});
}

TEST(Range, NestsAndCarriesWholeTiles) {
  const auto function = [](Int n) {
    auto sum = tl::zeros<int>({3, 100});
    for (auto i : tl::range(n)) {
      for (auto j : tl::range(i, n)) sum += tl::cast<int>(j);
    }
    return tl::sum(sum);
  };
  EXPECT_EQ(for_each({0, 3}, function), (Ints{0, 2400}));
}

TEST(Range, StoresEachStateOfARecurrence) {
  constexpr int width = 72;
  const auto body = [](auto x, auto y) {
    auto state = tl::zeros<int>({1, 32});
    for (auto t : tl::range(x.extent(0))) {
      state = state * 3 % 1000 + tl::load(x, {t, tl::block(0)}, {1, 32});
      tl::store(y, {t, tl::block(0)}, state);
    }
  };
  // Fewer trips than a GPU starts ahead, and more.
  for (const int trips : {1, 15, 16, 17, 50}) {
    Ints expected = test::scrambled<int>({trips, width}, 0, 99).elements;
    auto x = test::tensor(expected);
    tl::Tensor<int, 2> y({trips, width});
    tl::launch(body, {3}, x.reshape({trips, width}), y);
    for (std::size_t i = width; i < expected.size(); ++i) expected[i] += expected[i - width] * 3 % 1000;
    EXPECT_EQ(tl::to_host(y), expected) << trips;
  }
}

TEST(Range, OfNoTripsReadsNothing) {
  const tl::Tensor<int, 1> empty;
  auto out = test::tensor(Ints{5});
  const auto body = [](auto from, auto to) {
    auto sum = tl::zeros<int>({128});
    for (auto i : tl::range(from.extent(0))) sum += tl::load(from, {0}, {128}) + tl::load(from, {i}, {128});
    tl::store(to, {0}, tl::sum(sum));
  };
  tl::launch(body, {1}, empty, out);
  EXPECT_EQ(tl::to_host(out), Ints{0});
}

TEST(Branches, MergeWhatTheyAssign) {
  const auto function = [](Int n) {
    auto tens = tl::full<int>({5}, 2);
    Int units = 1;
    tl::if_(n > 0, [&] {
      tens *= 2;
      tl::if_(n > 1, [&] { units = n; });
    }).else_([&] { units = 0; });
    return tl::sum(tens) + units;
  };
  EXPECT_EQ(for_each({0, 1, 7}, function), (Ints{10, 21, 27}));
}

TEST(While, TestsBeforeEachTrip) {
  const auto collatz_steps = [](Int n) {
    Int steps = 0;
    tl::while_([&] { return n != 1; },
               [&] {
                 tl::if_(n % 2 == 0, [&] { n /= 2; }).else_([&] { n = 3 * n + 1; });
                 ++steps;
               });
    return steps;
  };
  EXPECT_EQ(for_each({1, 6, 27}, collatz_steps), (Ints{0, 8, 111}));
}

TEST(ExitIf, EndsOnlyItsBlockFromAnyDepth) {
  const auto function = [](Int n) {
    tl::exit_if(n == 0);
    for (auto i : tl::range(n)) tl::if_(i > 1, [&] { tl::exit_if(i == 3); });
    return n;
  };
  EXPECT_EQ(for_each({0, 3, 4, 1}, function), (Ints{-1, 3, -1, 1}));
}

TEST(Check, ThrowsAtTheNextSynchronisationAndLeavesTheDeviceUsable) {
  const std::string line = "control.cpp:" + std::to_string(__LINE__ + 1);
  const auto body = [](auto bad) { tl::check(tl::iota(200) + 200 * tl::block(1) != bad, "100% \"wrong\" {}\né"); };
  tl::launch(body, {1, 4}, 555);
  EXPECT_TRUE(test::fails(tl::synchronize, {line, "100% \"wrong\" {}\né", "block (0, 2, 0)"}));
  tl::launch(body, {1, 4}, 800);
  EXPECT_NO_THROW(tl::synchronize());

  tl::capture([&] { tl::launch(body, {1, 4}, 0); }).launch();
  EXPECT_TRUE(test::fails([] { tl::Stream().synchronize(); }, {line, "block (0, 0, 0)"}));
}

// The known-answer vectors of Random123, for philox4x32 with 10 rounds.
TEST(Random, PhiloxGivesThePublishedVectors) {
  using Words = std::vector<std::uint32_t>;
  const auto philox = [](std::uint64_t key, std::uint64_t low, std::uint64_t high) {
    const auto function = [](auto seed, auto counter, auto draw) {
      const auto words = tl::random::philox(seed, counter, draw);
      return tl::concat({words[0], words[1], words[2], words[3]}, 0);
    };
    return evaluate(function, Values{key}, Values{low}, Values{high}).elements;
  };
  EXPECT_EQ(philox(0, 0, 0), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox(~0ULL, ~0ULL, ~0ULL), (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(philox(0x299f31d0'a4093822, 0x85a308d3'243f6a88, 0x03707344'13198a2e),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

template <class T>
std::pair<double, double> mean_and_variance(const std::vector<T>& values) {
  double sum = 0;
  double squares = 0;
  for (const double x : values) sum += x, squares += x * x;
  const double mean = sum / static_cast<double>(values.size());
  return {mean, squares / static_cast<double>(values.size()) - mean * mean};
}

TEST(Random, DistributionsHaveTheirRangesAndMoments) {
  const auto counters = test::sequence<std::int64_t>(8192);
  // Each tolerance is four standard errors.
  const auto expect_moments = [](const auto& values, double mean, double variance, double kurtosis) {
    const auto [actual_mean, actual_variance] = mean_and_variance(values);
    EXPECT_NEAR(actual_mean, mean, 4 * std::sqrt(variance / 8192));
    EXPECT_NEAR(actual_variance, variance, 4 * variance * std::sqrt((kurtosis - 1) / 8192));
  };
  const auto coarse = test::map([](auto i) { return tl::random::uniform<tl::bf16>(1, i); }, counters);
  EXPECT_TRUE(std::ranges::all_of(coarse, [](float x) { return x >= 0 && x < 1; }));
  expect_moments(test::map([](auto i) { return tl::random::uniform<float>(1, i); }, counters), 0.5, 1.0 / 12, 1.8);
  expect_moments(test::map([](auto i) { return tl::random::uniform<double>(1, i); }, counters), 0.5, 1.0 / 12, 1.8);
  expect_moments(test::map([](auto i) { return tl::random::normal<float>(2, i); }, counters), 0, 1, 3);
  expect_moments(test::map([](auto i) { return tl::random::exponential<float>(3, i); }, counters), 1, 1, 9);

  const auto dice = test::map([](auto i) { return tl::random::integers<int>(4, i, -2, 4); }, counters);
  EXPECT_EQ(std::set(dice.begin(), dice.end()), (std::set{-2, -1, 0, 1, 2, 3}));
  expect_moments(dice, 0.5, 35.0 / 12, 1.73);
}

TEST(Random, ABoundThatDoesNotFitFailsTheLaunch) {
  const auto draw = [](auto out, auto low, auto high) {
    tl::store(out, {0}, tl::random::integers<std::uint8_t>(1, tl::iota(4), low, high));
  };
  tl::Tensor<std::uint8_t, 1> bytes({4});
  tl::launch(draw, {1}, bytes, 255, 256);
  EXPECT_EQ(tl::to_host(bytes), std::vector<std::uint8_t>(4, 255));
  for (const auto& [low, high] : {std::pair{0, 257}, std::pair{-1, 3}}) {
    tl::launch(draw, {1}, bytes, low, high);
    EXPECT_TRUE(test::fails(tl::synchronize, {"control.cpp:", "does not fit"}));
  }
}

TEST(Random, DependsOnSeedCounterAndDrawButNotOnTilingOrDevice) {
  const auto draw = [](int seed, int number, const tl::Shape& shape) {
    return evaluate([&] { return tl::random::uniform<float>(seed, tl::reshape(tl::iota(60), shape), number); })
        .elements;
  };
  const std::vector<float> values = draw(7, 0, {60});
  EXPECT_NE(draw(8, 0, {60}), values);
  EXPECT_NE(draw(7, 1, {60}), values);
  const tl::StreamScope on_cpu(tl::Device::cpu());
  EXPECT_EQ(draw(7, 0, {3, 4, 5}), values);
}

}  // namespace
