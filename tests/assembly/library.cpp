// Compiles the library's kernels at the sizes of the benchmarks. It fails if one leaves its fast path on Hopper or,
// where there is an assembler, on a spill or a serialised `wgmma`.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include <tilery/derivatives.hpp>
#include <tilery/ops.hpp>
#include <tilery/tilery.hpp>

#include "tests/simulator/control.hpp"
#include "tests/simulator/driver/assemble.hpp"

namespace tl = tilery;

namespace {

using Signs = std::vector<std::string_view>;

/// `launches` is captured, and never runs. On Hopper, each of `signs` is in the remarks or the PTX of its kernels.
void expect_clean(const Signs& signs, const std::function<void()>& launches, int most_spilled_bytes = 0) {
  const char* ptxas = std::getenv("TILERY_PTXAS");
  std::string texts;
  const tl::LaunchHook hook([&](const tl::LaunchInfo& kernel) {
    texts += kernel.remarks() + kernel.ptx();
    if (ptxas == nullptr) return;
    const std::string report = tl::simulator::assemble(ptxas, kernel.ptx());
    const std::size_t count = report.rfind(',', report.find(" bytes spill stores")) + 1;
    const bool is_clean =
        std::stoi(report.substr(count)) <= most_spilled_bytes && report.find("C75") == std::string::npos;
    EXPECT_TRUE(is_clean) << report << kernel.remarks();
  });
  std::ignore = tl::capture(launches);
  EXPECT_FALSE(texts.empty());
  if (tl::Device::current().capability() != 90) return;
  for (const std::string_view sign : signs) EXPECT_NE(texts.find(sign), std::string::npos) << "no \"" << sign << '"';
}

template <class T, std::size_t N>
auto array(tl::detail::BracedIntegers<N> extents) {
  return tl::scratch<T, int{N}>(tl::detail::to_array(extents));
}

TEST(Assembly, Streaming) {
  const auto expect_vectors = [](Signs signs, auto operation) {
    signs.emplace_back("load: 16 bytes at a time");
    expect_clean(signs, [&] { operation(array<float>({8192, 8192}), array<float>({8192, 8192})); });
  };
  expect_vectors({"store: 16 bytes"}, [](auto x, auto y) { tl::ops::add(x, x, y); });
  expect_vectors({"store: 16 bytes", "st.shared.v4"}, [](auto x, auto y) { tl::ops::transpose(x, y); });
  expect_vectors({"shfl.sync"}, [](auto x, auto y) { tl::sum(x, y[0].slice(0, 0, 1)); });
  expect_vectors({"store: 16 bytes"}, [](auto x, auto y) { tl::cumsum(x.reshape({-1}), 0, y.reshape({-1})); });
}

/// `algorithm` gets four rows of words, each ten times as long as the benchmarks' keys, and may take that many more.
void expect_in_proportion(double rows_of_scratch, const std::function<void(tl::View<std::uint32_t, 2>)>& algorithm) {
  constexpr std::int64_t length = 10 << 24;
  expect_clean({}, [&] {
    auto x = array<std::uint32_t>({4, length});
    const auto allocated = reinterpret_cast<decltype(&tilery_simulator_bytes)>(
        dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "tilery_simulator_bytes"));
    const std::int64_t before = allocated();
    algorithm(x);
    EXPECT_LE(static_cast<double>(allocated() - before), rows_of_scratch * 4 * length);
  });
}

TEST(Assembly, Algorithms) {
  expect_in_proportion(2.2, [](auto x) { tl::sort(x[0], 0, x[1]); });
  expect_in_proportion(4.2, [](auto x) { tl::sort_by_key(x[0], x[1], x[2], x[3]); });
  expect_in_proportion(0, [](auto x) { tl::sort(x[0].reshape({-1, 4096}), 1, x[1].reshape({-1, 4096})); });
  expect_in_proportion(0.01, [](auto x) { tl::select(x[0], x[0] > 9, x[1], x[2][0]); });
  expect_in_proportion(0.1, [](auto x) { tl::segmented_sum(x[0], x[1], x[2].slice(0, 1, x.extent(1))); });
  expect_in_proportion(0.01, [](auto x) { tl::argmax(x[0], x[1][0]); });
  expect_in_proportion(0, [](auto x) { tl::searchsorted(x[0], x[1], x[2]); });
  expect_in_proportion(0.01, [](auto x) { tl::ops::top_k(x[0], x[1].slice(0, 0, 1024), x[2].slice(0, 0, 1024)); });
  expect_in_proportion(0.01, [](auto x) { tl::ops::histogram(x[0], 0, 1, x[1].slice(0, 0, 256)); });
}

