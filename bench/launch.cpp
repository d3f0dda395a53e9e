// The host's time for each form of launch, beside the driver's own calls. Run it on a GPU, or with LD_LIBRARY_PATH set
// to the build's null_driver folder, which leaves only Tilery's share.

#include <dlfcn.h>

#include <array>
#include <chrono>
#include <functional>
#include <stdexcept>
#include <string>

#include <benchmark/benchmark.h>

#include "kernels.hpp"

namespace {

void* find_in_driver(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  void* function = dlsym(library, name);
  if (function == nullptr) throw std::runtime_error(std::string("the driver has no ") + name);
  return function;
}

/// Calls the driver's function `Name`, which is looked up once.
template <tl::detail::KernelName Name, class... Arguments>
void raw(Arguments... arguments) {
  static const auto function = reinterpret_cast<int (*)(Arguments...)>(find_in_driver(Name.text));
  if (function(arguments...) != 0) throw std::runtime_error(std::string(Name.text) + " failed");
}

void* capture_by_hand(void* stream, const std::function<void()>& body) {
  constexpr int relaxed = 2;
  void* graph = nullptr;
  raw<"cuStreamBeginCapture_v2">(stream, relaxed);
  body();
  raw<"cuStreamEndCapture">(stream, &graph);
  return graph;
}

/// The very call that Tilery makes, function and arguments alike, read back from a capture of it.
class RawLaunch {
 public:
  RawLaunch(const tl::BoundKernel& kernel, const tl::Stream& stream) : stream_(stream.native()) {
    void* node = nullptr;
    std::size_t count = 1;
    raw<"cuGraphGetNodes">(capture_by_hand(stream_, [&] { kernel(stream); }), &node, &count);
    raw<"cuGraphKernelNodeGetParams_v2">(node, &node_);
  }

  void operator()() const {
    const auto& [function, grid, block, shared_bytes, arguments, unused] = node_;
    raw<"cuLaunchKernel">(function, grid[0], grid[1], grid[2], block[0], block[1], block[2], shared_bytes, stream_,
                          arguments, nullptr);
  }

 private:
  /// `CUDA_KERNEL_NODE_PARAMS`.
  struct {
    void* function;
    std::array<unsigned, 3> grid;
    std::array<unsigned, 3> block;
    unsigned shared_bytes;
    void** arguments;
    std::array<void*, 3> unused;
  } node_{};
  void* stream_;
};

/// Times `call` in batches, with the device drained in between, so that a full queue never holds the host up.
template <class Call>
void measure_host(const std::string& name, Call call) {
  benchmark::RegisterBenchmark(name.c_str(), [call](benchmark::State& state) {
    constexpr int batch = 500;
    while (state.KeepRunningBatch(batch)) {
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < batch; ++i) call();
      state.SetIterationTime(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
      tl::synchronize();
    }
  })->UseManualTime();
}

template <class Call>
void measure_device(const std::string& name, const tl::Stream& stream, Call call) {
  benchmark::RegisterBenchmark(name.c_str(),
                               [=](benchmark::State& state) {
                                 for ([[maybe_unused]] auto iteration : state) {
                                   const tl::Event start = stream.record();
                                   call();
                                   state.SetIterationTime(tl::elapsed(start, stream.record()).count());
                                 }
                               })
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

template <class Body, class Array>
void measure_launches(const std::string& name, Body body, const tl::Stream& stream, Array& a, Array& b, Array& out) {
  const auto kernel = tl::compile(body, a, b, out);
  const tl::BoundKernel bound = kernel.bind({1}, a, b, out);
  measure_host(name + "/raw", RawLaunch(bound, stream));
  measure_host(name + "/bound", bound);
  measure_host(name + "/hoisted", [&, kernel] { kernel({1}, a, b, out); });
  measure_host(name + "/launch", [&, body] { tl::launch(body, {1}, a, b, out); });
  tl::launch(body, {1}, a, b, out);
}

void measure_graphs(const tl::BoundKernel& tiny, const tl::Stream& stream) {
  const auto thousand = [](const auto& launch) {
    return [&launch] {
      for (int i = 0; i < 1000; ++i) launch();
    };
  };
  void* by_hand = nullptr;
  raw<"cuGraphInstantiateWithFlags">(&by_hand, capture_by_hand(stream.native(), thousand(RawLaunch(tiny, stream))),
                                     0ULL);
  measure_device("graph_of_1000/raw", stream, [=] { raw<"cuGraphLaunch">(by_hand, stream.native()); });
  measure_device("graph_of_1000/tilery", stream, [graph = tl::capture(thousand(tiny))] { graph.launch(); });
}

void measure_handles(const tl::Stream& stream) {
  measure_host("event/raw", [native = stream.native()] {
    void* event = nullptr;
    raw<"cuEventCreate">(&event, 0U);
    raw<"cuEventRecord">(event, native);
    raw<"cuEventDestroy_v2">(event);
  });
  measure_host("event/tilery", [stream] { benchmark::DoNotOptimize(stream.record()); });
  measure_host("stream/raw", [] {
    void* created = nullptr;
    raw<"cuStreamCreate">(&created, 1U);
    raw<"cuStreamDestroy_v2">(created);
  });
  measure_host("stream/tilery", [] { benchmark::DoNotOptimize(tl::Stream::create()); });
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const tl::Stream stream = tl::Stream::create(tl::Device::cuda());
  const tl::StreamScope scope(stream);
  // The raw calls need a current context.
  void* context = nullptr;
  raw<"cuDevicePrimaryCtxRetain">(&context, 0);
  raw<"cuCtxSetCurrent">(context);

  using Row = tl::Tensor<float, 1>;
  using Matrix = tl::Tensor<tl::bf16, 2>;
  std::array rows = {Row({1024}), Row({1024}), Row({1024})};
  std::array matrices = {Matrix({128, 64}), Matrix({64, 256}), Matrix({128, 256})};
  auto& [a, b, out] = rows;
  measure_launches("add", kernels::add, stream, a, b, out);
  measure_launches("matmul", kernels::matmul, stream, matrices[0], matrices[1], matrices[2]);
  measure_graphs(tl::compile(kernels::add, a, b, out).bind({1}, a, b, out), stream);
  measure_handles(stream);

  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
}
