#include <tilery/interop/pointer.hpp>

#include "tests/support/kernels.hpp"
#include "tests/support/testing.hpp"

namespace {

using Ints = std::vector<int>;

TEST(Pointers, DeviceMemoryIsFoundOnItsOwnDevice) {
  for (int index = -1; index < tl::Device::count(); ++index) {
    const tl::Device device = index < 0 ? tl::Device::cpu() : tl::Device::cuda(index);
    tl::Tensor<int, 1> memory = tl::to_device(test::sequence<int>(6), device);
    const auto odd = tl::from_pointer(memory.data() + 5, {3}, {-2});
    EXPECT_EQ(odd.device(), device);
    tl::launch(test::scale, {1}, odd, odd, 10);
    EXPECT_EQ(tl::to_host(tl::from_pointer(std::as_const(memory).data(), {2, 3})[1]), (Ints{30, 4, 50}));
  }
}

TEST(Pointers, ManagedMemoryServesEveryDevice) {
  tl::Vector<int> values = {1, 2, 3};
  const auto x = tl::from_span(std::span(values).subspan(1));
  tl::Tensor<int, 1> y({2});
  tl::launch(test::scale, {1}, x, y, 2);
  EXPECT_EQ(tl::to_host(y), (Ints{4, 6}));
  tl::launch(test::scale, {.grid = {1}, .stream = tl::Stream::create(tl::Device::cpu())}, x, x, 3);
  EXPECT_EQ(values, (tl::Vector<int>{1, 6, 9}));
}

TEST(Pointers, HostMemoryIsNeverHandedToAGpu) {
  std::array values = {1, 2};
  const auto x = tl::from_span(std::span(values));
  tl::launch(test::scale, {1}, x, x, 2);
  EXPECT_EQ(values, (std::array{2, 4}));
  if (!test::on_gpu()) return;
  tl::Tensor<int, 1> y({2});
  EXPECT_TRUE(test::fails([&] { tl::launch(test::scale, {1}, x, y, 2); }, {"argument 1", "plain host memory"}));
}

TEST(Pointers, AnEmptyArrayGoesWithAnyOther) {
  tl::Tensor<int, 1> y = test::tensor(Ints{5});
  tl::launch(test::scale, {1}, tl::from_span(std::span<const int>()), y, 2);
  EXPECT_EQ(tl::to_host(y), Ints{0});
  EXPECT_TRUE(test::fails([] { tl::from_pointer(static_cast<int*>(nullptr), {4}); }, {"null address"}));
}

TEST(Pointers, OnlyAContiguousArrayIsASpan) {
  tl::Tensor<int, 2> matrix({2, 3});
  const std::span<const int> row = tl::to_span(std::as_const(matrix)[1]);
  EXPECT_EQ(row.data(), matrix.data() + 3);
  EXPECT_EQ(row.size(), 3);
  EXPECT_TRUE(test::fails([&] { tl::to_span(matrix.permute({1, 0})); }, {"not contiguous"}));
}

}  // namespace
