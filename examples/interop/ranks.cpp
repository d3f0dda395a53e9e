// A stencil across processes: heat spreads over a tube that is cut into slabs of rows, one for each rank. A slab's
// first and last rows are halos, which are copies of its neighbours' edges.

#include <numbers>

#include "ring.hpp"

constexpr int height = 250;
constexpr int width = 128;
constexpr int steps = 40;
constexpr int rows = 8;

// `to` lacks the halos, so its row r is `from`'s row r + 1. Beyond the ends of the tube it is cold.
constexpr auto diffuse = [](auto from, auto to) {
  auto top = tl::block(0) * rows;
  auto near = [&](int down, int right) { return tl::load_at(from, {top + 1 + down, right}, {rows, width}); };
  tl::store_at(to, {top, 0}, 0.2 * (near(0, 0) + near(-1, 0) + near(1, 0) + near(0, -1) + near(0, 1)));
};

// A step only scales this wave, so each rank knows its answer.
constexpr double around = 2 * std::numbers::pi * 7 / height;
constexpr double along = std::numbers::pi * 3 / (width + 1);
double wave(int row, int column) { return std::sin(around * row + 1) * std::sin(along * (column + 1)); }

int main() {
  const std::unique_ptr<Ring> ring = join_ring();
  const tl::StreamScope scope(ring->stream);
  if (ring->ranks > height) throw std::runtime_error("there are more ranks than rows");
  const int above = (ring->rank + ring->ranks - 1) % ring->ranks;
  const int below = (ring->rank + 1) % ring->ranks;
  const int first = height * ring->rank / ring->ranks;
  const int count = height * (ring->rank + 1) / ring->ranks - first;

  std::vector<float> start(count * width);
  for (int i = 0; i < count * width; ++i) start[i] = static_cast<float>(wave(first + i / width, i % width));
  tl::Tensor<float, 2> slab({count + 2, width});
  tl::Tensor<float, 2> next({count + 2, width});
  tl::copy(tl::view(start, {count, width}), slab.slice(0, 1, count + 1));

  for (int step = 0; step < steps; ++step) {
    ring->shift(slab[1], above, slab[count + 1], below);
    ring->shift(slab[count], below, slab[0], above);
    tl::launch(diffuse, {tl::cdiv(count, rows)}, slab, next.slice(0, 1, count + 1));
    std::swap(slab, next);
  }

  const std::vector<float> heat = tl::to_host(slab.slice(0, 1, count + 1));
  const double decay = std::pow(0.2 * (1 + 2 * std::cos(around) + 2 * std::cos(along)), steps);
  for (int i = 0; i < count * width; ++i) expect_near(heat[i], decay * start[i], 1e-5);
  std::cout << "Rank " + std::to_string(ring->rank) + " of " + std::to_string(ring->ranks) + " is right, on " +
                   to_string(tl::Device::current()) + "\n";
}
