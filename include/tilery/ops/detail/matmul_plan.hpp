// How `matmul` divides its work, from the sizes and the device alone.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <tuple>
#include <vector>

#include <tilery/tilery.hpp>

namespace tilery::ops::detail {

struct MatmulTile {
  int m;
  int n;
  int k;

  bool operator==(const MatmulTile&) const = default;
};

struct MatmulPlan {
  MatmulTile tile;
  /// Parts of K that different blocks take, when the output alone cannot keep the device busy.
  std::int64_t splits = 1;
  /// Whether a single row or column is multiplied element by element.
  bool is_line = false;
  /// Whether blocks do without sharing their loads in pairs, which costs a single wave more than it saves.
  bool is_unpaired = false;
  /// Whether an operand may stay as it is though it lies across K.
  bool keeps_layouts = false;

  bool operator==(const MatmulPlan&) const = default;
};

struct MatmulProblem {
  std::int64_t batch;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  int element_bytes;
  bool tensor_cores;
  /// Whether B's contiguous axis is K.
  bool b_along_k;
  bool a_along_k = true;
  /// Whether the tensor cores read both operands as they are stored, with no cast or lookup.
  bool is_direct = false;
  bool has_epilogue = true;

  /// The largest tiles' sums leave no registers for an epilogue, or for storing unaligned rows.
  [[nodiscard]] bool has_plain_store() const { return !has_epilogue && n % 8 == 0; }
  /// Whether rows are not whole lines of the L2 cache, nor so odd as to be repacked.
  [[nodiscard]] bool is_crooked(std::int64_t elements) const {
    return elements * element_bytes % 128 != 0 && elements * element_bytes % 16 == 0;
  }
  [[nodiscard]] bool is_b_crooked(MatmulTile t) const {
    return b_along_k ? is_crooked(k) : is_crooked(n) || is_crooked(t.n);
  }
};

/// A tile of up to this many products has a sum for each until the end, as suits a GPU's registers. A larger one is
/// summed along K at each trip, as suits a CPU's.
inline constexpr int most_line_sums = 8192;

/// For a single row or column, whose speed is that of reading the other operand, which is called the matrix here.
inline std::vector<MatmulPlan> plan_line_product(const MatmulProblem& p, Hardware hardware) {
  const bool is_column = p.n == 1;
  const std::int64_t lines = is_column ? p.m : p.n;
  const bool along_k = lines == 1 || (is_column ? p.a_along_k : p.b_along_k);
  const auto fitted = [](std::int64_t extent, int most) {
    return static_cast<int>(std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(extent, most)));
  };
  // A tile of the matrix has `elements`, of which up to `run` are contiguous.
  const auto plan = [&](int elements, int run) {
    const int contiguous = fitted(along_k ? p.k : lines, run);
    // A CPU follows only so many streams of memory at once.
    const int most_strided = hardware.is_cpu() && contiguous >= 256 ? 16 : elements;
    const int strided = fitted(along_k ? lines : p.k, std::min(elements / contiguous, most_strided));
    const int width = along_k ? strided : contiguous;
    const int depth = along_k ? contiguous : strided;
    // Parts of K make up a shortage of blocks, but each has a few trips, and the second kernel few to add.
    // On the CPU, results must not depend on the number of threads.
    const std::int64_t wanted = hardware.is_cpu() ? 32 : 8L * hardware.multiprocessors;
    const std::int64_t splits = std::min(wanted / (p.batch * cdiv(lines, width)), p.k / (4L * depth));
    return MatmulPlan{
        {is_column ? width : 1, is_column ? 1 : width, depth}, std::clamp<std::int64_t>(splits, 1, 128), true};
  };
  if (hardware.is_cpu()) return {plan(16384, along_k ? 4096 : 2048), plan(16384, 1024)};
  if (along_k) return {plan(4096, 1024), plan(4096, 512), plan(8192, 2048), plan(2048, 2048)};
  return {plan(4096, 256), plan(4096, 128), plan(4096, 1024)};
}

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

