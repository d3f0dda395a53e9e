// The gradients of attention. A block owns a tile of keys and values, works out their weights again from the log sums,
// and adds its share of each query's gradient to memory.
#pragma once

#include <array>
#include <cstdint>
#include <numbers>
#include <optional>
#include <tuple>
#include <utility>

#include <tilery/ops/attention_options.hpp>
#include <tilery/ops/detail/ragged.hpp>
#include <tilery/ops/detail/tuned.hpp>

namespace tilery::ops {
namespace detail {

inline constexpr int summary_rows = 32;

// For each query: its log sum as a power of two, its output's dot product with that output's gradient, and a sum of
// zeros for its own gradient.
inline constexpr auto query_summaries_kernel = named<"query_summaries">(
    [](auto d_out, auto out, auto log_sums, auto logs, auto dots, auto sums, int size, int value_size) {
      using T = element_t<decltype(sums)>;
      const auto own = [](const auto& x) { return x[block(2)][block(1)]; };
      const auto rows = [&](const auto& x) { return cast<T>(load(own(x), {block(0), 0}, {summary_rows, value_size})); };
      store(own(logs), {block(0)}, cast<T>(load(own(log_sums), {block(0)}, {summary_rows})) * std::numbers::log2e_v<T>);
      store(own(dots), {block(0)}, tilery::sum(rows(d_out) * rows(out), 1));
      store(own(sums), {block(0), 0}, zeros<T>({summary_rows, size}));
    });

/// Where a block works. A batch with no spans is all one sequence.
struct KeyTile {
  Index batch;
  Index tile;
  std::optional<Span> queries;
  std::optional<Span> keys;
  std::optional<Index> valid_keys;
};

template <class... Lengths>
KeyTile key_tile(const std::tuple<Lengths...>& lengths) {
  return {block(2), block(0), std::nullopt, std::nullopt, length_of(lengths, block(2))};
}

template <class Table, class QueryStarts, class KeyStarts>
KeyTile key_tile(const Table& table, const QueryStarts& query_starts, const KeyStarts& key_starts) {
  const RaggedTile own(table, block(0), key_starts);
  return {0, own.tile, Span::of_part(query_starts, own.part), own.rows, std::nullopt};
}

// The scores have a row for each key, which makes them the first operand of the products that follow.
// `heads` of the queries share each of the keys'.
inline constexpr auto attention_backward_kernel = named<"attention_backward">(
    [](auto d_out, auto q, auto k, auto v, auto logs, auto dots, auto sums, auto dk, auto dv, auto to_binary,
       auto scale, AttentionTile t, Scoring scoring, bool is_masked, std::int64_t heads, int warps, auto... lookup) {
      using T = element_t<decltype(sums)>;
      using Operand = element_t<decltype(q)>;
      hints({.warps = warps, .fast_math = scoring.allows_fast_math<decltype(q)>()});
      const KeyTile own = key_tile(lookup...);
      const auto group = block(1);
      const auto of_queries = [&](const auto& x, const Index& head) {
        return own.queries ? own.queries->of(x[own.batch][head]) : x[own.batch][head];
      };
      const auto of_keys = [&](const auto& x) {
        return own.keys ? own.keys->of(x[own.batch][group]) : x[own.batch][group];
      };
      const auto existing = [&](const auto& x) { return own.valid_keys ? x.slice(0, 0, *own.valid_keys) : x; };
      const auto product = [](const auto& a, const auto& b) { return mma(a, b, zeros<T>({a.extent(0), b.extent(1)})); };

      const Index length = existing(of_keys(k)).extent(0);
      const Index count = of_queries(q, 0).extent(0);
      const Index shift = length - count;
      const Index first_key = own.tile * t.keys;
      Index begin = 0;
      Index end = count;
      if (t.causal || scoring.window > 0) begin = maximum(first_key - shift - (t.causal ? 0 : scoring.window - 1), 0);
      if (scoring.window > 0) end = minimum(end, first_key + t.keys - 1 - shift + scoring.window);
      if (own.valid_keys) end = where(first_key < length, end, 0);

      const auto keys = load(existing(of_keys(k)), {own.tile, 0}, {t.keys, t.size});
      const auto values = load(existing(of_keys(v)), {own.tile, 0}, {t.keys, t.value_size});
      auto key_sums = zeros<T>({t.keys, t.size});
      auto value_sums = zeros<T>({t.keys, t.value_size});
      for (const auto member : range(heads)) {
        const auto head = group * heads + member;
        for (const auto i : range(begin / t.queries, cdiv(end, t.queries))) {
          const auto queries = load(of_queries(q, head), {i, 0}, {t.queries, t.size});
          const auto slopes = load(of_queries(d_out, head), {i, 0}, {t.queries, t.value_size});
          const auto scores = scoring.capped(product(keys, tilery::transpose(queries)));
          const auto is_seen = scoring.sees(i * t.queries + shift + iota(t.queries),
                                            expand_dims(first_key + iota(t.keys), 1), length, t.causal);
          auto p = exp2(fma(scores, to_binary, -load(of_queries(logs, head), {i}, {t.queries})));
          if (is_masked) p = where(is_seen, p, 0);
          value_sums = mma(cast<Operand>(p), slopes, value_sums);

          auto changes =
              p * (product(values, tilery::transpose(slopes)) - load(of_queries(dots, head), {i}, {t.queries}));
          if (scoring.inner_scale != 0) changes *= 1 - scores * scores;
          const auto ds = cast<Operand>(changes);
          key_sums = mma(ds, queries, key_sums);
          store_add(of_queries(sums, head), {i, 0}, product(tilery::transpose(ds), keys));
        }
      }
      store(of_keys(dk), {own.tile, 0}, cast<element_t<decltype(dk)>>(key_sums * scale));
      store(of_keys(dv), {own.tile, 0}, cast<element_t<decltype(dv)>>(value_sums));
    });

/// The first should be the fastest; the rest are for a tuner.
template <class Q, class V>
std::array<AttentionTile, 3> backward_tiles(const Q& q, const V& v, bool causal, Hardware hardware) {
  const bool is_wide = std::max(q.extent(3), v.extent(3)) > (hardware.capability == 90 || hardware.is_cpu() ? 128 : 64);
  const bool roomy = hardware.capability == 90 && sizeof(*q.data()) <= 2;
  const int keys = (roomy ? 128 : sizeof(*q.data()) <= 2 || hardware.is_cpu() ? 64 : 32) / (is_wide ? 2 : 1);
  const auto tile = [&](int queries, int height) {
    // The slopes, and the scores on their way to memory, about double what attention itself keeps.
    return AttentionTile{queries, height, padded(q.extent(3)), padded(v.extent(3)), causal}.fitted(
        2 * sizeof(*q.data()), hardware);
  };
  return {tile(padded(keys / 2), keys), tile(keys, keys), tile(padded(keys / 2), padded(keys / 2))};
}

template <class Slopes, class Q, class K, class V, class Out, class LogSums, class Dq, class Dk, class Dv>
bool suit_gradients(const Slopes& d_out, const Q& q, const K& k, const V& v, const Out& out, const LogSums& log_sums,
                    const Dq& dq, const Dk& dk, const Dv& dv) {
  return suit_attention(q, k, v, out) && share_axes(q, log_sums, 3) && share_axes(out, d_out, 4) &&
         share_axes(q, dq, 4) && share_axes(k, dk, 4) && share_axes(v, dv, 4);
}

/// `over_keys(tile, launcher)` calls the second with a grid, with whether a tile may reach past the last key, and with
/// what `key_tile` takes.
template <class OverKeys>
void differentiate(const auto& d_out, const auto& q, const auto& k, const auto& v, const auto& out,
                   const auto& log_sums, const auto& dq, const auto& dk, const auto& dv,
                   const AttentionOptions& options, const OverKeys& over_keys) {
  using T = WideFor<std::remove_cvref_t<decltype(q)>>;
  const std::int64_t size = q.extent(3);
  const std::int64_t room = cdiv(q.extent(2), summary_rows) * summary_rows;
  auto summaries = scratch_beside<T, 4>(dq, {2, q.extent(0), q.extent(1), room});
  auto sums = scratch_beside<T, 4>(dq, {q.extent(0), q.extent(1), q.extent(2), padded(size)});
  launch(query_summaries_kernel, {room / summary_rows, q.extent(1), q.extent(0)}, d_out, out, log_sums, summaries[0],
         summaries[1], sums, constant(padded(size)), constant(padded(v.extent(3))));

  const auto scale = tilery::detail::fitted<T>("attention's scale", scale_of(options, size));
  const Hardware hardware = dq.device().hardware();
  // Without wgmma the keys and values stay in registers too, which four warps lack the room for.
  const int warps = hardware.capability == 90 ? 0 : 8;
  const auto run = [&](const AttentionTile& t) {
    over_keys(t, [&](const Grid& grid, bool may_overhang, const auto&... lookup) {
      const bool is_masked = may_overhang || options.causal || options.window > 0;
      launch(attention_backward_kernel, grid, d_out, q, k, v, input(summaries[0]), input(summaries[1]), sums, dk, dv,
             binary_scale<T>(options, size), scale, constant(t), constant(Scoring::of(options, size)),
             constant(is_masked), constant(q.extent(1) / std::max<std::int64_t>(k.extent(1), 1)), constant(warps),
             lookup...);
    });
  };
  run_default_or_tuned("attention_backward", backward_tiles(q, v, options.causal, hardware), run, q, k, v);
  assign(dq, sums.slice(3, 0, size) * scale);
}

}  // namespace detail

/// The gradients of `attention`'s queries, keys and values, from that of its output. The other inputs and the options
/// are those of the forward call. Blocks add to `d_queries` in any order, so its last bits vary from run to run.
template <class Slopes, class Q, class K, class V, class Out, class LogSums, class Dq, class Dk, class Dv>
void attention_backward(const Slopes& d_output, const Q& queries, const K& keys, const V& values, const Out& output,
                        const LogSums& log_sums, Dq&& d_queries, Dk&& d_keys, Dv&& d_values,
                        const AttentionOptions& options = {}) {
  TILERY_DETAIL_GIVEN ((Heads<4, Q, K, V, Slopes> && !HoldsBytes<Q> && RealArray<Out, 4> && AnyArray<LogSums, 3> &&
                        Holds<LogSums, float, double> && FloatOutput<Dq, 4> && FloatOutput<Dk, 4> &&
                        FloatOutput<Dv, 4>),
                       "tl::ops::attention_backward takes the arrays of attention, with d_out, q, k and v of one float "
                       "type of 16 bits or more, log sums of float or double, and outputs of floats") {
    detail::Inputs inputs("tl::ops::attention_backward", view(d_queries), view(d_keys), view(d_values));
    const auto k = inputs.apart(keys);
    const auto run = [&](const auto&... arrays) {
      detail::require_shapes(detail::suit_gradients(arrays...), "attention_backward",
                             "they must be as in attention, and each gradient as its array", arrays...);
      detail::require_valid(options, "attention_backward", view(queries), view(values));
      detail::with_key_lengths(options, inputs, [&](const auto& lengths) {
        detail::differentiate(arrays..., options, [&](detail::AttentionTile t, const auto& launcher) {
          launcher({cdiv(k.extent(2), t.keys), k.extent(1), k.extent(0)},
                   options.key_lengths || k.extent(2) % t.keys != 0, lengths);
        });
      });
    };
    // The output and the log sums are read before anything is written.
    run(inputs.apart(d_output), inputs.apart(queries), k, inputs.apart(values), detail::input(output),
        detail::input(log_sums), view(d_queries), view(d_keys), view(d_values));
  }
}

/// The same for `packed_attention`. Tokens outside every sequence get a `d_queries` of zero, and keep the other two.
template <class Slopes, class Q, class K, class V, class QueryStarts, class KeyStarts, class Out, class LogSums,
          class Dq, class Dk, class Dv>
void packed_attention_backward(const Slopes& d_output, const Q& queries, const K& keys, const V& values,
                               const QueryStarts& query_starts, const KeyStarts& key_starts, const Out& output,
                               const LogSums& log_sums, Dq&& d_queries, Dk&& d_keys, Dv&& d_values,
                               const AttentionOptions& options = {}) {
  TILERY_DETAIL_GIVEN ((Heads<3, Q, K, V, Slopes> && !HoldsBytes<Q> && RealArray<Out, 3> && AnyArray<LogSums, 2> &&
                        Holds<LogSums, float, double> && FloatOutput<Dq, 3> && FloatOutput<Dk, 3> &&
                        FloatOutput<Dv, 3> && IntegerLists<QueryStarts, KeyStarts>),
                       "tl::ops::packed_attention_backward takes the arrays of packed_attention, with d_out, q, k and "
                       "v of one float type of 16 bits or more, log sums of float or double, and outputs of floats") {
    detail::Inputs inputs("tl::ops::packed_attention_backward", view(d_queries), view(d_keys), view(d_values));
    const auto k = inputs.apart(keys);
    const auto of_queries = inputs.apart(query_starts);
    const auto of_keys = inputs.apart(key_starts);
    const auto run = [&](const auto&... arrays) {
      detail::require_shapes(detail::suit_gradients(detail::as_one_batch(arrays)...) && !of_keys.empty() &&
                                 of_queries.size() == of_keys.size(),
                             "packed_attention_backward",
                             "they must be as in packed_attention, and each gradient as its array", arrays...,
                             of_queries, of_keys);
      detail::require_no_key_lengths(options, "packed_attention_backward");
      detail::require_valid(options, "packed_attention_backward", view(queries), view(values));
      detail::differentiate(
          detail::as_one_batch(arrays)..., options, [&](detail::AttentionTile t, const auto& launcher) {
            const auto table =
                detail::number_tiles(of_keys, k.extent(0), t.keys, std::pair(of_queries, view(queries).extent(0)));
            launcher({table.extent(1), k.extent(1)}, true, dynamic(table), dynamic(of_queries), dynamic(of_keys));
          });
    };
    run(inputs.apart(d_output), inputs.apart(queries), k, inputs.apart(values), detail::input(output),
        detail::input(log_sums), view(d_queries), view(d_keys), view(d_values));
  }
}

}  // namespace tilery::ops
