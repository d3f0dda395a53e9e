// A batch of Fourier transforms, each within one block. The C++ loop runs while tracing, so its tiles may change shape.

#include <complex>
#include <numbers>

#include "lesson.hpp"

constexpr int length = 256;

struct Complex {
  tl::Tile<float> re, im;

  friend Complex operator+(const Complex& a, const Complex& b) { return {a.re + b.re, a.im + b.im}; }
  friend Complex operator-(const Complex& a, const Complex& b) { return {a.re - b.re, a.im - b.im}; }
  friend Complex operator*(const Complex& a, const Complex& b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }

  [[nodiscard]] Complex columns(int begin, int end) const {
    return {tl::slice(re, 1, begin, end), tl::slice(im, 1, begin, end)};
  }
  [[nodiscard]] Complex above(const Complex& other) const {
    return {tl::concat({re, other.re}, 0), tl::concat({im, other.im}, 0)};
  }
};

// Column c of a tile with `rows` rows holds the transform of every (length / rows)th sample, from c on. Each step joins
// pairs of columns, and no bits need reversing.
constexpr auto fft = [](auto re, auto im) {
  auto signal = tl::block(0);
  Complex x{tl::load(re, {signal, 0}, {1, length}), tl::load(im, {signal, 0}, {1, length})};
  for (int rows = 1; rows < length; rows *= 2) {
    const int half = length / rows / 2;
    auto angle = tl::expand_dims(tl::iota(rows), 1) * (-std::numbers::pi / rows);
    const Complex even = x.columns(0, half);
    const Complex odd = x.columns(half, 2 * half) * Complex{tl::cos(angle), tl::sin(angle)};
    x = (even + odd).above(even - odd);
  }
  tl::store(re, {signal, 0}, tl::transpose(x.re));
  tl::store(im, {signal, 0}, tl::transpose(x.im));
};

int main() {
  const int batch = 8;
  auto re = random_vector<float>(batch * length);
  auto im = random_vector<float>(batch * length);
  std::vector<std::complex<double>> expected(re.size());
  for (int i = 0; i < batch * length; ++i) {
    for (int t = 0, first = i - i % length; t < length; ++t) {
      expected[i] +=
          std::complex<double>(re[first + t], im[first + t]) * std::polar(1.0, -2 * std::numbers::pi * i * t / length);
    }
  }

  tl::launch(fft, {batch}, tl::view(re, {batch, length}), tl::view(im, {batch, length}));
  tl::synchronize();

  for (int i = 0; i < batch * length; ++i)
    expect_near(std::abs(std::complex<double>(re[i], im[i]) - expected[i]), 0, 1e-4);
  std::cout << "Transformed " << batch << " signals of " << length << " samples\n";
}
