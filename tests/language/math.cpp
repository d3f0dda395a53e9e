// The math functions against `long double`. The bounds are the manual's.

#include <cstring>

#include "tests/support/tiles.hpp"

namespace {

using Real = long double;

/// Consecutive values of `T` have consecutive ranks.
template <class T>
std::int64_t rank_of(T x) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &x, sizeof x);
  const std::uint64_t sign = std::uint64_t{1} << (8 * sizeof x - 1);
  const auto magnitude = static_cast<std::int64_t>(bits & (sign - 1));
  return (bits & sign) != 0 ? -magnitude : magnitude;
}

/// Special values, a sweep of all bit patterns, and a closer look where most arguments lie.
template <class T>
std::vector<T> arguments(int stride) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values;
  for (const T special :
       {T(0), T(1), T(2), T(0.5), T(3), T(INFINITY), T(NAN), Limits::max(), Limits::min(), Limits::denorm_min()}) {
    values.insert(values.end(), {special, -special});
  }
  const std::size_t specials = values.size();
  const std::vector<T> once = values;
  values.clear();
  for (std::size_t i = 0; i < specials * specials; ++i)
    values.push_back(once[(stride == 1 ? i : i / specials) % specials]);

  const int count = test::on_simulator() ? 512 : 1 << 15;
  for (int i = 0; i < count; ++i) {
    const std::uint64_t spread = std::uint64_t{0x9E37'79B9'7F4A'7C15} * i * stride;
    const std::uint64_t bits = spread >> (64 - 8 * sizeof(T));
    std::memcpy(static_cast<void*>(&values.emplace_back()), &bits, sizeof(T));
    const double unit = static_cast<double>(static_cast<std::int64_t>(spread)) * 0x1p-63;
    values.insert(values.end(), {T(2 * unit), T(12 * unit), T((sizeof(T) == 8 ? 750 : 105) * unit)});
  }
  return values;
}

template <class T>
struct Function {
  const char* name;
  tl::Tile<T> (*on_device)(tl::Tile<T>, tl::Tile<T>);
  Real (*exact)(Real, Real);
  /// In units in the last place, from the correctly rounded result.
  int float_bound;
  int double_bound;
};

#define UNARY(name, ...) \
  {#name, [](tl::Tile<T> x, tl::Tile<T>) { return tl::name(x); }, [](Real x, Real) { return name(x); }, __VA_ARGS__}
#define BINARY(name, ...)                                                                                         \
  {#name, [](tl::Tile<T> x, tl::Tile<T> y) { return tl::name(x, y); }, [](Real x, Real y) { return name(x, y); }, \
   __VA_ARGS__}

using std::atan2, std::cos, std::cosh, std::erf, std::exp, std::exp2, std::expm1, std::log, std::log1p, std::log2,
    std::pow, std::sin, std::sinh, std::sqrt, std::tan, std::tanh;

Real rsqrt(Real x) { return 1 / sqrt(x); }

template <class T>
void expect_within_bounds() {
  const std::vector<Function<T>> functions = {
      UNARY(sqrt, 0, 0),   UNARY(rsqrt, 2, 1), UNARY(exp, 2, 1),   UNARY(exp2, 2, 1), UNARY(expm1, 1, 1),
      UNARY(log, 1, 1),    UNARY(log2, 1, 1),  UNARY(log1p, 1, 1), UNARY(sin, 2, 2),  UNARY(cos, 2, 2),
      UNARY(tan, 4, 2),    UNARY(sinh, 3, 2),  UNARY(cosh, 2, 1),  UNARY(tanh, 2, 1), BINARY(pow, 4, 2),
      BINARY(atan2, 3, 2), UNARY(erf, 2, 2)};
  const std::vector<T> x = arguments<T>(1);
  const std::vector<T> y = arguments<T>(12'345);
  for (const Function<T>& function : functions) {
    const int bound = sizeof(T) == 8 ? function.double_bound : sizeof(T) == 4 ? function.float_bound : 1;
    const std::vector<T> actual = test::map(function.on_device, x, y);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const Real exact = function.exact(+x[i], +y[i]);
      // A long double holds too few more bits to round a square root to a double by way of it.
      const T expected = sizeof(T) == 8 && bound == 0 ? T(sqrt(double(x[i]))) : T(exact);
      const bool is_special = std::isnan(exact) || std::isnan(+actual[i]) || (exact == 0 && x[i] == 0);
      const bool is_close = is_special ? test::is_identical(actual[i], expected)
                                       : std::abs(Real(rank_of(actual[i])) - rank_of(expected)) <= bound;
      if (is_close) continue;
      ADD_FAILURE() << function.name << '(' << Real(+x[i]) << ", " << Real(+y[i]) << ") is " << +actual[i] << ", "
                    << Real(rank_of(actual[i])) - rank_of(expected) << " units from " << +expected;
      break;
    }
  }
}

TEST(Math, Float) { expect_within_bounds<float>(); }
TEST(Math, Double) { expect_within_bounds<double>(); }
TEST(Math, F16) { expect_within_bounds<tl::f16>(); }
TEST(Math, Bf16) { expect_within_bounds<tl::bf16>(); }

TEST(Math, FastMathIsCloseAndKeepsNanAndInfinity) {
  const auto function = [](auto x) {
    tl::hints({.fast_math = true});
    return tl::exp(x) / 2 + tl::tanh(x);
  };
  const std::vector<float> y = test::map(function, std::vector<float>{1, -INFINITY, INFINITY, NAN});
  EXPECT_NEAR(y[0], std::exp(1.0) / 2 + std::tanh(1.0), 1e-3);
  EXPECT_TRUE(test::identical(std::vector(y.begin() + 1, y.end()), {-1, INFINITY, NAN}));
}

}  // namespace
