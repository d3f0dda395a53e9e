// Runs during the build.

#include <tilery/exporter.hpp>
#include <tilery/tilery.hpp>

namespace tl = tilery;

constexpr auto matmul = [](auto a, auto b, auto c) {
  auto sum = tl::zeros<float>({64, 64});
  for (auto k : tl::range(tl::cdiv(a.extent(1), 64)))
    sum = tl::mma(tl::load(a, {tl::block(0), k}, {64, 64}), tl::load(b, {k, tl::block(1)}, {64, 64}), sum);
  tl::store(c, {tl::block(0), tl::block(1)}, sum);
};

void export_kernels(tl::Exporter& exporter) {
  const tl::Tensor<tl::bf16, 2> a({64, 64});
  tl::Tensor<float, 2> c({64, 64});
  exporter.add("matmul", matmul, a, a, c);
}
