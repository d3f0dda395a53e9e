// Layer norm, forward and backward. Ordinary functions and structs of tiles are shared between the two kernels.

#include "lesson.hpp"

constexpr int width = 384;

struct Normalised {
  tl::Tile<float> values;
  tl::Tile<float> scale;
};

tl::Tile<float> mean(const tl::Tile<float>& row) { return tl::sum(row) / width; }

Normalised normalise(const tl::Tile<float>& row) {
  auto centred = row - mean(row);
  auto scale = tl::rsqrt(mean(centred * centred) + 1e-5);
  return {centred * scale, scale};
}

/// `matrix[i]` is an array of rank 1.
auto own_row(const auto& matrix) { return tl::load(matrix[tl::block(0)], {0}, {width}); }

constexpr auto forward = [](auto x, auto weight, auto y) {
  tl::store(y[tl::block(0)], {0}, normalise(own_row(x)).values * tl::load(weight, {0}, {width}));
};

constexpr auto backward = [](auto dy, auto x, auto weight, auto dx, auto dweight) {
  auto [u, scale] = normalise(own_row(x));
  auto g = own_row(dy) * tl::load(weight, {0}, {width});
  tl::store(dx[tl::block(0)], {0}, (g - u * mean(g * u) - mean(g)) * scale);
  // Every row adds to the weight's gradient. <tilery/ops/norm_backward.hpp> avoids atomics, and so repeats its bits.
  tl::atomic_add(dweight, {tl::iota(width)}, own_row(dy) * u);
};

int main() {
  const int rows = 16;
  auto x = random_vector<float>(rows * width);
  auto weight = random_vector<float>(width);
  auto dy = random_vector<float>(x.size());
  tl::Vector<float> y(x.size());
  tl::Vector<float> dx(x.size());
  tl::Vector<float> dweight(width);
  const auto matrix = [&](auto& vector) { return tl::view(vector, {rows, width}); };
  tl::launch(backward, {rows}, matrix(dy), matrix(x), weight, matrix(dx), dweight);
  tl::synchronize();

  // The gradients must be the slopes of sum(y dy), as the forward kernel computes it.
  const auto slope = [&](float& input) {
    const auto loss_at = [&](float value) {
      input = value;
      tl::Tensor<double, 0> loss;
      tl::launch(forward, {rows}, matrix(x), weight, matrix(y));
      tl::sum(tl::cast<double>(y) * dy, loss);
      return tl::to_host(loss)[0];
    };
    const float original = input;
    const double rise = loss_at(original + 0.05F) - loss_at(original - 0.05F);
    input = original;
    return rise / 0.1;
  };
  for (const int i : {0, 100, width - 1}) {
    expect_near(dx[5 * i], slope(x[5 * i]), 1e-3);
    expect_near(dweight[i], slope(weight[i]), 1e-3);
  }
  std::cout << "The gradients agree with finite differences\n";
}
