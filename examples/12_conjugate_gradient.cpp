// Solves Poisson's equation on a square by conjugate gradients. As a graph, the whole iteration runs on the device, the
// test for convergence included.

#include <algorithm>
#include <array>
#include <chrono>
#include <tuple>

#include "lesson.hpp"

constexpr int side = 100;
constexpr int rows = 4;
constexpr int strips = side / rows;

struct Solver {
  using Field = tl::Tensor<double, 2>;
  Field x{{side, side}};
  Field residual{{side, side}};
  Field direction{{side, side}};
  Field product{{side, side}};
  /// Each block's share of four dot products, which the other kernel adds up for itself.
  tl::Tensor<double, 2> shares{{4, strips}};
  tl::Tensor<std::int32_t, 0> again;
};
TILERY_STRUCT(Solver, x, residual, direction, product, shares, again)

enum Dot { curvature, norm, norm_before, norm_after };

auto strip(const auto& field) { return tl::load(field, {tl::block(0), 0}, {rows, side}); }
void set_strip(const auto& field, const auto& values) { tl::store(field, {tl::block(0), 0}, values); }
void share(const auto& s, int dot, const auto& terms) { tl::store(s.shares, {dot, tl::block(0)}, tl::sum(terms)); }
auto total(const auto& s, int dot) { return tl::sum(tl::load(s.shares[dot], {0}, {strips})); }

/// What lies outside loads as zero, which is the boundary condition.
auto laplacian(const auto& field) {
  auto at = [&](int down, int right) { return tl::load_at(field, {tl::block(0) * rows + down, right}, {rows, side}); };
  return 4 * at(0, 0) - at(-1, 0) - at(1, 0) - at(0, -1) - at(0, 1);
}

// Kernels this small spend their time waiting. So each loads all that it needs first, with more warps than is usual.
constexpr tl::Hints briefly{.warps = 4};

// The new direction's product follows from the old one's, so no block waits for its neighbours' directions.
constexpr auto turn = [](auto s) {
  tl::hints(briefly);
  auto [residual, direction, product, of_residual] =
      std::tuple(strip(s.residual), strip(s.direction), strip(s.product), laplacian(s.residual));
  auto [before, after] = std::tuple(total(s, norm_before), total(s, norm_after));
  direction = residual + after / before * direction;
  product = of_residual + after / before * product;
  set_strip(s.direction, direction);
  set_strip(s.product, product);
  share(s, curvature, product * direction);
  share(s, norm, residual * residual);
  tl::if_(tl::block(0) == 0, [&] { tl::store(s.again, {}, tl::cast<std::int32_t>(after > 1e-16)); });
};

constexpr auto descend = [](auto s) {
  tl::hints(briefly);
  auto [x, residual, direction, product] =
      std::tuple(strip(s.x), strip(s.residual), strip(s.direction), strip(s.product));
  auto step = total(s, norm) / total(s, curvature);
  auto left = residual - step * product;
  set_strip(s.x, x + step * direction);
  set_strip(s.residual, left);
  share(s, norm_before, residual * residual);
  share(s, norm_after, left * left);
};

/// The median of five runs.
double milliseconds_of(const auto& action) {
  std::array<double, 5> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    action();
    tl::synchronize();
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[2];
}

int main() {
  Solver s;
  const auto solve = [&] {
    for (auto* field : {&s.x, &s.direction, &s.product}) tl::fill(*field, 0);
    tl::fill(s.residual, 1);
    tl::fill(s.shares, 1);
    tl::do_while(s.again, [&] {
      tl::launch(turn, {strips}, s);
      tl::launch(descend, {strips}, s);
    });
  };

  // The same code is a host loop that reads the flag at each step, or, when captured, a loop on the device.
  const tl::Graph graph = tl::capture(solve);
  std::cout << "Host loop: " << milliseconds_of(solve) << " ms\n";
  std::cout << "Graph:     " << milliseconds_of([&] { graph.launch(); }) << " ms\n";

  tl::launch([](auto solver) { set_strip(solver.product, laplacian(solver.x)); }, {strips}, s);
  for (const double value : tl::to_host(s.product)) expect_near(value, 1, 1e-7);
}
