// Products whose narrow operands come with scales.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <tuple>
#include <type_traits>
#include <vector>

#include <tilery/ops/detail/product.hpp>
#include <tilery/ops/detail/tuned.hpp>

namespace tilery::ops {
namespace detail {

template <class Code>
inline constexpr int codes_in_byte = tilery::detail::OneOf<Code, i4, u4, f4e2m1> ? 2 : 1;

// The weights are decoded a tile at a time, as [N, K].
template <class Code>
struct QuantisedProduct {
  Tile<float> operator()(const auto& operands, const Index& /*batch*/, const Index& first, const Index& last,
                         MatmulTile t) const {
    const auto& a = std::get<0>(operands);
    const auto& codes = std::get<1>(operands);
    const auto& scales = std::get<2>(operands);
    using T = element_t<std::remove_cvref_t<decltype(a)>>;
    // A scale of another type could lose its range, or its bits, in `T`.
    using Factor = std::conditional_t<std::is_same_v<T, element_t<std::remove_cvref_t<decltype(scales)>>>, T, float>;
    const auto weights = [&](const Index& p) {
      const auto values = bitcast<Code>(load(codes, {block(1), p}, {t.n, t.k / codes_in_byte<Code>}));
      if (group == 0) return cast<T>(values);
      if (group >= t.k) {
        const auto factors = expand_dims(load(scales[p / (group / t.k)], {block(1)}, {t.n}), 1);
        return cast<T>(cast<Factor>(values) * cast<Factor>(factors));
      }
      const auto factors = expand_dims(load(scales.permute({1, 0}), {block(1), p}, {t.n, t.k / group}), 2);
      return cast<T>(reshape(reshape(cast<Factor>(values), {t.n, -1, group}) * cast<Factor>(factors), {t.n, t.k}));
    };

    auto sums = zeros<float>(t.m == 1 ? Shape{t.n, t.k} : Shape{t.m, t.n});
    for (const auto p : range(first, last)) {
      const auto rows = load(a, {block(0), p}, {t.m, t.k});
      sums = t.m == 1 ? sums + cast<float>(weights(p)) * cast<float>(rows)
                      : mma(rows, tilery::transpose(weights(p)), sums);
    }
    const auto totals = t.m == 1 ? expand_dims(tilery::sum(sums, 1), 0) : sums;
    return group == 0 ? totals * cast<float>(load(scales[0], {block(1)}, {t.n})) : totals;
  }

  /// Weights along K that share a scale, or 0 for them all. It divides a tile's depth, or is a multiple of it.
  std::int64_t group;
};

/// A product of few rows is as fast as its weights are read, which takes several blocks on each multiprocessor.
inline std::vector<MatmulPlan> plan_quantised(std::int64_t m, std::int64_t n, std::int64_t k, int depth, bool is_narrow,
                                              Hardware hardware) {
  const int rows = static_cast<int>(std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(m, 128)));
  if (hardware.is_cpu()) return {{{rows, m == 1 ? 8 : 64, depth}}};
  const auto plan = [&](int height, int width, int blocks_each) {
    const std::int64_t splits =
        blocks_each * std::int64_t{hardware.multiprocessors} / (cdiv(m, height) * cdiv(n, width));
    return MatmulPlan{{height, width, depth}, std::clamp<std::int64_t>(std::min(splits, k / (4L * depth)), 1, 32)};
  };
  const int thin = std::clamp(rows, 8, 64);
  if (m <= 64 || !is_narrow || hardware.capability != 90)
    return {plan(thin, 64, 4), plan(thin, 128, 4), plan(thin, 128, 2)};
  std::vector plans{plan(256, 128, 1), plan(128, 128, 1), plan(128, 64, 1)};
  if (m % 256 != 0 && m < 1024) std::swap(plans[0], plans[1]);
  if (cdiv(m, 256) * cdiv(n, 128) < hardware.multiprocessors / 2) std::swap(plans[0], plans[2]);
  return plans;
}

inline constexpr int scaled_block = 128;

// The tensor cores sum one block, and the total is kept outside them.
struct BlockScaledProduct {
  Tile<float> operator()(const auto& operands, const Index& /*batch*/, const Index& first, const Index& last,
                         MatmulTile t) const {
    const auto& [a, a_scales, b, b_scales, widens] = operands;
    // Operands that are widened to 16 bits take more registers than four warps have.
    if (widens) hints({.warps = t.m > 16 ? 16 : 8});
    auto sums = zeros<float>({t.m, t.n});
    for (const auto p : range(first, last)) {
      const auto part =
          mma(load(a, {block(0), p}, {t.m, t.k}), load(b, {p, block(1)}, {t.k, t.n}), zeros<float>({t.m, t.n}));
      sums += part *
              (cast<float>(load(a_scales, {block(0), p}, {t.m, 1})) * cast<float>(load(b_scales, {p, block(1)}, {})));
    }
    return sums;
  }
};

inline std::vector<MatmulPlan> plan_block_scaled(std::int64_t m, std::int64_t n, std::int64_t k, Hardware hardware) {
  const auto plan = [&](int rows) {
    const std::int64_t splits =
        hardware.is_cpu() ? 1 : hardware.multiprocessors / (cdiv(m, rows) * cdiv(n, scaled_block));
    return MatmulPlan{{rows, scaled_block, scaled_block},
                      std::clamp<std::int64_t>(std::min(splits, k / (4L * scaled_block)), 1, 32)};
  };
  if (m <= 64 || hardware.capability != 90) return {plan(m <= 16 ? 16 : 64)};
  // Three warp groups keep the tensor cores busier, if little of their rows is padding.
  if (cdiv(m, 192) * 192 <= m + m / 16) return {plan(192), plan(128)};
  return {plan(128), plan(192)};
}

}  // namespace detail

