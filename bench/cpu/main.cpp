// Times plain Tilery kernels on the CPU beside OpenMP loops and OpenBLAS, on the same arrays and as many threads.
#include <cblas.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <random>
#include <thread>

#include <tilery/ops/matmul.hpp>
#include <tilery/tilery.hpp>

#include "loops.hpp"

namespace tl = tilery;

namespace {

constexpr auto add = [](auto a, auto b, auto out, int width) {
  auto i = tl::block(0);
  tl::store(out, {i}, tl::load(a, {i}, {width}) + tl::load(b, {i}, {width}));
};

constexpr auto softmax = [](auto x, auto y, int columns) {
  auto row = tl::load(x, {tl::block(0), 0}, {1, columns});
  auto e = tl::exp(row - tl::max(row, 1, tl::keep_dims));
  tl::store(y, {tl::block(0), 0}, e / tl::sum(e, 1, tl::keep_dims));
};

constexpr auto layer_norm = [](auto x, auto weight, auto bias, auto y, int columns) {
  auto row = tl::load(x, {tl::block(0), 0}, {1, columns});
  auto centred = row - tl::sum(row) / columns;
  auto scale = tl::rsqrt(tl::sum(centred * centred) / columns + 1e-5F);
  tl::store(y, {tl::block(0), 0}, centred * scale * tl::load(weight, {0}, {columns}) + tl::load(bias, {0}, {columns}));
};

constexpr auto matmul = [](auto a, auto b, auto c, int m, int n, int k) {
  auto i = tl::block(0);
  auto j = tl::block(1);
  auto sum = tl::zeros<float>({m, n});
  for (auto p : tl::range(tl::cdiv(a.extent(1), k)))
    sum = tl::mma(tl::load(a, {i, p}, {m, k}), tl::load(b, {p, j}, {k, n}), sum);
  tl::store(c, {i, j}, sum);
};

constexpr auto mandelbrot = [](auto image, int rows, int columns) {
  const auto iterations = [](auto cx, auto cy) {
    auto x = cx, y = cy;
    tl::Tile<int> count = 0;
    for ([[maybe_unused]] auto trip : tl::range(loops::most_iterations)) {
      tl::break_if(x * x + y * y > 4);
      const auto next = x * x - y * y + cx;
      y = 2 * x * y + cy;
      x = next;
      ++count;
    }
    return tl::cast<float>(count);
  };
  const auto step = 3 / tl::cast<float>(image.extent(0));
  const auto cx = step * tl::cast<float>(tl::block(0) * columns + tl::iota(columns)) - 2;
  const auto cy = step * tl::cast<float>(tl::block(1) * rows + tl::expand_dims(tl::iota(rows), 1)) - 1.5;
  tl::store(image, {tl::block(1), tl::block(0)}, tl::per_element(iterations, cx, cy));
};

constexpr auto blur = [](auto in, auto out, int rows, int columns) {
  const auto y = tl::block(1) * rows, x = tl::block(0) * columns;
  auto sum = tl::zeros<float>({rows, columns});
  for (int dy = -2; dy <= 2; ++dy) {
    for (int dx = -2; dx <= 2; ++dx) sum += tl::load_at(in, {y + dy, x + dx}, {rows, columns}, tl::Boundary::clamp);
  }
  tl::store_at(out, {y, x}, sum * 0.04);
};

// The image is [y, 3 x].
constexpr auto filter = [](auto in, auto out, int rows, int columns) {
  const auto y = tl::block(1) * rows, x = tl::block(0) * columns;
  const auto byte = x - 6 + tl::iota(columns + 12), width = in.extent(1);
  const auto column = tl::where(byte < 0, (byte + 6) % 3, tl::where(byte < width, byte, width - 3 + byte % 3));
  const auto row = tl::clamp(y - 2 + tl::expand_dims(tl::iota(rows + 4), 1), 0, in.extent(0) - 1);
  const auto all = tl::cast<float>(tl::gather(in, {row, column}));
  auto sum = tl::full<float>({rows, columns}, 0.5);
  for (int dy = 0; dy < 5; ++dy) {
    for (int dx = 0; dx < 5; ++dx)
      sum += loops::filter_weight(dy - 2, dx - 2) *
             tl::slice(tl::slice(all, 1, 3 * dx, 3 * dx + columns), 0, dy, dy + rows);
  }
  tl::store_at(out, {y, x}, tl::cast<std::uint8_t>(sum));
};

constexpr auto stencil = [](auto in, auto out, int rows, int columns) {
  const auto z = tl::block(2), y = tl::block(1) * rows, x = tl::block(0) * columns;
  auto sum = tl::zeros<float>({1, rows, columns});
  for (int i = 0; i < 27; ++i) {
    const auto [dz, dy, dx] = std::array{i / 9 - 1, i / 3 % 3 - 1, i % 3 - 1};
    sum += loops::stencil_weight(dz, dy, dx) * tl::load_at(in, {z + dz, y + dy, x + dx}, sum.shape());
  }
  tl::store_at(out, {z, y, x}, sum);
};

using Matrix = tl::Tensor<float, 2>;

Matrix random_matrix(int rows, int columns, unsigned seed) {
  Matrix matrix({rows, columns}, tl::Device::cpu());
  std::minstd_rand random(seed);
  std::generate_n(matrix.data(), matrix.size(), [&] { return std::uniform_real_distribution(-2.0F, 2.0F)(random); });
  return matrix;
}

/// The shortest of many calls. The pause first lets the other side's threads stop spinning.
double best_seconds(const std::function<void()>& call) {
  using Clock = std::chrono::steady_clock;
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (const auto end = Clock::now() + std::chrono::milliseconds(150); Clock::now() < end;) {
    const auto start = Clock::now();
    call();
    best = std::min<std::chrono::duration<double>>(best, Clock::now() - start);
  }
  return best.count();
}

/// Both sides write `out`. Where rounding is chaotic, a `chaotic_share` of their elements may differ.
template <class T>
void compare(const std::string& name, tl::Tensor<T, 2>& out, const std::function<void()>& ours,
             const std::function<void()>& theirs, double chaotic_share = 0) {
  const auto ours_finished = [&] {
    ours();
    tl::synchronize();
  };
  theirs();
  const std::vector<T> expected = tl::to_host(out);
  tl::fill(out, std::numeric_limits<T>::quiet_NaN());
  ours_finished();
  const auto close = [](float a, float b) { return std::abs(a - b) <= 1e-3F * (1 + std::abs(a)); };
  const auto agreeing = std::transform_reduce(expected.begin(), expected.end(), out.data(), 0.0, std::plus(), close);
  if (agreeing < (1 - chaotic_share) * static_cast<double>(out.size())) throw tl::Error(name + " gives wrong results");

  double our_time = INFINITY;
  double their_time = INFINITY;
  for (int round = 0; round < 3; ++round) {
    our_time = std::min(our_time, best_seconds(ours_finished));
    their_time = std::min(their_time, best_seconds(theirs));
  }
  fmt::print("{:<26}{:>12.1f}{:>12.1f}{:>8.2f}\n", name, 1e6 * our_time, 1e6 * their_time, their_time / our_time);
}

void compare_rows(int rows, int columns) {
  const Matrix x = random_matrix(rows, columns, 1);
  const Matrix other = random_matrix(rows, columns, 2);
  Matrix y({rows, columns}, tl::Device::cpu());
  const std::string shape = fmt::format(" {} x {}", rows, columns);
  compare(
      "add" + shape, y,
      [&] {
        tl::launch(add, {tl::cdiv(x.size(), 1024)}, x.reshape({-1}), other.reshape({-1}), y.reshape({-1}),
                   tl::constant(1024));
      },
      [&] { loops::add(x.data(), other.data(), y.data(), x.size()); });
  compare(
      "softmax" + shape, y, [&] { tl::launch(softmax, {rows}, x, y, tl::constant(columns)); },
      [&] { loops::softmax(x.data(), y.data(), rows, columns); });
  compare(
      "layer norm" + shape, y, [&] { tl::launch(layer_norm, {rows}, x, other[0], other[1], y, tl::constant(columns)); },
      [&] { loops::layer_norm(x.data(), other[0].data(), other[1].data(), y.data(), rows, columns); });
}

void compare_matmul(int size, int m, int n, int k) {
  const Matrix a = random_matrix(size, size, 1);
  const Matrix b = random_matrix(size, size, 2);
  Matrix c({size, size}, tl::Device::cpu());
  compare(
      fmt::format("matmul {}, {}x{}x{}", size, m, n, k), c,
      [&] { tl::launch(matmul, {size / m, size / n}, a, b, c, tl::constant(m), tl::constant(n), tl::constant(k)); },
      [&] {
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, size, size, size, 1, a.data(), size, b.data(), size, 0,
                    c.data(), size);
      });
}

