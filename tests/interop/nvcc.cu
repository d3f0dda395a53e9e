// Tilery's headers under nvcc, beside CUDA's own kernels, containers and streams.

#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>
#include <thrust/universal_vector.h>

#include <cuda/std/mdspan>
#include <cuda/std/span>

#include <tilery/interop/dlpack.hpp>
#include <tilery/interop/mdspan.hpp>
#include <tilery/interop/thrust.hpp>
#include <tilery/ops.hpp>

#include "tests/support/kernels.hpp"
#include "tests/support/testing.hpp"

namespace {

using test::fails;
using Ints = std::vector<int>;

template <class Layout, class Integer = int, class T = int>
using Matrix = cuda::std::mdspan<T, cuda::std::dextents<Integer, 2>, Layout>;
using Strided = Matrix<cuda::std::layout_stride>;

struct Padded {
  char limit;
  int fallback;
};

TEST(Nvcc, KernelsKeepTheirNamesLinesAndConstants) {
  constexpr int line = __LINE__ + 3;
  constexpr auto clip = tl::named<"clip">([](auto x, Padded settings) {
    const auto values = tl::load(x, {0}, {4});
    tl::check(values >= 0, "negative");
    tl::store(x, {0}, tl::where(settings.limit < values, settings.fallback, values));
  });
  auto x = test::tensor(Ints{0, 1, 2, 3});
  tl::Constant<Padded> settings;
  std::memset(&settings, 0xFF, sizeof settings);
  settings.value.limit = 1;
  settings.value.fallback = -9;
  const auto kernel = tl::compile(clip, x, tl::constant(Padded{1, -9})).strict();
  EXPECT_TRUE(test::contains(kernel.ir(), {"clip"}));

  kernel({1}, x, settings);
  EXPECT_EQ(tl::to_host(x), (Ints{0, 1, -9, -9}));
  kernel({1}, x, settings);
  EXPECT_TRUE(fails(tl::synchronize, {"negative", "nvcc.cu:" + std::to_string(line)}));
}

TEST(Mdspan, EachLayoutIsAView) {
  auto memory = test::tensor(test::sequence<int>(6));
  EXPECT_EQ(tl::to_host(Matrix<cuda::std::layout_right>(memory.data(), 2, 3)), (Ints{0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(tl::to_host(Matrix<cuda::std::layout_left, std::size_t, const int>(memory.data(), 2, 3)),
            (Ints{0, 2, 4, 1, 3, 5}));
  EXPECT_EQ(tl::to_host(Matrix<cuda::std::layout_right>(nullptr, 0, 3)), Ints{});

  const Strided corners(memory.data(), {Strided::extents_type(2, 2), cuda::std::array{3, 2}});
  tl::fill(corners, 7);
  tl::launch(test::increase, {1}, cuda::std::mdspan<int, cuda::std::extents<int>>(memory.data() + 1), 10);
  EXPECT_EQ(tl::to_host(tl::from_span(cuda::std::span(memory.data(), 6))), (Ints{7, 11, 7, 7, 4, 7}));
}

TEST(Mdspan, AViewBecomesOneOnlyIfItFits) {
  tl::Vector<int> memory = {0, 1, 2, 3, 4, 5};
  const auto rows = tl::view(memory, {2, 3});
  const auto columns = rows.permute({1, 0});
  EXPECT_EQ(tl::to_mdspan<Matrix<cuda::std::layout_right>>(rows)(1, 0), 3);
  EXPECT_EQ(tl::to_mdspan<Matrix<cuda::std::layout_left>>(columns)(2, 0), 2);
  EXPECT_EQ(tl::to_mdspan<Strided>(columns.slice(0, 0, 3, 2))(1, 1), 5);
  EXPECT_TRUE(tl::to_mdspan<Strided>(rows.slice(1, 0, 0)).empty());

  using Fixed = cuda::std::mdspan<const int, cuda::std::extents<int, 2, 3>>;
  EXPECT_EQ(tl::to_mdspan<Fixed>(rows)(1, 2), 5);
  EXPECT_TRUE(fails([&] { tl::to_mdspan<Fixed>(columns); }, {"static"}));
  EXPECT_TRUE(fails([&] { tl::to_mdspan<Matrix<cuda::std::layout_right>>(columns); }, {"layout_stride"}));
  EXPECT_TRUE(fails([&] { tl::to_mdspan<Strided>(tl::view(memory, {2, 2}, {-2, 1}, 2)); }, {"positive strides"}));
  tl::Tensor<int, 2> large({16, 16});
  EXPECT_TRUE(fails([&] { tl::to_mdspan<Matrix<cuda::std::layout_right, std::int8_t>>(large); }, {"index_type"}));
}

TEST(Thrust, AHostVectorIsAHostContainer) {
  thrust::host_vector<int> values(3, 2);
  tl::launch(test::scale, {1}, tl::view(values), tl::view(values), 4);
  EXPECT_EQ(values[2], 8);
}

class CudaRuntime : public testing::Test {
  void SetUp() override {
    if (!test::on_gpu() || test::on_simulator()) GTEST_SKIP() << "the CUDA runtime needs a real GPU";
  }
};

TEST_F(CudaRuntime, ThrustAndTileryTakeTurns) {
  thrust::device_vector<int> x(1000);
  thrust::universal_vector<int> y(x.size());
  thrust::sequence(x.begin(), x.end());
  EXPECT_EQ(tl::view(x).data(), thrust::raw_pointer_cast(x.data()));
  tl::launch(test::scale, {tl::cdiv(x.size(), test::width)}, std::as_const(x), y, 2);
  EXPECT_EQ(thrust::reduce(y.begin(), y.end()), 999'000);

  tl::Tensor<int, 1> sums({10});
  tl::sum(tl::view(x, {10, 100}), 1, sums);
  const auto first = thrust::device_pointer_cast(sums.data());
  EXPECT_EQ(thrust::reduce(first, first + sums.size()), 499'500);
}

__global__ void number(Strided matrix) { matrix(blockIdx.x, threadIdx.x) += 10 * blockIdx.x + threadIdx.x; }

TEST_F(CudaRuntime, ACudaKernelSharesItsMemoryAndItsStream) {
  int* memory = nullptr;
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, 6 * sizeof(int)), cudaSuccess);
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  {
    const tl::StreamScope scope(tl::Stream::borrow(stream));
    const auto all = tl::from_pointer(memory, {6});
    tl::fill(all, 100);
    number<<<3, 2, 0, stream>>>(tl::to_mdspan<Strided>(all.reshape({2, 3}).permute({1, 0})));
    tl::launch(test::scale, {1}, all, all, -1);
    EXPECT_EQ(tl::to_host(all), (Ints{-100, -110, -120, -101, -111, -121}));
  }
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
  EXPECT_EQ(cudaFree(memory), cudaSuccess);
}

}  // namespace
