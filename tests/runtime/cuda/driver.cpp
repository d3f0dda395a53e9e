// What needs the CUDA driver itself: contexts, other people's graphs, and calls that fail.

#include <thread>

#include "tests/support/driver.hpp"
#include "tests/support/kernels.hpp"
#include "tests/support/testing.hpp"

namespace {

using test::call_driver;
using test::fails;
using Ints = std::vector<int>;

void* current_context() {
  void* context = nullptr;
  call_driver("cuCtxGetCurrent", &context);
  return context;
}

class Driver : public testing::Test {
  void SetUp() override {
    if (!test::on_gpu()) GTEST_SKIP() << "needs a GPU or the simulator";
  }
};

class Simulator : public testing::Test {
  void SetUp() override {
    if (!test::on_simulator()) GTEST_SKIP() << "needs the simulator";
  }
};

TEST_F(Driver, ANewThreadLaunchesOnEachGpuAndKeepsItsContext) {
  std::jthread([] {
    for (int index = 0; index < tl::Device::count(); ++index) {
      tl::Tensor<int, 0> total({}, tl::Device::cuda(index));
      tl::launch(test::increase, {1}, total, 4);
      EXPECT_EQ(tl::to_host(total), Ints{4});
      EXPECT_EQ(current_context(), nullptr);
    }
  }).join();
}

TEST_F(Driver, ArraysOnTwoGpusMayBeCopiedButNotLaunchedTogether) {
  if (tl::Device::count() < 2) GTEST_SKIP() << "needs two GPUs";
  auto first = test::tensor(Ints{1, 2, 3, 4}, {2, 2});
  tl::Tensor<int, 2> second({2, 2}, tl::Device::cuda(1));
  tl::copy(first.permute({1, 0}), second);
  tl::synchronize();
  EXPECT_EQ(tl::to_host(second), (Ints{1, 3, 2, 4}));
  EXPECT_TRUE(fails([&] { tl::launch(test::scale, {1}, first[0], second[0], 2); }, {"argument 2", "cuda:1", "cuda:0"}));
  const tl::Stream stream = tl::Stream::create(second.device());
  EXPECT_EQ(tl::Stream::borrow(stream.native()).device(), second.device());
}

TEST_F(Driver, AKernelsFirstUseMayBeInSomebodyElsesCapture) {
  tl::Tensor<std::uint64_t, 0> out;
  const tl::Stream owner = tl::Stream::create();
  void* native = owner.native();
  void* graph = nullptr;
  void* instance = nullptr;
  // The strictest mode, as PyTorch uses.
  call_driver("cuStreamBeginCapture_v2", native, 0);
  {
    const tl::Stream stream = tl::Stream::borrow(native);
    auto middle = tl::scratch<std::uint64_t, 0>({}, stream);
    const auto body = [](auto result) { tl::store(result, {}, tl::random::launch_seed() ^ 99); };
    tl::compile(body, middle)({.grid = {1}, .stream = stream}, middle);
    tl::copy(middle, out, stream);
    EXPECT_TRUE(fails([&] { stream.synchronize(); }, {"being captured"}));
  }
  call_driver("cuStreamEndCapture", native, &graph);

  void* context = nullptr;
  call_driver("cuStreamGetCtx", native, &context);
  call_driver("cuCtxPushCurrent_v2", context);
  call_driver("cuGraphInstantiateWithFlags", &instance, graph, 0ULL);
  call_driver("cuGraphDestroy", graph);
  std::set<std::uint64_t> values{tl::to_host(out)[0]};
  for (int i = 0; i < 3; ++i) {
    call_driver("cuGraphLaunch", instance, native);
    values.insert(tl::to_host(out)[0]);
  }
  call_driver("cuGraphExecDestroy", instance);
  call_driver("cuCtxPopCurrent_v2", &context);
  EXPECT_EQ(values.size(), 4);
}

TEST_F(Driver, ACaptureThatSomebodyElseSpoiltIsNamedAsTheCause) {
  tl::Tensor<int, 0> total;
  const test::ForeignStream foreign;
  const tl::Stream stream = foreign.borrow();
  const auto increase = [&] { tl::launch(test::increase, {.grid = {1}, .stream = stream}, total, 1); };
  increase();
  stream.synchronize();

  call_driver("cuStreamBeginCapture_v2", stream.native(), 0);
  ASSERT_NE(test::try_driver("cuStreamSynchronize", stream.native()), 0);
  EXPECT_TRUE(fails(increase, {"spoilt", "capture again"}));
  void* graph = nullptr;
  ASSERT_NE(test::try_driver("cuStreamEndCapture", stream.native(), &graph), 0);

  increase();
  stream.synchronize();
  EXPECT_EQ(tl::to_host(total), Ints{2});
}

TEST_F(Driver, OneThreadMayWaitWhileAnotherCaptures) {
  tl::Tensor<int, 0> captured;
  tl::Tensor<int, 0> direct;
  const tl::Graph graph = tl::capture([&] {
    tl::launch(test::increase, {1}, captured, 1);
    std::jthread([&] {
      tl::launch(test::increase, {1}, direct, 2);
      tl::synchronize();
      EXPECT_EQ(tl::to_host(direct), Ints{2});
    }).join();
  });
  graph.launch();
  EXPECT_EQ(tl::to_host(captured), Ints{1});
}

TEST_F(Driver, CodeOutlivesItsLastLaunch) {
  tl::Tensor<int, 0> total;
  const auto slowly = [](auto counter, int amount) {
    for ([[maybe_unused]] auto i : tl::range(1000)) tl::atomic_add(counter, {}, amount);
  };
  // More than are kept for reuse, so that some are unloaded while others wait to run.
  for (int amount = 1; amount <= 120; ++amount) {
    tl::compile(slowly, total, tl::constant(amount))({1}, total, tl::constant(amount));
  }
  EXPECT_EQ(tl::to_host(total), Ints{7'260'000});
}

TEST_F(Simulator, CodeIsUnloadedOnlyOutsideCaptures) {
  tl::Tensor<int, 0> total;
  const auto unloaded = [] { return SIMULATOR(calls)("cuLibraryUnload"); };
  std::int64_t before = 0;
  std::ignore = tl::capture([&] {
    before = unloaded();
    // More than are kept for reuse.
    for (int amount = 101; amount <= 140; ++amount)
      std::ignore = tl::compile(test::increase, total, tl::constant(amount)).bind({1}, total, tl::constant(amount));
    EXPECT_EQ(unloaded(), before);
  });
  EXPECT_GE(unloaded(), before + 8);
}

TEST_F(Simulator, CodeThatIsDroppedInSomebodyElsesCaptureIsUnloadedAtTheNextWait) {
  const test::ForeignStream stream;
  tl::Tensor<int, 0> total;
  tl::synchronize();
  const auto unloaded = [] { return SIMULATOR(calls)("cuLibraryUnload"); };
  const std::int64_t before = unloaded();
  const test::ForeignGraph graph(stream.borrow(), [&] {
    for (int amount = 201; amount <= 240; ++amount)
      std::ignore = tl::compile(test::increase, total, tl::constant(amount)).bind({1}, total, tl::constant(amount));
  });
  EXPECT_EQ(unloaded(), before);
  tl::synchronize();
  EXPECT_GE(unloaded(), before + 8);
}

TEST_F(Simulator, StreamsAndEventsAreReused) {
  const auto use = [] { std::ignore = tl::Stream::create().record(); };
  const auto created = [] { return SIMULATOR(calls)("cuStreamCreate") + SIMULATOR(calls)("cuEventCreate"); };
  use();
  const std::int64_t before = created();
  for (int i = 0; i < 10; ++i) use();
  EXPECT_EQ(created(), before);
}

TEST_F(Simulator, EachFailedCallIsAnErrorAndLeaksNothing) {
  // Freeing them waits, and cannot throw, so that is left until no failure is planned.
  std::optional<tl::Tensor<int, 0>> kept_tensor;
  std::optional<tl::Vector<int>> kept_vector;
  const auto everything = [&] {
    tl::Tensor<int, 0>& left = kept_tensor.emplace();
    const tl::Vector<int>& managed = kept_vector.emplace(4, 1);
    const tl::Stream stream = tl::Stream::create();
    auto middle = tl::scratch<int, 1>({4}, stream);
    tl::launch(test::scale, {.grid = {1}, .stream = stream}, managed, middle, 2);
    tl::Stream().wait(stream.record());
    tl::fill(left, 2);
    tl::capture([&] { tl::do_while(left, [&] { tl::launch(test::increase, {1}, left, -1); }); }).launch();
    EXPECT_EQ(tl::to_host(middle.slice(0, 0, 4, 2)), Ints(2, 2));
  };
  const auto live_objects = [&] {
    kept_tensor.reset();
    kept_vector.reset();
    tl::synchronize();
    return SIMULATOR(live_objects)();
  };
  everything();
  const std::int64_t before = live_objects();

  constexpr int unknown_error = 999;
  for (const char* name : {"cuMemAlloc",
                           "cuMemAllocManaged",
                           "cuMemAllocFromPoolAsync",
                           "cuMemsetD8Async",
                           "cuMemsetD32Async",
                           "cuMemcpyAsync",
                           "cuCtxGetCurrent",
                           "cuCtxSynchronize",
                           "cuStreamSynchronize",
                           "cuStreamWaitEvent",
                           "cuEventRecord",
                           "cuLaunchKernelEx",
                           "cuStreamBeginCapture",
                           "cuStreamBeginCaptureToGraph",
                           "cuStreamEndCapture",
                           "cuStreamGetCaptureInfo",
                           "cuStreamUpdateCaptureDependencies",
                           "cuGraphConditionalHandleCreate",
                           "cuGraphAddNode",
                           "cuUserObjectCreate",
                           "cuGraphRetainUserObject",
                           "cuGraphInstantiateWithFlags",
                           "cuGraphLaunch"}) {
    const std::int64_t calls_before = SIMULATOR(calls)(name);
    everything();
    const std::int64_t calls = SIMULATOR(calls)(name) - calls_before;
    live_objects();
    EXPECT_GT(calls, 0) << name;
    for (int skipped = 0; skipped < calls; ++skipped) {
      SIMULATOR(fail)(name, skipped, unknown_error);
      EXPECT_TRUE(fails(everything, {"cannot"})) << name << " after " << skipped;
      SIMULATOR(fail)(nullptr, 0, 0);
      ASSERT_EQ(live_objects(), before) << name << " after " << skipped;
    }
  }
}

TEST_F(Simulator, AKernelThatFailedToLoadIsLoadedAtItsNextLaunch) {
  tl::Tensor<int, 0> total;
  const auto launch = [&] { tl::launch(test::increase, {1}, total, tl::constant(4321)); };
  const std::int64_t before = SIMULATOR(live_objects)();
  SIMULATOR(fail)("cuKernelGetFunction", 0, 2);
  EXPECT_TRUE(fails(launch, {"cannot load", "CUDA_ERROR_OUT_OF_MEMORY"}));
  EXPECT_LE(SIMULATOR(live_objects)(), before);
  launch();
  EXPECT_EQ(tl::to_host(total), Ints{4321});
}

}  // namespace
