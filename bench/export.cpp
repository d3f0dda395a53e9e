// tilery_export_benchmark [N]: an N^3 bf16 matmul that was exported during the build, beside the same compiled now.
// The two take turns, so that a change in the GPU's clock reaches both.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

#include "exported.hpp"
#include "kernels.hpp"

namespace {

using Matrix = tl::Tensor<tl::bf16, 2>;
using Matmul = tl::Kernel<tl::View<const tl::bf16, 2>, tl::View<const tl::bf16, 2>, tl::View<tl::bf16, 2>>;
using Microseconds = std::chrono::duration<double, std::micro>;

struct Contestant {
  const char* name;
  Matmul kernel;
  /// Of one launch, on the device and in the host's call.
  std::vector<double> device_times;
  std::vector<double> host_times;
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

int main(int argc, char** argv) {
  if (!exported().runs_on(tl::Device::current())) {
    std::puts("Skipped: exported kernels need a GPU.");
    return 0;
  }
  const int n = argc > 1 ? std::stoi(argv[1]) : 4096;
  const int rounds = n < 1024 ? 2 : 200;
  constexpr int launches = 10;
  Matrix a({n, n});
  Matrix b({n, n});
  Matrix c({n, n});
  tl::Generator generator(1);
  generator.uniform(a, -1, 1);
  generator.uniform(b, -1, 1);
  const tl::Grid grid{tl::cdiv(n, 128), tl::cdiv(n, 256)};
  std::array<Contestant, 2> contestants = {
      {{"compiled", tl::compile(kernels::matmul, a, b, c)}, {"exported", exported().load<Matmul>("matmul")}}};

  const auto product_by = [&](const Contestant& contestant) {
    tl::fill(c, tl::bf16(0));
    contestant.kernel(grid, a, b, c);
    return tl::to_host(c);
  };
  if (product_by(contestants[0]) != product_by(contestants[1])) {
    std::puts("The two products differ.");
    return 1;
  }

  const tl::Stream stream;
  for (int turn = 0; turn < 2 * rounds; ++turn) {
    Contestant& contestant = contestants[(turn + turn / 2) % 2];
    // The first launch keeps the device busy while the host enqueues the rest.
    contestant.kernel(grid, a, b, c);
    const tl::Event start = stream.record();
    const auto host_start = std::chrono::steady_clock::now();
    for (int i = 0; i < launches; ++i) contestant.kernel(grid, a, b, c);
    contestant.host_times.push_back(Microseconds(std::chrono::steady_clock::now() - host_start).count() / launches);
    contestant.device_times.push_back(Microseconds(tl::elapsed(start, stream.record())).count() / launches);
  }

  std::printf("%d^3 on %s: medians of %d turns of %d launches\n", n, c.device().name().c_str(), rounds, launches);
  for (const auto& [name, kernel, device_times, host_times] : contestants) {
    std::printf("%s: %.2f us, %.1f TFLOP/s; %.2f us in the host's call\n", name, median(device_times),
                2e-6 * n * n * n / median(device_times), median(host_times));
  }
  std::printf("exported / compiled: %.4f\n", median(contestants[1].device_times) / median(contestants[0].device_times));
}
