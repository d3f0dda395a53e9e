// The three ways to launch a kernel, and what each costs the host.

#include <chrono>

#include "lesson.hpp"

constexpr auto increment = [](auto x, auto amount) { tl::store(x, {0}, tl::load(x, {0}, {256}) + amount); };

constexpr int launches = 1000;

void time_launches(const char* name, const auto& launch) {
  launch();
  tl::synchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 1; i < launches; ++i) launch();
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  std::cout << name << time.count() / (launches - 1) << " ns\n";
}

int main() {
  tl::Tensor<int, 1> x({256});

  // Looks the kernel up by its arguments' facts, such as their alignment. Only the first call compiles.
  time_launches("tl::launch: ", [&] { tl::launch(increment, {1}, x, 1); });

  // Only checks that the facts still hold. The type names no lambda, so it can be a member of a class.
  const tl::Kernel<tl::View<int, 1>, int> kernel = tl::compile(increment, x, 0);
  time_launches("hoisted:    ", [&] { kernel({1}, x, 10); });

  // Has checked and packed its arguments already.
  const tl::BoundKernel bound = kernel.bind({1}, x, 100);
  time_launches("bound:      ", bound);

  expect_near(tl::to_host(x).back(), 111 * launches, 0);
}
