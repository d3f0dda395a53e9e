// Prices an option by simulating paths. Random numbers have no state: each comes from a seed, a counter and a draw.

#include <numbers>

#include "lesson.hpp"

constexpr double volatility = 0.2;
constexpr int steps = 16;
constexpr int paths_per_block = 512;

// The price starts at 1, which is also the strike, and there is no interest.
constexpr auto simulate = [](auto payoffs) {
  // The seed is new at each replay of a graph, where a scalar argument would be frozen.
  auto seed = tl::random::launch_seed();
  auto path = tl::block(0) * paths_per_block + tl::iota(paths_per_block);
  auto log_price = tl::full<float>({paths_per_block}, -volatility * volatility / 2);
  for (auto step : tl::range(steps))
    log_price += volatility / std::sqrt(steps) * tl::random::normal<float>(seed, path, step);
  tl::atomic_add(payoffs, {}, tl::cast<double>(tl::sum(tl::maximum(tl::exp(log_price) - 1, 0))));
};

int main() {
  const int blocks = 64;
  const int rounds = 10;
  tl::Tensor<double, 0> payoffs;
  const tl::Graph round = tl::capture([&] { tl::launch(simulate, {blocks}, payoffs); });
  for (int i = 0; i < rounds; ++i) round.launch();

  const double paths = rounds * blocks * paths_per_block;
  const double price = tl::to_host(payoffs)[0] / paths;
  const double exact = std::erf(volatility / 2 / std::numbers::sqrt2);
  std::cout << "Simulated " << price << "; Black and Scholes give " << exact << '\n';
  // A payoff's deviation is 0.13, so this is four standard errors.
  expect_near(price, exact, 4 * 0.13 / std::sqrt(paths));
}