template <class T>
void expect_clean_rows(int rows, int columns, const Signs& signs = {"load: 16 bytes", "store: 16 bytes"}) {
  SCOPED_TRACE(testing::Message() << rows << " rows of " << columns);
  expect_clean(signs, [=] {
    auto x = array<T>({rows, columns});
    auto y = array<T>({rows, columns});
    tl::ops::softmax(x, y);
    tl::ops::layer_norm(x, x[0], x[1], y);
  });
}

TEST(Assembly, Rows) {
  expect_clean_rows<float>(4096, 4096);
  expect_clean_rows<tl::bf16>(65536, 781, {"gather: 16 bytes", "scatter: 16 bytes"});
  expect_clean_rows<tl::bf16>(16384, 4096);
  expect_clean_rows<tl::bf16>(1024, 131072, {"load: 16 bytes", "tiles are spread over", "st.async", ".maxnreg"});
  expect_clean_rows<tl::bf16>(16384, 5120);
}

const Signs pipelined = {"load: by TMA", "by wgmma", "runs on into the next trip", "setmaxnreg"};
const Signs paired = {"shared by two blocks", "runs on into the next trip", "store: by TMA", "m64n256"};

template <class T, class Out = T, class Operand = T>
void expect_clean_product(int m, int n, int k, bool b_transposed, const Signs& signs) {
  SCOPED_TRACE(testing::Message() << name_of(tl::detail::element_type_of<Operand>) << ' ' << m << " x " << n << " x "
                                  << k);
  expect_clean(signs, [=] {
    auto b = b_transposed ? array<T>({n, k}) : array<T>({k, n});
    tl::ops::matmul<Operand>(array<T>({m, k}), b_transposed ? b.permute({1, 0}) : b.view(), array<Out>({m, n}));
  });
}

TEST(Assembly, Products) {
  expect_clean_product<tl::bf16>(4096, 4096, 4096, false, paired);
  expect_clean_product<tl::bf16>(8192, 8192, 8192, true, paired);
  expect_clean_product<tl::bf16>(16, 8192, 8192, true, {"by cp.async", "ldmatrix", "by mma.sync"});
  expect_clean_product<tl::bf16>(4095, 4097, 4093, false, pipelined);
  expect_clean_product<float>(4096, 4096, 4096, false, {"by cp.async", "fma.rn.f32"});
  expect_clean_product<float, float, tl::tf32>(4096, 4096, 4096, true, paired);
  expect_clean_product<tl::f8e4m3, tl::bf16>(4096, 4096, 4096, true, {"load: by TMA", "partial sums"});
  expect_clean_product<std::int8_t, std::int32_t>(4096, 4096, 4096, true, pipelined);
}

TEST(Assembly, Epilogues) {
  const auto gelu = [](auto sum, auto /*row*/, auto column, auto bias) {
    tl::hints({.fast_math = true, .fast_sums = true});
    const auto x = sum + tl::cast<float>(tl::load_at(bias, {column}, {sum.extent(1)}));
    return 0.5 * x * (1 + tl::tanh(x));
  };
  expect_clean(paired, [&] {
    const auto b = array<tl::f8e4m3>({4096, 1024});
    tl::ops::matmul(array<tl::f8e4m3>({8192, 1024}), b.permute({1, 0}), array<tl::bf16>({8192, 4096}), gelu,
                    array<tl::bf16>({4096}));
  });
}

TEST(Assembly, Attention) {
  for (const auto& [size, causal] : {std::pair(64, false), {96, true}, {128, false}, {128, true}, {256, false}}) {
    SCOPED_TRACE(testing::Message() << "heads of " << size << (causal ? ", causal" : ""));
    expect_clean({"load: by TMA", "runs beside", "skipped in the trips", "vote.sync.any", "store: by TMA"},
                 [size = size, causal = causal] {
                   const auto x = array<tl::bf16>({4, 16, 4096, size});
                   tl::ops::attention(x, x, x, array<tl::bf16>({4, 16, 4096, size}), {.causal = causal});
                 });
  }
}

