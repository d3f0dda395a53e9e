#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <vector>

#include <tilery/ops/detail/inputs.hpp>
#include <tilery/ops/detail/matmul_plan.hpp>
#include <tilery/ops/detail/ragged.hpp>
#include <tilery/ops/detail/tuned.hpp>

namespace tilery::ops {
namespace detail {

inline constexpr auto grouped_matmul_kernel =
    named<"grouped_matmul">([](auto a, auto b, auto c, auto table, auto starts, MatmulTile t) {
      const RaggedTile own(table, block(0), starts);
      auto sum = zeros<WideFor<decltype(a)>>({t.m, t.n});
      for (const auto p : range(cdiv(a.extent(1), t.k)))
        sum = mma(load(own.rows.of(a), {own.tile, p}, {t.m, t.k}), load(b[own.part], {p, block(1)}, {t.k, t.n}), sum);
      store(own.rows.of(c), {own.tile, block(1)}, cast<element_t<decltype(c)>>(sum));
    });

}  // namespace detail

/// Multiplies the rows [starts[e], starts[e + 1]) of `a`, of [M, K], by `b[e]`, of [K, N], as a mixture of experts
/// does. Rows of `c` outside every group stay as they are.
template <class A, class B, class Starts, class C>
void grouped_matmul(const A& left, const B& right, const Starts& row_starts, C&& output) {
  TILERY_DETAIL_GIVEN ((FloatArray<A, 2> && AnyArray<B, 3> && SameElements<A, B> && IntegerArray<Starts, 1> &&
                        FloatOutput<C, 2>),
                       "tl::ops::grouped_matmul takes a matrix of floats, a batch of matrices of its type, integer "
                       "starts, and a matrix of floats to fill") {
    const auto c = view(output);
    detail::Inputs inputs("tl::ops::grouped_matmul", c);
    const auto a = inputs.apart(left);
    const auto b = inputs.apart(right);
    const auto starts = inputs.apart(row_starts);
    using T = element_t<decltype(a)>;
    const auto [groups, k, n] = b.extents();
    detail::require_shapes(a.extent(1) == k && starts.size() == groups + 1 && c.extents() == std::array{a.extent(0), n},
                           "grouped_matmul", "they must be [M, K], [E, K, N], [E + 1] and [M, N]", a, b, starts, c);
    if (c.empty() || groups == 0) return;

    // The plans for groups of one size serve here too.
    constexpr bool tensor_cores = !std::is_same_v<T, float>;
    const detail::MatmulProblem even{groups,
                                     std::max<std::int64_t>(a.extent(0) / groups, 16),
                                     std::max<std::int64_t>(n, 16),
                                     k,
                                     sizeof(T),
                                     tensor_cores,
                                     b.stride(1) == 1};
    std::vector<detail::MatmulTile> tiles;
    for (const detail::MatmulPlan& plan : detail::plan_matmul(even, c.device().hardware())) {
      if (std::ranges::count(tiles, plan.tile) == 0) tiles.push_back(plan.tile);
    }
    const auto run = [&](const detail::MatmulTile& t) {
      const auto table = detail::number_tiles(starts, a.extent(0), t.m);
      launch(detail::grouped_matmul_kernel, {table.extent(1), cdiv(c.extent(1), t.n)}, a, b, c, dynamic(table),
             dynamic(starts), constant(t));
    };
    detail::run_default_or_tuned("grouped_matmul", tiles, run, a, b, c);
  }
}

}  // namespace tilery::ops
