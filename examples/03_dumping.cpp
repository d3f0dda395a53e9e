// Seeing what the compiler made. TILERY_DUMP=ir,ptx shows the same for any program, with no change to it.

#include "lesson.hpp"

constexpr auto relu =
    tl::named<"relu">([](auto x) { tl::store(x, {tl::block(0)}, tl::maximum(tl::load(x, {tl::block(0)}, {512}), 0)); });

int main() {
  tl::Vector<float> x(4096, -1);

  // The code depends on facts about the arguments: these two differ in alignment, and so in the width of their
  // accesses.
  const auto aligned = tl::compile(tl::Target("sm_90a"), relu, x);
  const auto shifted = tl::compile(tl::Target("sm_90a"), relu, tl::view(x).slice(0, 1, 4096));
  std::cout << aligned.ir() << aligned.ptx() << "\nAligned:\n"
            << aligned.remarks() << "\nShifted:\n"
            << shifted.remarks();

  // A hook sees every launch in its scope, also those that a library makes.
  int count = 0;
  const tl::LaunchHook hook([&](const tl::LaunchInfo& launch) {
    std::cout << "Launch " << ++count << ": " << launch.name() << ", " << launch.grid[0] << " blocks\n";
  });
  tl::launch(relu, {8}, x);
  tl::assign(x, x + 1);
  tl::synchronize();

  expect_near(count, 2, 0);
  expect_near(x.back(), 1, 0);
}
