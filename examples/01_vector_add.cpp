// Adds two vectors, on the first GPU or else on the CPU, and shows what the compiler made of the kernel.

#include <algorithm>
#include <iostream>

#include <tilery/tilery.hpp>

namespace tl = tilery;

// A kernel says what one block does to whole tiles. The last tile overhangs the arrays, which needs no care: what lies
// outside loads as zero and is not stored.
constexpr auto add = [](auto a, auto b, auto out, int width) {
  auto i = tl::block(0);
  tl::store(out, {i}, tl::load(a, {i}, {width}) + tl::load(b, {i}, {width}));
};

int main() {
  const tl::Vector<float> a(1'000'003, 1.0F);
  const tl::Vector<float> b(a.size(), 2.0F);
  tl::Vector<float> out(a.size());

  // A constant reaches the kernel as an ordinary int, so it can be a tile's extent. The first launch compiles.
  tl::launch(add, {tl::cdiv(a.size(), 1024)}, a, b, out, tl::constant(1024));
  tl::synchronize();

  // Compiling for a named target needs no GPU.
  const auto kernel = tl::compile(tl::Target("sm_90a"), add, a, b, out, tl::constant(1024));
  std::cout << kernel.ir() << '\n' << kernel.ptx() << '\n';

  const bool is_right = std::ranges::all_of(out, [](float sum) { return sum == 3.0F; });
  std::cout << out.size() << " sums on " << tl::Device::current().name()
            << (is_right ? " are right\n" : " are WRONG\n");
  return is_right ? 0 : 1;
}
