// Causal attention that never stores its scores. A running maximum lets the softmax be taken one tile of keys at a
// time.

#include "lesson.hpp"

constexpr int size = 64;
constexpr int tile = 64;

constexpr auto attention = [](auto q, auto k, auto v, auto out) {
  auto i = tl::block(0);
  auto head = tl::block(1);
  auto query = tl::load(q[head], {i, 0}, {tile, size});
  auto peak = tl::full<float>({tile, 1}, -INFINITY);
  auto weight = tl::zeros<float>({tile, 1});
  auto result = tl::zeros<float>({tile, size});

  for (auto j : tl::range(i + 1)) {
    auto keys = tl::load(k[head], {j, 0}, {tile, size});
    auto scores = tl::mma(query, tl::transpose(keys), tl::zeros<float>({tile, tile})) / std::sqrt(size);
    auto is_visible = j * tile + tl::iota(tile) <= tl::expand_dims(i * tile + tl::iota(tile), 1);
    scores = tl::where(is_visible, scores, -INFINITY);

    // When the maximum rises, all that has been summed so far shrinks to match.
    auto higher = tl::maximum(peak, tl::max(scores, 1, tl::keep_dims));
    auto decay = tl::exp(peak - higher);
    auto p = tl::exp(scores - higher);
    weight = weight * decay + tl::sum(p, 1, tl::keep_dims);
    result = tl::mma(tl::cast<tl::f16>(p), tl::load(v[head], {j, 0}, {tile, size}), result * decay);
    peak = higher;
  }
  tl::store(out[head], {i, 0}, result / weight);
};

int main() {
  const int heads = 2;
  const int length = 150;
  const auto q = random_vector<tl::f16>(heads * length * size);
  const auto k = random_vector<tl::f16>(q.size());
  const auto v = random_vector<tl::f16>(q.size());
  tl::Vector<float> out(q.size());
  const auto shaped = [&](auto& vector) { return tl::view(vector, {heads, length, size}); };
  tl::launch(attention, {tl::cdiv(length, tile), heads}, shaped(q), shaped(k), shaped(v), shaped(out));
  tl::synchronize();

  for (int row = 0; row < heads * length; ++row) {
    double total = 0;
    std::vector<double> sums(size);
    for (int key = row - row % length; key <= row; ++key) {
      double score = 0;
      for (int d = 0; d < size; ++d) score += q[row * size + d] * k[key * size + d];
      const double weight = std::exp(score / std::sqrt(size));
      total += weight;
      for (int d = 0; d < size; ++d) sums[d] += weight * v[key * size + d];
    }
    for (int d = 0; d < size; ++d) expect_near(out[row * size + d], sums[d] / total, 2e-3);
  }
  std::cout << "Attended over " << length << " positions\n";
}