TEST(Assembly, AttentionForTrainingAndServing) {
  using tl::bf16;
  // Causal heads of 128 fill the registers. Their best order spills a few scalars, and is 7% faster than one that does
  // not.
  const int scalars = tl::Device::current().capability() == 90 ? 96 : 0;
  for (const int size : {64, 128}) {
    expect_clean(
        {"load: by TMA", "store_add: by TMA"},
        [=] {
          const auto x = array<bf16>({4, 16, 4096, size});
          const auto kv = array<bf16>({4, 4, 4096, size});
          tl::ops::attention_backward(x, x, kv, kv, x, array<float>({4, 16, 4096}), array<bf16>({4, 16, 4096, size}),
                                      array<bf16>({4, 4, 4096, size}), array<bf16>({4, 4, 4096, size}),
                                      {.causal = size == 128});
        },
        size == 128 ? scalars : 0);
  }
  expect_clean({"load: by TMA", "runs beside", "tanh.approx"}, [] {
    const auto x = array<bf16>({32768, 16, 128});
    const auto starts = array<int>({17});
    tl::ops::packed_attention(x, x, x, starts, starts, array<bf16>({32768, 16, 128}),
                              {.causal = true, .window = 1024, .soft_cap = 30});
  });
  expect_clean({"16 bytes"}, [] {
    const auto cache = array<tl::f8e4m3>({8192, 8, 16, 128});
    auto x = array<bf16>({32, 32, 128});
    tl::ops::paged_decode(x, cache, cache, array<int>({32, 256}), array<int>({32}), x);
  });
}

TEST(Assembly, DerivedProducts) {
  const auto matmul = [](auto a, auto b, auto c) {
    auto sum = tl::zeros<float>({64, 64});
    for (auto k : tl::range(tl::cdiv(a.extent(1), 64)))
      sum = tl::mma(tl::load(a, {tl::block(0), k}, {64, 64}), tl::load(b, {k, tl::block(1)}, {64, 64}), sum);
    tl::store(c, {tl::block(0), tl::block(1)}, sum);
  };
  expect_clean({"load: by TMA", "by wgmma", "store_add: by TMA"}, [&] {
    const auto x = array<tl::bf16>({4096, 4096});
    auto sums = array<float>({4, 4096, 4096});
    tl::launch(tl::vjp(matmul), {64, 64}, tl::dual(x, sums[0]), tl::dual(x, sums[1]), tl::dual(sums[2], sums[3]));
  });
}

TEST(Assembly, Layers) {
  using tl::bf16;
  for (const int m : {1, 4096}) {
    expect_clean({"load: by TMA", "by wgmma"}, [=] {
      auto codes = array<std::uint8_t>({8192, 4096});
      tl::ops::quantised_matmul<tl::i4>(array<bf16>({m, 8192}), codes.permute({1, 0}), array<bf16>({64, 8192}),
                                        array<bf16>({m, 8192}));
    });
  }
  expect_clean({"load: by TMA", "by wgmma"}, [] {
    const auto x = array<tl::f8e4m3>({4096, 4096});
    tl::ops::block_scaled_matmul(x, array<float>({4096, 32}), x.permute({1, 0}), array<float>({32, 32}),
                                 array<bf16>({4096, 4096}));
  });
  expect_clean(pipelined, [] {
    tl::ops::grouped_matmul(array<bf16>({32768, 2048}), array<bf16>({32, 2048, 4096}), array<int>({33}),
                            array<bf16>({32768, 4096}));
  });
  for (const int stride : {1, 2}) {
    expect_clean({"by wgmma", "tensor.4d.shared", "store: by TMA"}, [=] {
      tl::ops::conv2d(array<bf16>({256, 28 * stride, 28 * stride, 128}), array<bf16>({128, 3, 3, 128}),
                      array<bf16>({256, 28, 28, 128}), {.stride = stride, .padding = 1});
    });
  }
}

}  // namespace