/// c = epilogue(a w), where the weights w, of [K, N], are `codes` times `scales`, rounded to the type of `a`.
///
/// The codes are 8-bit integers or floats. With a `Code` of `i4` or `f4e2m1` they are bytes, of [K / 2, N], whose low
/// nibble is the earlier. The scales are [N], or [G, N] for G equal groups along K. It is fastest where the codes are
/// contiguous along K, as a layer's are once permuted. The epilogue is as in `matmul`.
template <class Code = void, class A, class Codes, class Scales, class C, class Epilogue = Unchanged, class... Extras>
void quantised_matmul(const A& left, const Codes& right, const Scales& right_scales, C&& output,
                      const Epilogue& epilogue = {}, Extras&&... extras) {
  TILERY_DETAIL_GIVEN ((AnyArray<A, 2> && Holds<A, f16, bf16, float> && AnyArray<Codes, 2> && HoldsBytes<Codes> &&
                        (RealArray<Scales, 1> || RealArray<Scales, 2>) && FloatOutput<C, 2>),
                       "tl::ops::quantised_matmul takes a matrix of f16, bf16 or float, one of codes in bytes, scales "
                       "of rank 1 or 2, and a matrix of floats to fill") {
    const auto c = detail::with_first_axis(view(output));
    detail::Inputs inputs("tl::ops::quantised_matmul", c);
    const auto a = inputs.apart(left);
    const auto codes = inputs.apart(right);
    const auto scales = [](const auto& given) {
      if constexpr (axes_of<Scales> == 1) {
        return detail::with_first_axis(given);
      } else {
        return given;
      }
    }(inputs.apart(right_scales));
    using T = element_t<decltype(a)>;
    using Stored = element_t<decltype(codes)>;
    using Decoded = std::conditional_t<std::is_void_v<Code>, Stored, Code>;

    constexpr int packing = detail::codes_in_byte<Decoded>;
    const std::int64_t m = a.extent(0);
    const std::int64_t n = codes.extent(1);
    const std::int64_t k = a.extent(1);
    const std::int64_t groups = scales.extent(0);
    detail::require_shapes(
        codes.extent(0) * packing == k && scales.extent(1) == n && c.extent(1) == m && c.extent(2) == n &&
            (k == 0 || (groups > 0 && codes.extent(0) % groups == 0)),
        "quantised_matmul",
        "they must be [M, K], [K, N] or for 4 bits [K / 2, N], [N] or [G, N], and [M, N], where G divides "
        "the rows of the codes",
        a, codes, view(right_scales), view(output));
    if (c.empty()) return;

    const detail::QuantisedProduct<Decoded> product{groups <= 1 || k == 0 ? 0 : k / groups};
    const int depth =
        std::has_single_bit<std::uint64_t>(product.group) ? 128 : static_cast<int>(std::gcd(product.group, 128));
    const std::tuple operands(a, codes.permute({1, 0}), scales);
    [[maybe_unused]] const bool copies = detail::extras_need_copies<float, false>(operands, c, epilogue, extras...);
    [&](auto&&... apart) {
      const auto run = [&](const detail::MatmulPlan& plan) {
        detail::launch_product<float, false>(plan, product, operands, c.extents(), c, epilogue, apart...);
      };
      detail::run_default_or_tuned("quantised_matmul",
                                   detail::plan_quantised(m, n, k, depth, sizeof(T) == 2, c.device().hardware()), run,
                                   a, codes, c);
    }(inputs.apart_if(copies, extras)...);
  }
}