void compare_gemv(int size, bool is_transposed) {
  const Matrix a = random_matrix(size, size, 1);
  const Matrix x = random_matrix(size, 1, 2);
  Matrix y({size, 1}, tl::Device::cpu());
  compare(
      fmt::format("gemv {}{}", size, is_transposed ? ", transposed" : ""), y,
      [&] { tl::ops::matmul(is_transposed ? a.permute({1, 0}) : a.view(), x, y); },
      [&] {
        cblas_sgemv(CblasRowMajor, is_transposed ? CblasTrans : CblasNoTrans, size, size, 1, a.data(), size, x.data(),
                    1, 0, y.data(), 1);
      });
}

void compare_images(int side) {
  const Matrix in = random_matrix(side, side, 1);
  Matrix out({side, side}, tl::Device::cpu());
  const tl::Grid grid = {side / 128, side / 8};
  compare(
      fmt::format("Mandelbrot {}", side), out,
      [&] { tl::launch(mandelbrot, grid, out, tl::constant(8), tl::constant(128)); },
      [&] { loops::mandelbrot(out.data(), side); }, 0.01);
  compare(
      fmt::format("5 x 5 blur {}", side), out,
      [&] { tl::launch(blur, grid, in, out, tl::constant(8), tl::constant(128)); },
      [&] { loops::blur(in.data(), out.data(), side); });
}

