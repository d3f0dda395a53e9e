// A matrix product, with its tile chosen by timing. Pipelining and the tensor cores are the compiler's business.

#include "lesson.hpp"

struct Tiles {
  int m, n, k;
};

constexpr auto matmul = [](auto a, auto b, auto c, Tiles t) {
  auto i = tl::block(0);
  auto j = tl::block(1);
  auto sum = tl::zeros<float>({t.m, t.n});
  for (auto p : tl::range(tl::cdiv(a.extent(1), t.k))) {
    sum = tl::mma(tl::load(a, {i, p}, {t.m, t.k}), tl::load(b, {p, j}, {t.k, t.n}), sum);
  }
  tl::store(c, {i, j}, sum);
};

int main() {
  const int m = 200;
  const int n = 256;
  const int k = 320;
  const auto a = random_vector<tl::bf16>(m * k);
  const auto b = random_vector<tl::bf16>(k * n);
  tl::Vector<float> c(m * n);

  // The candidates compile in parallel. The winner is kept on disk, so a second run of this program times nothing.
  const std::vector<Tiles> candidates = {{64, 64, 64}, {128, 128, 64}, {128, 256, 64}};
  const Tiles best = tl::autotune<Tiles>("matmul lesson", {m, n, k}, candidates, [&](Tiles t) {
    tl::launch(matmul, {tl::cdiv(m, t.m), tl::cdiv(n, t.n)}, tl::view(a, {m, k}), tl::view(b, {k, n}),
               tl::view(c, {m, n}), tl::constant(t));
  });
  tl::synchronize();

  for (int i = 0; i < m * n; ++i) {
    double sum = 0;
    for (int p = 0; p < k; ++p) sum += a[i / n * k + p] * b[p * n + i % n];
    expect_near(c[i], sum, 1e-3);
  }
  std::cout << "The best tile is " << best.m << " x " << best.n << " x " << best.k << '\n';
}
