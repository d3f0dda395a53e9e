// How `matmul` divides its work, from the sizes and the device alone.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include <tilery/tilery.hpp>

namespace tilery::ops::detail {

struct MatmulTile {
  int m;
  int n;
  int k;
};

struct MatmulPlan {
  MatmulTile tile;
  /// Parts of K that different blocks take, when the output alone cannot keep the device busy.
  std::int64_t splits = 1;
};

/// Padding is multiplied like anything else, so a tile is cut down to a thin matrix.
inline std::vector<MatmulPlan> plan_matmul_for_cpu(std::int64_t m, std::int64_t n, std::int64_t k) {
  const auto fitted = [](std::int64_t extent, int most) {
    const auto covering = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(extent)));
    return static_cast<int>(std::min<std::int64_t>(extent < 16 ? covering : cdiv(extent, 16) * 16, most));
  };
  const auto plan = [&](int columns, int depth) {
    return MatmulPlan{{fitted(m, 128), fitted(n, columns), fitted(k, depth)}};
  };
  return {plan(128, 128), plan(256, 256), plan(64, 256)};
}

/// The first finishes soonest, counting whole waves of blocks; the rest are for a tuner. `rate` is a tile's speed
/// relative to the best.
inline std::vector<MatmulPlan> plan_matmul(std::int64_t batch, std::int64_t m, std::int64_t n, std::int64_t k,
                                           int element_bytes, bool tensor_cores, Device device) {
  if (device.is_cpu()) return plan_matmul_for_cpu(m, n, k);
  struct Candidate {
    int m;
    int n;
    int k_bytes;
    double rate;
  };
  constexpr std::array<Candidate, 9> candidates = {{
      {128, 256, 128, 1.0},
      {128, 192, 128, 0.95},
      {128, 128, 128, 0.87},
      {192, 96, 128, 0.8},
      {64, 128, 128, 0.55},
      {64, 64, 256, 0.35},
      {32, 64, 512, 0.2},
      {16, 64, 512, 0.11},
      {64, 16, 512, 0.11},
  }};
  const std::int64_t largest = element_bytes == 8                          ? 64 * 64
                               : tensor_cores && device.capability() == 90 ? 128 * 256
                                                                           : 128 * 128;
  const std::int64_t processors = device.multiprocessors();

  // No plan is faster than reading the operands once. An element takes about as long as 1.5 multiplications in a block.
  const double streaming = 1.5 * static_cast<double>(batch * (m + n) * k);

  std::vector<MatmulPlan> plans;
  double soonest = 0;
  for (const Candidate& c : candidates) {
    if (std::int64_t{c.m} * c.n > largest) continue;
    const MatmulTile tile{
        c.m, c.n, (tensor_cores && device.shared_bytes() > 128 << 10 ? c.k_bytes : c.k_bytes / 2) / element_bytes};
    const std::int64_t tiles = batch * cdiv(m, c.m) * cdiv(n, c.n);
    const auto most_splits = std::clamp<std::int64_t>(processors / tiles, 1, std::max<std::int64_t>(1, k / 512));
    for (const std::int64_t splits : {std::int64_t{1}, most_splits}) {
      // In steps of K: the work of a block's start and end, and of the second kernel that adds the parts.
      const double overhead = splits > 1 ? 512 + 200 * c.rate * 128 * 256 / (c.m * c.n) : 128;
      const double step = static_cast<double>(cdiv(tiles * splits, processors) * c.m * c.n) / c.rate;
      const double time =
          std::max(step * static_cast<double>(cdiv(k, splits * tile.k) * tile.k), streaming) + step * overhead;
      plans.push_back({tile, splits});
      if (soonest == 0 || time < soonest) {
        soonest = time;
        std::swap(plans.front(), plans.back());
      }
      if (most_splits == 1) break;
    }
  }
  return plans;
}

}  // namespace tilery::ops::detail