/// In microseconds, by a model that was fitted to a hundred shapes on Hopper. `rate` is the tile's speed relative to
/// the best.
inline double estimate_time(const MatmulProblem& p, const MatmulPlan& plan, double rate, std::int64_t processors) {
  const auto real = [](std::int64_t x) { return static_cast<double>(x); };
  const MatmulTile t = plan.tile;
  const std::int64_t splits = plan.splits;
  const double waves = real(cdiv(p.batch * cdiv(p.m, t.m) * cdiv(p.n, t.n) * splits, processors));
  const double depth = waves * real(cdiv(p.k, splits * t.k) * t.k * p.element_bytes);
  const double area = real(std::int64_t{t.m} * t.n);

  // TMA is slow to fill rows that do not exist.
  const double missing = t.m >= 64 ? std::max(1 - real(p.m) / t.m, 0.0) : 0;
  // Doubles, and types that the tensor cores do not take, multiply so slowly that a tile's shape matters less.
  const bool is_quick = p.tensor_cores && p.element_bytes < 8;
  const double slowness = is_quick ? (1 + 0.6 * missing) / rate : (p.tensor_cores ? 4.5 : 10) / std::cbrt(rate);
  const double multiplying = depth * area * slowness / 6.5e6;
  const double streaming = real(p.batch * ((p.m + p.n) * p.k + p.m * p.n) * p.element_bytes) / 3.95e6;
  // The L2 cache is a limit only for crooked rows. Pairs of blocks share their tiles of B.
  const bool is_paired = cdiv(p.m, t.m) % 2 == 0 && t.n * t.k * p.element_bytes >= 16384;
  const double caching =
      depth * ((p.is_crooked(p.k) ? t.m : 0) + (p.is_b_crooked(t) ? t.n : 0) / (is_paired ? 2.0 : 1)) / 6.1e4;

  const auto fourth = [](double x) { return x * x * x * x; };
  const double overlapped = std::sqrt(std::sqrt(fourth(multiplying) + fourth(streaming) + fourth(caching)));
  const double joining = splits > 1 ? 2.1 + real(p.batch * p.m * p.n * splits) / 5.2e5 : 0;
  return overlapped + waves * area / 3.9e4 + joining;
}

/// Tuning files of 0.1 name a winner by its place among that release's plans.
enum class Plans : std::uint8_t { all, of_0_1 };

/// `wgmma` reads tf32 only along K, but one operand may go through registers instead.
inline bool takes_one_across_k(const MatmulProblem& p, Hardware hardware) {
  return hardware.capability == 90 && p.is_direct && p.tensor_cores && p.element_bytes == 4 &&
         p.a_along_k != p.b_along_k;
}

struct RatedTile {
  MatmulTile tile;
  double rate;
};

/// For 16-bit operands that Hopper reads directly. Below 128 x 128, shared memory sets the rate.
inline std::vector<RatedTile> tiles_for_hopper(const MatmulProblem& p) {
  std::vector<RatedTile> tiles = {{{128, 256, 64}, 0.952}, {{128, 192, 64}, 0.931}, {{128, 160, 64}, 0.933},
                                  {{128, 128, 64}, 0.862}, {{128, 96, 64}, 0.77},   {{128, 64, 64}, 0.679},
                                  {{64, 192, 64}, 0.771},  {{64, 128, 64}, 0.678},  {{64, 96, 64}, 0.588},
                                  {{64, 64, 128}, 0.599},  {{64, 32, 128}, 0.31},   {{16, 128, 128}, 0.15},
                                  {{16, 64, 128}, 0.14},   {{16, 64, 256}, 0.113},  {{16, 32, 256}, 0.121}};
  if (p.m > 32) std::erase_if(tiles, [](const RatedTile& each) { return each.tile.m < 64; });
  // Along N, rows that are not whole lines take TMA many copies.
  if (p.b_along_k) tiles.push_back({{128, 176, 64}, 0.921});
  if (p.has_plain_store()) tiles.push_back({{256, 192, 64}, 0.972});
  return tiles;
}

