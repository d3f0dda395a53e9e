// Kernels as a user would write them: the manual's two, word for word, and variations that no library foresees.
// yardstick/variants.py times them. All arrays hold bf16.
#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include <tilery/interop/dlpack.hpp>

#include "on_stream.hpp"

namespace {

namespace tl = tilery;

constexpr auto matmul = [](auto a, auto b, auto c, int m, int n, int k) {
  auto i = tl::block(0), j = tl::block(1);  // NOLINT(readability-isolate-declaration)
  auto sum = tl::zeros<float>({m, n});
  for (auto p : tl::range(tl::cdiv(a.extent(1), k))) {
    sum = tl::mma(tl::load(a, {i, p}, {m, k}), tl::load(b, {p, j}, {k, n}), sum);
  }
  tl::store(c, {i, j}, tl::cast<tl::element_t<decltype(c)>>(sum));
};

constexpr auto softmax = [](auto x, auto y, int columns) {
  auto row = tl::cast<float>(tl::load(x, {tl::block(0), 0}, {1, columns}));
  auto e = tl::exp(row - tl::max(row, 1, tl::keep_dims));
  tl::store(y, {tl::block(0), 0}, tl::cast<tl::element_t<decltype(y)>>(e / tl::sum(e, 1, tl::keep_dims)));
};

using Matrix = tl::Array<tl::bf16, 2>;

// This block's 128 x 256 tile of a b, with `change` applied to each tile of a.
template <class Change>
tl::Tile<float> product(const Matrix& a, const Matrix& b, Change change) {
  auto sum = tl::zeros<float>({128, 256});
  for (auto p : tl::range(tl::cdiv(a.extent(1), 64))) {
    sum = tl::mma(change(tl::load(a, {tl::block(0), p}, {128, 64}), p), tl::load(b, {p, tl::block(1)}, {64, 256}), sum);
  }
  return sum;
}

constexpr auto as_it_is = [](auto tile, auto /*p*/) { return tile; };

constexpr auto epilogue = [](auto a, auto b, auto bias, auto residual, auto c) {
  const auto x = product(a, b, as_it_is) + tl::load(bias, {tl::block(1)}, {256});
  const tl::Indices here = {tl::block(0), tl::block(1)};
  tl::store(c, here, tl::cast<tl::bf16>(tl::maximum(x, 0) + tl::load(residual, here, {128, 256})));
};

constexpr auto swiglu = [](auto a, auto gates, auto values, auto c) {
  tl::hints({.fast_math = true});
  auto gate = tl::zeros<float>({128, 128});
  auto value = gate;
  for (auto p : tl::range(tl::cdiv(a.extent(1), 64))) {
    const auto x = tl::load(a, {tl::block(0), p}, {128, 64});
    gate = tl::mma(x, tl::load(gates, {p, tl::block(1)}, {64, 128}), gate);
    value = tl::mma(x, tl::load(values, {p, tl::block(1)}, {64, 128}), value);
  }
  tl::store(c, {tl::block(0), tl::block(1)}, tl::cast<tl::bf16>(gate / (1 + tl::exp(-gate)) * value));
};

constexpr auto scaled = [](auto a, auto b, auto scales, auto c) {
  const auto sum = product(a, b, [&](auto tile, auto p) { return tile * tl::load(scales, {p}, {64}); });
  tl::store(c, {tl::block(0), tl::block(1)}, tl::cast<tl::bf16>(sum));
};

constexpr auto scaled_b = [](auto a, auto b, auto scales, auto c) {
  auto sum = tl::zeros<float>({128, 256});
  for (auto p : tl::range(tl::cdiv(a.extent(1), 64))) {
    const auto scale = tl::expand_dims(tl::load(scales, {p}, {64}), 1);
    sum = tl::mma(tl::load(a, {tl::block(0), p}, {128, 64}), tl::load(b, {p, tl::block(1)}, {64, 256}) * scale, sum);
  }
  tl::store(c, {tl::block(0), tl::block(1)}, tl::cast<tl::bf16>(sum));
};

constexpr auto row_maximum = [](auto a, auto b, auto c) {
  tl::store(c, {tl::block(0), tl::block(1)}, tl::cast<tl::bf16>(tl::max(product(a, b, as_it_is), 1, tl::keep_dims)));
};

enum class Attention : std::uint8_t { plain, window, distance, lazy };
constexpr int window = 2048;

// Over [heads, length, 128]. With a window, a query sees the keys that are nearer than that.
constexpr auto attention = [](auto q, auto k, auto v, auto out, Attention kind) {
  tl::hints({.fast_math = true});
  const auto i = tl::block(0);
  const auto head = tl::block(1);
  const auto query = tl::load(q[head], {i, 0}, {128, 128});
  auto peak = tl::full<float>({128, 1}, -1e30);
  auto weight = tl::zeros<float>({128, 1});
  auto sum = tl::zeros<float>({128, 128});
  const auto tiles = tl::cdiv(k.extent(1), 128);
  const int reach = kind == Attention::window ? window / 128 : 1 << 24;
  for (auto j : tl::range(tl::maximum(i - reach, 0), tl::minimum(i + reach + 1, tiles))) {
    auto score =
        tl::mma(query, tl::transpose(tl::load(k[head], {j, 0}, {128, 128})), tl::zeros<float>({128, 128})) * 0.1275174F;
    const auto distance = tl::expand_dims(i * 128 + tl::iota(128), 1) - (j * 128 + tl::iota(128));
    if (kind == Attention::window) score = tl::where(distance < window && distance > -window, score, -INFINITY);
    if (kind == Attention::distance) score -= 0.01F * tl::cast<float>(tl::abs(distance));
    const auto top = tl::max(score, 1, tl::keep_dims);
    const auto rescale = [&] {
      const auto higher = tl::maximum(peak, top);
      const auto decay = tl::exp2(peak - higher);
      weight *= decay;
      sum *= decay;
      peak = higher;
    };
    if (kind == Attention::lazy) tl::if_(tl::any(top > peak + 8), rescale);
    if (kind != Attention::lazy) rescale();
    const auto p = tl::exp2(score - peak);
    weight += tl::sum(p, 1, tl::keep_dims);
    sum = tl::mma(tl::cast<tl::bf16>(p), tl::load(v[head], {j, 0}, {128, 128}), sum);
  }
  tl::store(out[head], {i, 0}, tl::cast<tl::bf16>(sum / weight));
};

void run(std::string_view op, const DLTensor* t) {
  const auto vector = [&](int i) { return tl::from_dlpack<tl::bf16, 1>(t[i]); };
  const auto matrix = [&](int i) { return tl::from_dlpack<tl::bf16, 2>(t[i]); };
  const auto heads = [&](int i) { return tl::from_dlpack<tl::bf16, 4>(t[i]).reshape({-1, t[i].shape[2], 128}); };
  if (op == "softmax")
    return tl::launch(softmax, {t[0].shape[0]}, matrix(0), matrix(1), tl::constant(int(t[0].shape[1])));
  if (op.starts_with("attention")) {
    constexpr std::array<std::string_view, 4> names = {"attention", "attention_window", "attention_distance",
                                                       "attention_lazy"};
    const auto kind = static_cast<Attention>(std::ranges::find(names, op) - names.begin());
    return tl::launch(attention, {tl::cdiv(heads(0).extent(1), 128), heads(0).extent(0)}, heads(0), heads(1), heads(2),
                      heads(3), tl::constant(kind));
  }
  const auto a = matrix(0);
  const auto b = matrix(1);
  const tl::Grid grid{tl::cdiv(a.extent(0), 128), tl::cdiv(b.extent(1), op == "swiglu" ? 128 : 256)};
  if (op == "matmul")
    return tl::launch(matmul, grid, a, b, matrix(2), tl::constant(128), tl::constant(256), tl::constant(64));
  if (op == "epilogue") return tl::launch(epilogue, grid, a, b, vector(2), matrix(3), matrix(4));
  if (op == "swiglu") return tl::launch(swiglu, grid, a, b, matrix(2), matrix(3));
  if (op == "scaled") return tl::launch(scaled, grid, a, b, vector(2), matrix(3));
  if (op == "scaled_b") return tl::launch(scaled_b, grid, a, b, vector(2), matrix(3));
  if (op == "row_maximum") return tl::launch(row_maximum, grid, a, b, matrix(2));
  throw tl::Error("there is no variant " + std::string(op));
}

}  // namespace

extern "C" TILERY_API const char* tilery_bench_run(const char* op, const DLTensor* tensors, int /*count*/,
                                                   void* stream) {
  return bench::on_stream(stream, [&] { run(op, tensors); });
}
