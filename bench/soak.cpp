// Whether memory stays flat over ten million launches, and over ten thousand kernels that are compiled and dropped.
// Run with TILERY_CACHE_MIB=0, on any device.

#include <malloc.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>

#include "kernels.hpp"

namespace {

/// Of the heap, and of the address space, which also shows code that was never unmapped.
void report(const char* what, int count) {
  long pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  std::printf("%-10s%12d%12zu%12ld\n", what, count, mallinfo2().uordblks >> 10, pages * sysconf(_SC_PAGESIZE) >> 10);
}

template <class Step>
void repeat(const char* what, int count, Step step) {
  for (int i = 1; i <= count; ++i) {
    step(i);
    if (i != count / 10 && i != count / 2 && i != count) continue;
    tl::synchronize();
    report(what, i);
  }
}

}  // namespace

int main() {
  tl::Tensor<float, 1> x({1024});
  std::printf("%-10s%12s%12s%12s\n", "", "after", "heap, KiB", "mapped, KiB");
  repeat("launches", 10'000'000, [&](int) { tl::launch(kernels::add, {1}, x, x, x); });
  repeat("kernels", 10'000, [&](int i) {
    const auto factor = tl::constant(static_cast<float>(i));
    tl::compile(kernels::scale, x, factor)({1}, x, factor);
  });
}
