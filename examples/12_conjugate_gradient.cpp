// Solves Poisson's equation on a square by conjugate gradients. As a graph, the whole iteration runs on the device, the
// test for convergence included.

#include <chrono>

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
  /// Each block's share of three dot products, which the next kernel adds up for itself.
  tl::Tensor<double, 2> shares{{3, strips}};
  tl::Tensor<std::int32_t, 0> again;
};
TILERY_STRUCT(Solver, x, residual, direction, product, shares, again)

enum Dot { curvature, old_norm, new_norm };

auto strip(const auto& field) { return tl::load(field, {tl::block(0), 0}, {rows, side}); }
void set_strip(const auto& field, const auto& values) { tl::store(field, {tl::block(0), 0}, values); }
void share(const auto& s, int dot, const auto& terms) { tl::store(s.shares, {dot, tl::block(0)}, tl::sum(terms)); }
auto total(const auto& s, int dot) { return tl::sum(tl::load(s.shares[dot], {0}, {strips})); }

/// What lies outside loads as zero, which is the boundary condition.
auto laplacian(const auto& field) {
  auto at = [&](int down, int right) { return tl::load_at(field, {tl::block(0) * rows + down, right}, {rows, side}); };
  return 4 * at(0, 0) - at(-1, 0) - at(1, 0) - at(0, -1) - at(0, 1);
}

constexpr auto multiply = [](auto s) {
  auto product = laplacian(s.direction);
  share(s, curvature, product * strip(s.direction));
  share(s, old_norm, strip(s.residual) * strip(s.residual));
  set_strip(s.product, product);
};

constexpr auto descend = [](auto s) {
  auto step = total(s, old_norm) / total(s, curvature);
  auto residual = strip(s.residual) - step * strip(s.product);
  set_strip(s.x, strip(s.x) + step * strip(s.direction));
  set_strip(s.residual, residual);
  share(s, new_norm, residual * residual);
};

constexpr auto turn = [](auto s) {
  set_strip(s.direction, strip(s.residual) + total(s, new_norm) / total(s, old_norm) * strip(s.direction));
  tl::if_(tl::block(0) == 0, [&] { tl::store(s.again, {}, tl::cast<std::int32_t>(total(s, new_norm) > 1e-16)); });
};

double milliseconds_of(const auto& action) {
  action();
  tl::synchronize();
  const auto start = std::chrono::steady_clock::now();
  action();
  tl::synchronize();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

int main() {
  Solver s;
  const auto solve = [&] {
    tl::fill(s.x, 0);
    tl::fill(s.residual, 1);
    tl::fill(s.direction, 1);
    tl::do_while(s.again, [&] {
      tl::launch(multiply, {strips}, s);
      tl::launch(descend, {strips}, s);
      tl::launch(turn, {strips}, s);
    });
  };

  // The same code is a host loop that reads the flag at each step, or, when captured, a loop on the device.
  const tl::Graph graph = tl::capture(solve);
  std::cout << "Host loop: " << milliseconds_of(solve) << " ms\n";
  std::cout << "Graph:     " << milliseconds_of([&] { graph.launch(); }) << " ms\n";

  tl::launch([](auto solver) { set_strip(solver.product, laplacian(solver.x)); }, {strips}, s);
  for (const double value : tl::to_host(s.product)) expect_near(value, 1, 1e-7);
}
