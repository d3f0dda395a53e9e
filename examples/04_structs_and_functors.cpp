// Arguments keep their C++ shape: a struct of arrays arrives as a struct, and a functor as itself.

#include "lesson.hpp"

struct Particles {
  tl::Vector<float> position;
  tl::Vector<float> velocity;
  float step;
};
TILERY_STRUCT(Particles, position, velocity, step)

/// A functor's members are compiled into the kernel, so each stiffness has its own. `step` above stays a run-time
/// value.
struct Spring {
  float stiffness;
  auto operator()(const auto& position) const { return -stiffness * position; }
};

constexpr auto leapfrog = [](auto particles, auto force, auto steps) {
  auto x = tl::load(particles.position, {tl::block(0)}, {256});
  auto v = tl::load(particles.velocity, {tl::block(0)}, {256});
  // The loop runs on the device. The tiles that it assigns to are carried from trip to trip.
  for ([[maybe_unused]] auto i : tl::range(steps)) {
    x += v * (particles.step / 2);
    v += force(x) * particles.step;
    x += v * (particles.step / 2);
  }
  tl::store(particles.position, {tl::block(0)}, x);
  tl::store(particles.velocity, {tl::block(0)}, v);
};

int main() {
  Particles particles{tl::Vector<float>(1000, 1), tl::Vector<float>(1000, 0), 0.001F};
  tl::launch(leapfrog, {4}, particles, Spring{4}, 1000);
  tl::synchronize();
  expect_near(particles.position.back(), std::cos(2.0), 1e-4);

  // A lambda serves as well: a second of free fall.
  tl::launch(leapfrog, {4}, particles, [](const auto& /*position*/) { return -9.8; }, 1000);
  tl::synchronize();
  expect_near(particles.velocity.back(), -2 * std::sin(2.0) - 9.8, 1e-3);
  std::cout << "The particles end at " << particles.position.back() << '\n';
}