/// c = epilogue(a b) for 8-bit floats of [M, K] and [K, N]. `a` has a scale for each 1 x 128 of its elements, and `b`
/// one for each 128 x 128; the last along an axis may cover fewer. The epilogue is as in `matmul`.
template <class A, class AScales, class B, class BScales, class C, class Epilogue = Unchanged, class... Extras>
void block_scaled_matmul(const A& left, const AScales& left_scales, const B& right, const BScales& right_scales,
                         C&& output, const Epilogue& epilogue = {}, Extras&&... extras) {
  TILERY_DETAIL_GIVEN ((AnyArray<A, 2> && AnyArray<B, 2> && Holds<A, f8e4m3, f8e5m2> && SameElements<A, B> &&
                        RealArray<AScales, 2> && RealArray<BScales, 2> && FloatOutput<C, 2>),
                       "tl::ops::block_scaled_matmul takes matrices: two of one 8-bit float type, each with its "
                       "scales, and an output of floats") {
    const auto c = detail::with_first_axis(view(output));
    detail::Inputs inputs("tl::ops::block_scaled_matmul", c);
    const auto a = inputs.apart(left);
    const auto a_scales = inputs.apart(left_scales);
    const auto b = inputs.apart(right);
    const auto b_scales = inputs.apart(right_scales);
    using T = element_t<decltype(a)>;

    const std::int64_t m = a.extent(0);
    const std::int64_t n = b.extent(1);
    const std::int64_t k = a.extent(1);
    const std::int64_t blocks = cdiv(k, detail::scaled_block);
    detail::require_shapes(
        b.extent(0) == k && c.extent(1) == m && c.extent(2) == n && a_scales.extents() == std::array{m, blocks} &&
            b_scales.extents() == std::array{blocks, cdiv(n, detail::scaled_block)},
        "block_scaled_matmul",
        "they must be [M, K], [M, K / 128], [K, N], [K / 128, N / 128] and [M, N], with quotients rounded up", a,
        a_scales, b, b_scales, view(output));
    if (c.empty()) return;

    [[maybe_unused]] const bool copies =
        detail::extras_need_copies<float, false>(std::tuple(a, a_scales, b, b_scales), c, epilogue, extras...);
    [&](auto&&... apart) {
      const auto run = [&](const detail::MatmulPlan& plan) {
        Tensor<T, 3> packed_a;
        Tensor<T, 3> packed_b;
        const auto rows = detail::streamable<T>(detail::with_first_axis(a), cdiv(n, plan.tile.n), packed_a)[0];
        const auto columns =
            detail::streamable<T>(detail::with_first_axis(b.permute({1, 0})), cdiv(m, plan.tile.m), packed_b)[0];
        detail::launch_product<float, false>(plan, detail::BlockScaledProduct{},
                                             std::tuple(rows, a_scales, columns.permute({1, 0}), b_scales,
                                                        constant(c.device().hardware().capability != 90)),
                                             c.extents(), c, epilogue, apart...);
      };
      detail::run_default_or_tuned("block_scaled_matmul", detail::plan_block_scaled(m, n, k, c.device().hardware()),
                                   run, a, b, c);
    }(inputs.apart_if(copies, extras)...);
  }
}

}  // namespace tilery::ops
