// Each operation's derivative.

#include "tests/derivatives/checking.hpp"

namespace {

using test::differentiates, test::In, test::Out, test::Reals;
using Real = tl::Tile<double>;
using OfTile = Real (*)(const Real&);

// Each list is one kernel, whose constant chooses the function.
template <const auto& functions>
void expect_each(const test::Trial& trial = {}) {
  const auto kernel = [](In x, Out y, std::size_t which) {
    const Real result = functions[which](tl::load(x, {0, 0}, {4, 6}));
    tl::store(y, {0, 0}, result.rank() == 2 ? result : tl::reshape(result, {1, -1}));
  };
  for (std::size_t i = 0; i < functions.size(); ++i)
    EXPECT_TRUE(differentiates(kernel, trial, tl::constant(i))) << "function " << i;
}

Real mirrored(const Real& x) { return tl::slice(x, 1, 5, -1, -1); }

#define OF(...) [](const Real& x) -> Real { return __VA_ARGS__; }

constexpr auto elementwise = std::to_array<OfTile>({
    OF(tl::sqrt(x) + tl::rsqrt(x) * 2 + tl::cbrt(-x) * 3),
    OF(tl::exp(x) + tl::exp2(x) * 2 + tl::expm1(-x) * 3),
    OF(tl::log(x) + tl::log2(x) * 2 + tl::log10(x) * 3 + tl::log1p(x) * 4),
    OF(tl::sin(x) + tl::cos(x) * 2 + tl::tan(x) * 3 + tl::sinpi(x) * 4 + tl::cospi(x) * 5),
    OF(tl::asin(x) + tl::acos(x) * 2 + tl::atan(x) * 3 + tl::atan2(x, mirrored(x) - 0.5)),
    OF(tl::sinh(x) + tl::cosh(x) * 2 + tl::tanh(x) * 3 + tl::sigmoid(x) * 4),
    OF(tl::asinh(x) + tl::acosh(x + 1) * 2 + tl::atanh(x) * 3 + tl::hypot(x, mirrored(x))),
    OF(tl::erf(x) + tl::erfc(x) * 2),
    OF(tl::lgamma(x) + tl::lgamma(x * 30) + tl::lgamma(x - 3) + tl::tgamma(x + 2) + tl::tgamma(-x)),
    OF(tl::pow(x, mirrored(x)) + tl::pow(-x, 3) + tl::pow(2, x)),
    OF(tl::fma(x, mirrored(x), -x) / (x + 1) + (x * 7) % mirrored(x)),
    OF(tl::abs(x - 0.5) + tl::copysign(x, 0.5 - mirrored(x)) * 2 + tl::ldexp(x, tl::iota(6))),
    OF(tl::maximum(x, mirrored(x)) + tl::fmin(x, 0.5) * 2 + tl::clamp(x, 0.3, 0.6) * 3),
    OF(x * (tl::floor(x * 5) + tl::round(x * 3) + tl::sign(x) + tl::cast<double>(tl::cast<int>(x * 4)))),
    OF(tl::where(x > 0.5, tl::sqrt(x - 0.5), x) + tl::where(x > 2, tl::log(x - 2), 1)),
});

TEST(Derivatives, OfElementwiseFunctions) { expect_each<elementwise>({.low = 0.1, .high = 0.9}); }

constexpr auto of_tiles = std::to_array<OfTile>({
    OF(tl::reshape(tl::transpose(x), {4, 6}) * x),
    OF(tl::reshape(tl::permute(tl::reshape(x, {2, 3, 4}), {1, 2, 0}), {4, 6})),
    OF(tl::concat({tl::slice(x, 1, 1, 6, 2), tl::zeros<double>({4, 1}), tl::slice(x, 1, 2, 4)}, 1)),
    OF(tl::insert(x, {tl::block(0) + 1, 0}, tl::extract(x* x, {tl::block(0), 1}, {2, 3}))),
    OF(tl::take_along_axis(x, tl::broadcast(tl::iota(6) * 3 % 9, {4, 6}), 1)),
    OF(x * tl::sum(x) + tl::sum(x, 0) * tl::sum(x, 1, tl::keep_dims)),
    OF(x * tl::max(x) + tl::min(x, 0)),
    OF(tl::prod(x, 1, tl::keep_dims) + tl::prod(tl::slice(x, 0, 0, 3), 0)),
    OF(tl::cumsum(x * x, 1) + tl::cumprod(x, 0)),
    OF(tl::scan(
        x, 1, [](auto a, auto b) { return a + b + a * b; }, true)),
    OF(std::get<1>(tl::scan(std::tuple(x, mirrored(x)), 1,
                            [](auto a, auto b) {
                              return std::tuple(std::get<0>(a) * std::get<0>(b),
                                                std::get<1>(a) * std::get<0>(b) + std::get<1>(b));
                            }))),
    OF(tl::sort(x, 1) * tl::sort(x, 0, tl::descending)),
    OF(tl::top_k(x, 2, 1).values),
    OF(tl::mma(tl::mma(x, tl::transpose(x), tl::zeros<double>({4, 4})), x, x)),
    OF(tl::reshape(tl::mma(tl::reshape(x, {2, 3, 4}), tl::reshape(x, {2, 4, 3}), tl::zeros<double>({2, 3, 3})),
                   {3, 6})),
});

#undef OF

TEST(Derivatives, OfOperationsOnTiles) { expect_each<of_tiles>(); }

/// Of `f` at `x`, when each result's gradient is 1.
template <class F>
Reals gradient_at(const Reals& x, F /*f*/) {
  const auto kernel = [](auto from, auto to) { tl::store(to, {0}, tl::broadcast(F{}(tl::load(from, {0}, {4})), {4})); };
  tl::Tensor<double, 1> gradient({4});
  tl::Tensor<double, 1> y({4});
  auto ones = test::tensor(Reals(4, 1));
  const auto point = test::tensor(x);
  tl::launch(tl::vjp(kernel), {1}, tl::dual(point, gradient), tl::dual(y, ones));
  return tl::to_host(gradient);
}

TEST(Derivatives, GoToTheFirstAtATie) {
  EXPECT_EQ(gradient_at({1, 3, 3, 2}, [](auto x) { return tl::max(x); }), (Reals{0, 4, 0, 0}));
  EXPECT_EQ(gradient_at({1, 3, 3, 2}, [](auto x) { return tl::max(tl::reshape(x, {2, 2})); }), (Reals{0, 4, 0, 0}));
  EXPECT_EQ(gradient_at({-1, 0, 1, 0}, [](auto x) { return tl::maximum(x, 0) + 2 * tl::maximum(0, x); }),
            (Reals{0, 1, 3, 1}));
  EXPECT_EQ(gradient_at({-1, 0, 1, 0}, [](auto x) { return tl::abs(x); }), (Reals{-1, 0, 1, 0}));
}

TEST(Derivatives, StayZeroAgainstInfinityAndNan) {
  EXPECT_EQ(gradient_at({0, -1, 4, NAN}, [](auto x) { return tl::where(x > 0, tl::sqrt(x) + 16 / x, 0); }),
            (Reals{0, 0, -0.75, 0}));
  EXPECT_EQ(gradient_at({0, 2, 3, 1}, [](auto x) { return tl::prod(x); }), (Reals{24, 0, 0, 0}));
}

TEST(Derivatives, OfASigmoidSurviveInBothTails) {
  for (const double slope : gradient_at({-50, 50, -50, 50}, [](auto x) { return tl::sigmoid(x); }))
    EXPECT_NEAR(slope / std::exp(-50.0), 1, 1e-12);
}

TEST(Derivatives, StopOrAreTheUsersOwn) {
  EXPECT_EQ(gradient_at({1, 2, 3, 4}, [](auto x) { return x * tl::stop_gradient(x); }), (Reals{1, 2, 3, 4}));
  const auto rounded_through = [](auto x) {
    const auto rounded = tl::custom_vjp([](auto a, auto b) { return tl::round(a * b); },
                                        [](auto g, auto a, auto b) { return std::tuple(g * b, g * a * 10); });
    return rounded(x, x + 1) * 2;
  };
  EXPECT_EQ(gradient_at({1, 2, 3, 4}, rounded_through), (Reals{24, 46, 68, 90}));
}

}  // namespace
