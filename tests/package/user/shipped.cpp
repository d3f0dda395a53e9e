// Runs the kernel of kernels.cpp, with no compiler in the process.

#include <iostream>
#include <vector>

#include <tilery/tilery.hpp>

#include "my_kernels.hpp"

namespace tl = tilery;

using Matmul = tl::Kernel<tl::View<const tl::bf16, 2>, tl::View<const tl::bf16, 2>, tl::View<float, 2>>;

int main() {
  const auto matmul = my_kernels().load<Matmul>("matmul");
  const tl::LaunchHook hook([](const tl::LaunchInfo& launch) { std::cout << launch.remarks(); });
  // Rows of the second length are not aligned.
  for (const int n : {128, 67}) {
    tl::Tensor<tl::bf16, 2> a({n, n});
    tl::Tensor<float, 2> c({n, n});
    tl::fill(a, tl::bf16(2));
    matmul({2, 2}, a, a, c);
    if (tl::to_host(c) != std::vector<float>(n * n, 4.0F * static_cast<float>(n))) return 1;
  }
  std::cout << "The products are right.\n";
}
