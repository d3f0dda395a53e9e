// How long a user waits for the compiler. Each measurement runs in a new process, with caches of its own.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string>

#include <benchmark/benchmark.h>

#include "kernels.hpp"

namespace {

namespace fs = std::filesystem;

double seconds_of(const std::function<void()>& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

struct Times {
  double total = 0;
  /// The part of it that is the driver's assembler, or the CPU's linker, where the two are timed apart.
  double loading = 0;
};

tl::Target target_of(tl::Device device) {
  if (device.is_cpu()) return tl::Target("cpu");
  return tl::Target(device.capability() == 90 ? "sm_90a" : "sm_80");
}

/// Compiling for a named target stops short of loading, and binding loads.
template <class Body, class... Arguments>
Times cold(Body body, Arguments&&... arguments) {
  const tl::Target target = target_of(tl::Device::current());
  decltype(tl::compile(body, arguments...)) kernel;
  const double ours = seconds_of([&] { kernel = tl::compile(target, body, arguments...); });
  const double loading = seconds_of([&] { std::ignore = kernel.bind({1}, arguments...); });
  return {ours + loading, loading};
}

/// With the rough exponential and division that Triton uses unasked.
constexpr auto approximately(auto body) {
  return [body](auto... arguments) {
    tl::hints({.fast_math = true});
    body(arguments...);
  };
}

/// What a process does in order to be measured.
Times play(const std::string& scene) {
  tl::Tensor<float, 2> x({4096, 4096});
  tl::Tensor<tl::bf16, 2> a({4096, 4096});
  tl::Tensor<tl::bf16, 2> b({4096, 4096});
  const auto row = x[0];
  const auto launch_many = [&](int count) {
    for (int i = 0; i < count; ++i) tl::launch(kernels::scale, {1}, row, tl::constant(static_cast<float>(i + 2)));
  };

  const Times first = cold(kernels::scale, row, tl::constant(0.5F));
  if (scene == "add") return cold(kernels::add, row, x[1], x[2]);
  const auto top = x.slice(0, 0, 2048);
  const auto bottom = x.slice(0, 2048, 4096);
  if (scene == "softmax") return cold(kernels::softmax, top, bottom);
  if (scene == "softmax_fast_math") return cold(approximately(kernels::softmax), top, bottom);
  if (scene == "matmul") return cold(kernels::matmul, a, a, b);
  if (scene == "attention") return cold(kernels::attention, a, a, a, b, 0.1F);
  if (scene == "attention_fast_math") return cold(approximately(kernels::attention), a, a, a, b, 0.1F);
  if (scene == "each_of_100") return {seconds_of([&] { launch_many(100); }) / 100};
  if (scene == "precompile_1000") return {seconds_of([&] { tl::precompile([&] { launch_many(1000); }); })};
  return first;
}

Times play_in_new_process(const std::string& scene, const fs::path& caches) {
  setenv("TILERY_CACHE_DIR", (caches / "tilery").c_str(), 1);
  setenv("CUDA_CACHE_PATH", (caches / "cuda").c_str(), 1);
  setenv("TILERY_BENCHMARK", fs::read_symlink("/proc/self/exe").c_str(), 1);
  // NOLINTNEXTLINE(bugprone-command-processor): the command holds none of the user's text
  std::FILE* child = popen(("\"$TILERY_BENCHMARK\" --play " + scene).c_str(), "r");
  Times times;
  const bool has_reported = child != nullptr && std::fread(&times, sizeof times, 1, child) == 1;
  if (child == nullptr || pclose(child) != 0 || !has_reported) throw std::runtime_error(scene + " failed");
  return times;
}

void measure(const std::string& scene, bool is_cached, int iterations) {
  const auto run = [=](benchmark::State& state) {
    for ([[maybe_unused]] auto iteration : state) {
      std::string caches = fs::temp_directory_path() / "tilery-benchmark-XXXXXX";
      if (mkdtemp(caches.data()) == nullptr) throw std::runtime_error("cannot create " + caches);
      if (is_cached) play_in_new_process(scene, caches);
      const Times times = play_in_new_process(scene, caches);
      fs::remove_all(caches);
      state.SetIterationTime(times.total);
      if (times.loading > 0) state.counters["of_which_loading_ms"].value += 1e3 * times.loading / iterations;
    }
  };
  benchmark::RegisterBenchmark(((is_cached ? "cached/" : "cold/") + scene).c_str(), run)
      ->UseManualTime()
      ->Iterations(iterations)
      ->Unit(benchmark::kMillisecond);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 3 && std::string(argv[1]) == "--play") {
    const Times times = play(argv[2]);
    return std::fwrite(&times, sizeof times, 1, stdout) == 1 ? 0 : 1;
  }
  benchmark::Initialize(&argc, argv);
  for (const char* scene :
       {"first_kernel", "add", "softmax", "softmax_fast_math", "matmul", "attention", "attention_fast_math"})
    measure(scene, false, 3);
  measure("precompile_1000", false, 1);
  measure("each_of_100", true, 1);
  benchmark::RunSpecifiedBenchmarks();
}
