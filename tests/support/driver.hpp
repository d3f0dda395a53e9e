// Calls the CUDA driver directly, as another library in the same program would.
#pragma once

#include <functional>

#include "tests/simulator/control.hpp"
#include "tests/support/testing.hpp"

/// A function of control.hpp.
#define SIMULATOR(name) \
  reinterpret_cast<decltype(&tilery_simulator_##name)>(test::driver_symbol("tilery_simulator_" #name))

namespace test {

/// Gives the driver's result, which is 0 for success.
template <class... Arguments>
int try_driver(const char* name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(driver_symbol(name))(arguments...);
}

template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  ASSERT_EQ(try_driver(name, arguments...), 0) << name;
}

/// Makes the current device's context the thread's own, for calls that need one.
class CurrentContext {
 public:
  CurrentContext() {
    void* context = nullptr;
    call_driver("cuDevicePrimaryCtxRetain", &context, tl::Device::current().index());
    call_driver("cuCtxPushCurrent_v2", context);
  }
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext() {
    void* context = nullptr;
    call_driver("cuCtxPopCurrent_v2", &context);
  }
};

/// A stream that is ordered with no other, as PyTorch's are.
class ForeignStream {
 public:
  ForeignStream() { call_driver("cuStreamCreate", &native_, 1U); }
  ForeignStream(const ForeignStream&) = delete;
  ForeignStream& operator=(const ForeignStream&) = delete;
  ~ForeignStream() { call_driver("cuStreamDestroy_v2", native_); }

  [[nodiscard]] tl::Stream borrow() const { return tl::Stream::borrow(native_); }

 private:
  CurrentContext context_;
  void* native_ = nullptr;
};

/// Captured in the strictest mode, as PyTorch does.
class ForeignGraph {
 public:
  ForeignGraph(const tl::Stream& stream, const std::function<void()>& body) : stream_(stream.native()) {
    void* graph = nullptr;
    call_driver("cuStreamBeginCapture_v2", stream_, 0);
    {
      const tl::StreamScope scope(stream);
      body();
    }
    call_driver("cuStreamEndCapture", stream_, &graph);
    call_driver("cuGraphInstantiateWithFlags", &instance_, graph, 0ULL);
    call_driver("cuGraphDestroy", graph);
  }
  ForeignGraph(const ForeignGraph&) = delete;
  ForeignGraph& operator=(const ForeignGraph&) = delete;
  ~ForeignGraph() { call_driver("cuGraphExecDestroy", instance_); }

  void launch() const { call_driver("cuGraphLaunch", instance_, stream_); }

 private:
  CurrentContext context_;
  void* stream_;
  void* instance_ = nullptr;
};

/// Keeps a real GPU's stream busy for milliseconds, so that work which is not ordered after it overtakes it.
inline void delay(const tl::Stream& stream = {}) {
  if (stream.device().is_cpu() || on_simulator()) return;
  const auto spin = [](auto trips) {
    auto state = tl::cast<int>(trips);
    for ([[maybe_unused]] auto i : tl::range(trips)) state = (state * 1664525 + (state >> 7)) | 1;
    tl::check(state != 0, "an odd number is zero");
  };
  tl::launch(spin, {.grid = {1}, .stream = stream}, 2'000'000);
}

}  // namespace test