void compare_filter(int side) {
  tl::Tensor<std::uint8_t, 2> in({side, 3 * side}, tl::Device::cpu());
  tl::Tensor<std::uint8_t, 2> out({side, 3 * side}, tl::Device::cpu());
  std::generate_n(in.data(), in.size(), std::minstd_rand(side));
  compare(
      fmt::format("5 x 5 filter, RGB {}", side), out,
      [&] { tl::launch(filter, {3 * side / 256, side / 16}, in, out, tl::constant(16), tl::constant(256)); },
      [&] { loops::filter(in.data(), out.data(), side); });
}

void compare_stencil(int side) {
  const Matrix in = random_matrix(side * side, side, 1);
  Matrix out({side * side, side}, tl::Device::cpu());
  compare(
      fmt::format("27-point stencil {}", side), out,
      [&] {
        tl::launch(stencil, {side / 256, side / 8, side}, in.reshape({side, side, side}),
                   out.reshape({side, side, side}), tl::constant(8), tl::constant(256));
      },
      [&] { loops::stencil(in.data(), out.data(), side); });
}

}  // namespace

int main() try {
  setenv("TILERY_DEVICE", "cpu", 1);
  const int threads = tl::Device::cpu().multiprocessors();
  loops::threads = threads;
  openblas_set_num_threads(threads);
  fmt::print("{}, {} threads; OpenBLAS's kernels are for {}\n", tl::Device::cpu().name(), threads,
             openblas_get_corename());
  fmt::print("{:<26}{:>12}{:>12}{:>8}\n", "case", "Tilery, us", "other, us", "ratio");
  compare_rows(4096, 4096);
  compare_rows(1024, 781);
  compare_matmul(1024, 128, 128, 64);
  compare_matmul(1024, 256, 256, 128);
  for (const bool is_transposed : {false, true}) compare_gemv(4096, is_transposed);
  compare_images(1024);
  compare_filter(1024);
  compare_stencil(256);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
