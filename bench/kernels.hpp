// The kernels whose launching and compiling are measured.
#pragma once

#include <cmath>

#include <tilery/tilery.hpp>

namespace tl = tilery;

namespace kernels {

inline constexpr auto add = [](auto a, auto b, auto out) {
  auto i = tl::block(0);
  tl::store(out, {i}, tl::load(a, {i}, {1024}) + tl::load(b, {i}, {1024}));
};

inline constexpr auto scale = [](auto x, float factor) {
  tl::store(x, {tl::block(0)}, tl::load(x, {tl::block(0)}, {1024}) * factor);
};

inline constexpr auto softmax = [](auto x, auto y) {
  auto row = tl::load(x, {tl::block(0), 0}, {1, 4096}, -INFINITY);
  auto e = tl::exp(row - tl::max(row, 1, tl::keep_dims));
  tl::store(y, {tl::block(0), 0}, e / tl::sum(e, 1, tl::keep_dims));
};

inline constexpr auto matmul = [](auto a, auto b, auto c) {
  auto i = tl::block(0);
  auto j = tl::block(1);
  auto sum = tl::zeros<float>({128, 256});
  for (auto p : tl::range(tl::cdiv(a.extent(1), 64))) {
    sum = tl::mma(tl::load(a, {i, p}, {128, 64}), tl::load(b, {p, j}, {64, 256}), sum);
  }
  tl::store(c, {i, j}, tl::cast<tl::bf16>(sum));
};

/// Over one head of dimension 128, whose length is a multiple of 128.
inline constexpr auto attention = [](auto q, auto k, auto v, auto out, auto factor) {
  const tl::Shape tile = {128, 128};
  auto query = tl::load(q, {tl::block(0), 0}, tile);
  auto sum = tl::zeros<float>(tile);
  auto peak = tl::full<float>({128, 1}, -INFINITY);
  auto weight = tl::zeros<float>({128, 1});
  for (auto j : tl::range(tl::cdiv(k.extent(0), 128))) {
    auto score = tl::mma(query, tl::transpose(tl::load(k, {j, 0}, tile)), tl::zeros<float>(tile)) * factor;
    auto higher = tl::maximum(peak, tl::max(score, 1, tl::keep_dims));
    auto p = tl::exp2(score - higher);
    auto decay = tl::exp2(peak - higher);
    weight = weight * decay + tl::sum(p, 1, tl::keep_dims);
    sum = tl::mma(tl::cast<tl::bf16>(p), tl::load(v, {j, 0}, tile), sum * decay);
    peak = higher;
  }
  tl::store(out, {tl::block(0), 0}, tl::cast<tl::bf16>(sum / weight));
};

}  // namespace kernels
