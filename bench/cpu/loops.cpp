#include "loops.hpp"

#include <algorithm>
#include <cmath>

namespace loops {

void add(const float* a, const float* b, float* out, std::int64_t size) {
#pragma omp parallel for num_threads(threads)
  for (std::int64_t i = 0; i < size; ++i) out[i] = a[i] + b[i];
}

void softmax(const float* x, float* y, std::int64_t rows, std::int64_t columns) {
#pragma omp parallel for num_threads(threads)
  for (std::int64_t row = 0; row < rows; ++row) {
    const float* in = x + row * columns;
    float* out = y + row * columns;
    float peak = in[0];
    for (std::int64_t i = 0; i < columns; ++i) peak = std::max(peak, in[i]);
    float total = 0;
    for (std::int64_t i = 0; i < columns; ++i) total += out[i] = std::exp(in[i] - peak);
    for (std::int64_t i = 0; i < columns; ++i) out[i] /= total;
  }
}

void layer_norm(const float* x, const float* weight, const float* bias, float* y, std::int64_t rows,
                std::int64_t columns) {
#pragma omp parallel for num_threads(threads)
  for (std::int64_t row = 0; row < rows; ++row) {
    const float* in = x + row * columns;
    float* out = y + row * columns;
    float mean = 0;
    for (std::int64_t i = 0; i < columns; ++i) mean += in[i];
    mean /= static_cast<float>(columns);
    float squares = 0;
    for (std::int64_t i = 0; i < columns; ++i) squares += (in[i] - mean) * (in[i] - mean);
    const float scale = 1 / std::sqrt(squares / static_cast<float>(columns) + 1e-5F);
    for (std::int64_t i = 0; i < columns; ++i) out[i] = (in[i] - mean) * scale * weight[i] + bias[i];
  }
}

}  // namespace loops
