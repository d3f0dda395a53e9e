// Assembles the library's kernels, at the sizes that matter, and fails on a spill or a serialised `wgmma`.
#include <gtest/gtest.h>

#include <cstdlib>

#include <tilery/ops.hpp>
#include <tilery/tilery.hpp>

#include "tests/simulator/driver/assemble.hpp"

namespace tl = tilery;

namespace {

/// `launches` is captured, and never runs.
void expect_clean(const std::function<void()>& launches) {
  const char* ptxas = std::getenv("TILERY_PTXAS");
  ASSERT_NE(ptxas, nullptr) << "run this through CTest";
  int kernels = 0;
  const tl::LaunchHook hook([&](const tl::LaunchInfo& kernel) {
    ++kernels;
    const std::string report = tl::simulator::assemble(ptxas, kernel.ptx());
    const bool is_clean =
        report.find(" 0 bytes spill stores") != std::string::npos && report.find("C75") == std::string::npos;
    EXPECT_TRUE(is_clean) << report << kernel.remarks();
  });
  std::ignore = tl::capture(launches);
  EXPECT_GT(kernels, 0);
}

template <class T, std::size_t N>
auto array(tl::detail::BracedIntegers<N> extents) {
  return tl::scratch<T, int{N}>(tl::detail::to_array(extents));
}

TEST(Assembly, Streaming) {
  expect_clean([] {
    auto x = array<float>({8192, 8192});
    auto y = array<float>({8192, 8192});
    tl::ops::add(x, x, y);
    tl::ops::transpose(x, y);
  });
}

template <class T>
void expect_clean_rows(int rows, int columns) {
  SCOPED_TRACE(testing::Message() << rows << " rows of " << columns);
  expect_clean([=] {
    auto x = array<T>({rows, columns});
    auto y = array<T>({rows, columns});
    tl::ops::softmax(x, y);
    tl::ops::layer_norm(x, x[0], x[1], y);
  });
}

TEST(Assembly, Rows) {
  expect_clean_rows<float>(4096, 4096);
  expect_clean_rows<tl::bf16>(65536, 781);
  expect_clean_rows<tl::bf16>(16384, 4096);
  expect_clean_rows<tl::bf16>(1024, 131072);
}

template <class T, class Out = T, class Operand = T>
void expect_clean_product(int m, int n, int k, bool b_transposed) {
  SCOPED_TRACE(testing::Message() << name_of(tl::detail::element_type_of<Operand>) << ' ' << m << " x " << n << " x "
                                  << k);
  expect_clean([=] {
    auto b = b_transposed ? array<T>({n, k}) : array<T>({k, n});
    tl::ops::matmul<Operand>(array<T>({m, k}), b_transposed ? b.permute({1, 0}) : b.view(), array<Out>({m, n}));
  });
}

TEST(Assembly, Products) {
  expect_clean_product<tl::bf16>(4096, 4096, 4096, false);
  expect_clean_product<tl::bf16>(8192, 8192, 8192, true);
  expect_clean_product<tl::bf16>(16, 8192, 8192, true);
  expect_clean_product<tl::bf16>(4095, 4097, 4093, false);
  expect_clean_product<float>(4096, 4096, 4096, false);
  expect_clean_product<float, float, tl::tf32>(4096, 4096, 4096, true);
  expect_clean_product<tl::f8e4m3, tl::bf16>(4096, 4096, 4096, true);
  expect_clean_product<std::int8_t, std::int32_t>(4096, 4096, 4096, true);
}

TEST(Assembly, Attention) {
  for (const auto& [size, causal] : {std::pair(64, false), {96, true}, {128, false}, {128, true}, {256, false}}) {
    SCOPED_TRACE(testing::Message() << "heads of " << size << (causal ? ", causal" : ""));
    expect_clean([size = size, causal = causal] {
      const auto x = array<tl::bf16>({4, 16, 4096, size});
      tl::ops::attention(x, x, x, array<tl::bf16>({4, 16, 4096, size}), {.causal = causal});
    });
  }
}

}  // namespace