inline std::vector<RatedTile> tiles_for_any_gpu(const MatmulProblem& p, Hardware hardware, Plans which) {
  const bool is_hopper = hardware.capability == 90;
  const int shallower = p.tensor_cores && hardware.shared_bytes > 128 << 10 ? 1 : 2;
  std::vector<RatedTile> tiles;
  const auto add = [&](int m, int n, int k_bytes, double rate) {
    tiles.push_back({{m, n, k_bytes / shallower / p.element_bytes}, rate});
  };
  if (which == Plans::all && hardware.shared_bytes > 200 << 10) {
    // Floats and doubles have no producers, so they run best with the most sums in each thread and few barriers. A
    // float operand that lies along K is transposed as it is copied, so it should be the smaller.
    const bool is_wide = p.a_along_k && !p.b_along_k;
    if (!p.tensor_cores && p.element_bytes == 4) add(is_wide ? 128 : 256, is_wide ? 256 : 128, 256, 1.15);
    if (p.tensor_cores && p.element_bytes == 8) add(128, 128, 256, 1.05);
  }
  if (which == Plans::all && !is_hopper && p.is_direct && p.tensor_cores && p.element_bytes == 2 && p.has_plain_store())
    add(256, 128, 128 * shallower, 1.03);

  const std::int64_t largest = p.element_bytes >= 8 && !(is_hopper && p.tensor_cores) ? 64 * 64
                               : is_hopper && p.tensor_cores && p.element_bytes < 8   ? 128 * 256
                                                                                      : 128 * 128;
  constexpr auto usual = std::to_array<std::tuple<int, int, int, double>>({
      {128, 256, 128, 1.0},
      {128, 192, 128, 0.97},
      {128, 160, 128, 0.96},
      {128, 128, 128, 0.94},
      {128, 96, 128, 0.8},
      {64, 128, 256, 0.72},
      {64, 64, 256, 0.6},
      {64, 64, 128, 0.5},
      {64, 32, 256, 0.29},
      {32, 128, 128, 0.22},
      {32, 32, 64, 0.09},
      {16, 128, 256, 0.16},
      {16, 64, 512, 0.135},
      {16, 64, 256, 0.13},
  });
  // The operand that goes through registers is the first of a transposed product.
  const bool is_turned = which == Plans::all && takes_one_across_k(p, hardware) && !p.b_along_k;
  for (const auto& [m, n, k_bytes, rate] : usual) {
    if (std::int64_t{m} * n > largest) continue;
    const bool swaps = is_turned && std::min(m, n) >= 64;
    add(swaps ? n : m, swaps ? m : n, k_bytes, rate);
  }
  return tiles;
}

/// The first should finish soonest; the rest are for a tuner.
inline std::vector<MatmulPlan> plan_matmul(const MatmulProblem& p, Hardware hardware, Plans which = Plans::all) {
  // The tensor cores' thinnest tiles already take a row of narrow elements at the memory's rate.
  const bool suits_tensor_cores = !hardware.is_cpu() && p.tensor_cores && p.element_bytes <= 2;
  if (which == Plans::all && (p.n == 1 || (p.m == 1 && !suits_tensor_cores))) return plan_line_product(p, hardware);
  if (hardware.is_cpu()) return plan_matmul_for_cpu(p.m, p.n, p.k);
  // For 17 to 32 rows Hopper's own tiles are a little faster alone, but were slower among kernels that overlap.
  const bool is_streamed = which == Plans::all && hardware.capability == 90 && p.is_direct && p.tensor_cores &&
                           p.element_bytes == 2 && (p.m <= 16 || p.m > 32);
  const std::int64_t processors = hardware.multiprocessors;

  std::vector<MatmulPlan> plans;
  std::size_t best = 0;
  double soonest = 0;
  for (const auto& [tile, rate] : is_streamed ? tiles_for_hopper(p) : tiles_for_any_gpu(p, hardware, which)) {
    const std::int64_t tiles = p.batch * cdiv(p.m, tile.m) * cdiv(p.n, tile.n);
    const std::int64_t most_splits = std::min(processors / tiles, p.k * p.element_bytes / 512);
    const bool is_unpaired =
        is_streamed && tile.m >= 64 && tiles <= processors && !p.is_crooked(p.k) && !p.is_b_crooked(tile);
    for (const std::int64_t splits : {std::int64_t{1}, most_splits / 2, most_splits}) {
      if (!plans.empty() && plans.back().tile == tile && splits <= plans.back().splits) continue;
      plans.push_back({.tile = tile,
                       .splits = splits,
                       .is_unpaired = is_unpaired,
                       .keeps_layouts = which == Plans::all && takes_one_across_k(p, hardware)});
      // Where memory is the limit the estimates are all alike, and fewer tiles are better.
      const double starts = is_streamed ? 0.01 * static_cast<double>(cdiv(tiles, processors)) : 0;
      const double time = estimate_time(p, plans.back(), rate, processors) + starts;
      if (plans.size() == 1 || time < soonest) std::tie(soonest, best) = std::pair(time, plans.size() - 1);
    }
  }
  std::swap(plans.front(), plans[best]);
  return plans;
}

}  // namespace tilery::ops::detail
