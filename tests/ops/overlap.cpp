// The library's operations, with an output that shares memory with an input.

#include <tilery/ops.hpp>

#include "tests/ops/reference.hpp"

namespace {

using Input = tl::View<const float, 2>;
using Output = tl::View<float, 2>;

/// Enough for several blocks of each operation.
constexpr int side = 160;

/// The result must be that of an output elsewhere, whether the output is the input itself or lies some rows on.
void expect_overlap_harmless(const std::function<void(const Input&, const Output&)>& operation) {
  for (const int shift : {0, 70}) {
    auto memory = test::tensor(test::random_values<float>(std::int64_t{2} * side * side, 1), {2 * side, side});
    const Input input = memory.slice(0, 0, side);
    const Output output = memory.slice(0, shift, shift + side);
    auto elsewhere = tl::to_device(output);
    operation(input, elsewhere);
    operation(input, output);
    const std::vector<float> expected = tl::to_host(elsewhere);
    EXPECT_TRUE(test::near(tl::to_host(output), {expected.begin(), expected.end()}, test::tolerance<float>))
        << "shifted by " << shift;
  }
}

TEST(Overlap, AddAndTranspose) {
  expect_overlap_harmless(
      [](const Input& x, const Output& y) { tl::ops::add(x.reshape({-1}), x.reshape({-1}), y.reshape({-1})); });
  expect_overlap_harmless([](const Input& x, const Output& y) { tl::ops::transpose(x, y); });
}

TEST(Overlap, Products) {
  expect_overlap_harmless([](const Input& x, const Output& y) { tl::ops::matmul(x, x, y); });
  expect_overlap_harmless([](const Input& x, const Output& y) {
    const auto head = x.slice(1, 0, 16).reshape({1, 1, side, 16});
    tl::ops::attention(head, head, head, y.slice(1, 0, 16).reshape({1, 1, side, 16}));
  });
}

TEST(Overlap, Rows) {
  expect_overlap_harmless([](const Input& x, const Output& y) { tl::ops::softmax(x, y); });
  expect_overlap_harmless([](const Input& x, const Output& y) { tl::ops::layer_norm(x, x[80], x[81], y); });
  expect_overlap_harmless([](const Input& x, const Output& y) { tl::ops::rms_norm(x, x[80], y); });
  expect_overlap_harmless([](const Input& x, const Output& y) {
    tl::ops::rms_norm_backward(x, x, x[80], y, tl::Tensor<float, 1>({side}));
  });
}

TEST(Overlap, Lookups) {
  const auto labels = test::tensor(test::sequence<int>(side, side - 1, -1));
  expect_overlap_harmless([&](const Input& x, const Output& y) { tl::ops::embedding(x, labels, y); });
  expect_overlap_harmless([&](const Input& x, const Output& y) {
    tl::Tensor<float, 2> gradient({side, side});
    tl::ops::cross_entropy(x, labels, y.permute({1, 0})[0], gradient);
    tl::copy(gradient.slice(1, 1, side), y.slice(1, 1, side));
  });
  expect_overlap_harmless(
      [](const Input& x, const Output& y) { tl::ops::top_k(x, y.slice(1, 0, 3), tl::Tensor<int, 2>({side, 3})); });
}

}  // namespace
