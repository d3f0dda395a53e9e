#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <optional>
#include <tuple>
#include <utility>

#include <tilery/ops/attention_options.hpp>
#include <tilery/ops/detail/ragged.hpp>
#include <tilery/ops/detail/tuned.hpp>

namespace tilery::ops {
namespace detail {

/// A weight is exp2(score * scale - peak), whose product is exact, while the peak is such a product rounded. Past a
/// `limit` on the score, that rounding alone would overflow the weights. But there distinct scores are far apart, and a
/// slightly larger scale tells them apart as well; so such a row takes a power of two, whose products are not rounded.
template <class T>
std::array<T, 3> scales_and_limit(T scale) {
  const T power_of_two =
      std::ldexp(T{1}, static_cast<int>(std::ceil(std::log2(std::max(scale, std::numeric_limits<T>::min())))));
  // Below it, the peak is out by at most 2.
  const T limit = std::ldexp(T{4}, std::numeric_limits<T>::digits) / scale;
  return {scale, power_of_two, limit};
}

// One tile of queries against all the keys that it sees, with a running softmax in powers of two. Gives the natural
// logarithms of the softmax's sums.
template <class Q, class K, class V, class Out, class T>
Tile<T> attend(const Q& q, const K& k, const V& v, const Out& out, const Index& i, const std::array<Tile<T>, 3>& scales,
               AttentionTile t, Scoring scoring, const std::optional<Index>& valid_keys) {
  hints({.stages = t.stages, .fast_math = scoring.allows_fast_math<Q>()});
  const Tile<T>& usual_scale = scales[0];
  const Tile<T>& exact_scale = scales[1];
  const Tile<T>& limit = scales[2];
  const auto query = load(q, {i, 0}, {t.queries, t.size});
  const auto length = valid_keys ? clamp(*valid_keys, 0, k.extent(0)) : k.extent(0);
  const auto shift = length - q.extent(0);
  auto peak = full<T>({t.queries, 1}, std::numeric_limits<T>::lowest());
  auto scale = full<T>({t.queries, 1}, usual_scale);
  auto weight = zeros<T>({t.queries, 1});
  auto result = zeros<T>({t.queries, t.value_size});

  const auto step = [&](const Index& j, const K& keys, const V& values) {
    auto scores = mma(query, tilery::transpose(load(keys, {j, 0}, {t.keys, t.size})), zeros<T>({t.queries, t.keys}));
    const auto place = expand_dims(i * t.queries + shift + iota(t.queries), 1);
    scores = where(scoring.sees(place, j * t.keys + iota(t.keys), length, t.causal), scoring.capped(scores),
                   -std::numeric_limits<T>::infinity());
    // The reference moves only when a weight would pass 2^8, so most trips rescale by exactly 1, which is free.
    const auto greatest = max(scores, 1, keep_dims);
    const auto its_scale = where(abs(greatest) < limit, usual_scale, exact_scale);
    const auto top = greatest * its_scale;
    const auto moves = top - peak > 8;
    const auto next = where(moves, top, peak);
    scale = where(moves, its_scale, scale);
    const auto decay = exp2(peak - next);
    const auto p = exp2(fma(scores, scale, -next));
    weight = weight * decay + sum(p, 1, keep_dims);
    result = mma(cast<element_t<V>>(p), load(values, {j, 0}, {t.keys, t.value_size}), result * decay);
    peak = next;
  };
  Index first = 0;
  Index seen = t.causal ? minimum(length, (i + 1) * t.queries + shift) : length;
  if (scoring.window > 0) {
    first = maximum(i * t.queries + shift - scoring.window + 1, 0) / t.keys;
    seen = minimum(seen, (i + 1) * t.queries + shift + scoring.window - 1);
  }
  // A slice hides the keys that do not exist. Where shared memory has room for another pair of tiles, only the last
  // trip needs one.
  const auto existing = [&](const auto& x) { return valid_keys ? x.slice(0, 0, length) : x; };
  const auto tiles = cdiv(seen, t.keys);
  if (valid_keys && t.size + t.value_size <= 256) {
    const auto whole = minimum(tiles, length / t.keys);
    for (const auto j : range(first, whole)) step(j, k, v);
    if_(whole < tiles, [&] { step(whole, existing(k), existing(v)); });
  } else {
    for (const auto j : range(first, tiles)) step(j, existing(k), existing(v));
  }
  store(out, {i, 0}, cast<element_t<Out>>(result * where(weight == 0, 0, 1 / weight)));
  const auto usual_peak = where(scale == usual_scale, peak, peak / scale * usual_scale);
  return reshape((usual_peak + log2(weight)) * std::numbers::ln2_v<T>, {t.queries});
}

// `lengths` is a tuple of one array or none.
inline constexpr auto attention_kernel =
    named<"attention">([](auto q, auto k, auto v, auto out, auto scales, AttentionTile t, Scoring scoring, auto lengths,
                          auto... log_sums) {
      const auto head = block(1);
      const auto batch = block(2);
      const auto group = head / cdiv(q.extent(1), k.extent(1));
      const std::optional<Index> valid_keys = length_of(lengths, batch);
      const auto one_tile = [&](const Index& i) {
        [[maybe_unused]] const auto logs = attend(q[batch][head], k[batch][group], v[batch][group], out[batch][head], i,
                                                  scales, t, scoring, valid_keys);
        (store(log_sums[batch][head], {i}, cast<element_t<decltype(log_sums)>>(logs)), ...);
      };
      if (!t.causal) return one_tile(block(0));
      // Late queries see more keys, so a block takes a late tile and then the matching early one.
      const auto late = cdiv(q.extent(2), t.queries) - 1 - block(0);
      for (const auto turn : range(where(late == block(0), 1, 2))) one_tile(where(turn == 0, late, block(0)));
    });

inline constexpr auto packed_attention_kernel =
    named<"packed_attention">([](auto q, auto k, auto v, auto out, auto scales, AttentionTile t, Scoring scoring,
                                 auto table, auto query_starts, auto key_starts, auto... log_sums) {
      // Late queries see more keys, so they start first.
      const RaggedTile own(table, blocks(0) - 1 - block(0), query_starts);
      const Span keys = Span::of_part(key_starts, own.part);
      const auto head = block(1);
      const auto group = head / cdiv(q.extent(0), k.extent(0));
      [[maybe_unused]] const auto logs = attend(own.rows.of(q[head]), keys.of(k[group]), keys.of(v[group]),
                                                own.rows.of(out[head]), own.tile, scales, t, scoring, std::nullopt);
      (store(own.rows.of(log_sums[head]), {own.tile}, cast<element_t<decltype(log_sums)>>(logs)), ...);
    });

/// The first should be the fastest, for sequences of about these lengths; the rest are for a tuner.
template <class Q, class V>
std::array<AttentionTile, 4> attention_tiles(const Q& q, const V& v, std::int64_t queries, std::int64_t keys,
                                             bool causal, Hardware hardware) {
  const std::int64_t widest = std::max(q.extent(3), v.extent(3));
  const bool roomy = hardware.capability == 90 && sizeof(*q.data()) <= 2;
  const auto tile = [&](int rows, int columns) {
    return AttentionTile{rows, columns / (widest > 128 ? 2 : 1), padded(q.extent(3)), padded(v.extent(3)), causal};
  };
  const auto usual = tile(roomy && queries > 64 ? 128 : 64, roomy ? 128 : 64).fitted(sizeof(*q.data()), hardware);
  std::array tiles = {usual, tile(64, 128), tile(128, 64), tile(192, 96)};
  // Small heads spend most of their time on the softmax, which a third warp group hides better.
  if (roomy && widest <= 64 && !causal && std::min(queries, keys) >= 2048) std::swap(tiles.front(), tiles.back());
  // With `mma.sync`, a warp that has 32 rows reads the keys half as often. A tuner's list stays as files know it.
  const bool is_earlier_gpu = !hardware.is_cpu() && hardware.capability != 90 && sizeof(*q.data()) <= 2;
  if (is_earlier_gpu && widest <= 128 && queries > 64 && !TuningScope::is_active()) {
    tiles.front() = tile(128, widest > 64 ? 48 : 64);
    tiles.front().stages = 2;
  }
  return tiles;
}

template <class Q, class K, class V, class Out, class... LogSums>
void attend_batches(const Q& queries, const K& keys, const V& values, const Out& out, const AttentionOptions& options,
                    const LogSums&... log_sums) {
  Inputs inputs("tl::ops::attention", out, log_sums...);
  const auto q = inputs.apart_or_in_place(queries);
  const auto k = inputs.apart(keys);
  const auto v = inputs.apart(values);
  require_shapes(suit_attention(q, k, v, out) && (share_axes(q, log_sums, 3) && ...), "attention",
                 "they must be [B, H, L, D], [B, G, S, D], [B, G, S, E] and [B, H, L, E], where G divides H, and any "
                 "log sums [B, H, L]",
                 q, k, v, out, log_sums...);
  require_valid(options, "attention", q, v);
  if ((out.empty() && ... && log_sums.empty())) return;

  const auto scales = scales_and_limit(binary_scale<WideFor<decltype(q), decltype(v)>>(options, q.extent(3)));
  const auto scoring = constant(Scoring::of(options, q.extent(3)));
  with_key_lengths(options, inputs, [&](const auto& lengths) {
    const auto run = [&](const AttentionTile& t) {
      const Grid grid{cdiv(cdiv(q.extent(2), t.queries), t.causal ? 2 : 1), q.extent(1), q.extent(0)};
      launch(attention_kernel, grid, q, k, v, out, scales, constant(t), scoring, lengths, log_sums...);
    };
    const auto tiles = attention_tiles(q, v, q.extent(2), k.extent(2), options.causal, out.device().hardware());
    run_default_or_tuned("attention", tiles, run, q, k, v, out);
  });
}

template <class Q, class K, class V, class QueryStarts, class KeyStarts, class Out, class... LogSums>
void attend_packed(const Q& queries, const K& keys, const V& values, const QueryStarts& of_queries,
                   const KeyStarts& of_keys, const Out& out, const AttentionOptions& options,
                   const LogSums&... log_sums) {
  Inputs inputs("tl::ops::packed_attention", out, log_sums...);
  const auto q = as_one_batch(inputs.apart_or_in_place(queries));
  const auto k = as_one_batch(inputs.apart(keys));
  const auto v = as_one_batch(inputs.apart(values));
  const auto query_starts = inputs.apart(of_queries);
  const auto key_starts = inputs.apart(of_keys);
  require_shapes(suit_attention(q, k, v, as_one_batch(out)) && (share_axes(out, log_sums, 2) && ...) &&
                     query_starts.size() == key_starts.size() && !key_starts.empty(),
                 "packed_attention",
                 "they must be [T, H, D], [S, G, D], [S, G, E], [N + 1], [N + 1] and [T, H, E], where G divides H, and "
                 "any log sums [T, H]",
                 view(queries), view(keys), view(values), query_starts, key_starts, out, log_sums...);
  require_no_key_lengths(options, "packed_attention");
  require_valid(options, "packed_attention", q, v);
  const std::int64_t sequences = query_starts.size() - 1;
  if (sequences == 0 || (out.empty() && ... && log_sums.empty())) return;

  const auto scales = scales_and_limit(binary_scale<WideFor<decltype(q), decltype(v)>>(options, q.extent(3)));
  const auto run = [&](const AttentionTile& t) {
    const auto table = number_tiles(query_starts, q.extent(2), t.queries, std::pair(key_starts, k.extent(2)));
    launch(packed_attention_kernel, {table.extent(1), q.extent(1)}, q[0], k[0], v[0], with_first_axes_swapped(out),
           scales, constant(t), constant(Scoring::of(options, q.extent(3))), dynamic(table), dynamic(query_starts),
           dynamic(key_starts), with_first_axes_swapped(log_sums)...);
  };
  const auto tiles =
      attention_tiles(q, v, q.extent(2) / sequences, k.extent(2) / sequences, options.causal, out.device().hardware());
  run_default_or_tuned("packed_attention", tiles, run, q, k, v, out, query_starts);
}

}  // namespace detail

/// softmax(q k^T scale) v, for arrays of [batch, heads, length, size] with a size of up to 256. Keys and values may
/// have fewer heads, each of which then serves a group of query heads. A query that sees no key gives zeros.
/// Scores and sums are `float`, or `double` if the inputs are.
template <class Q, class K, class V, class Out>
void attention(const Q& queries, const K& keys, const V& values, Out&& output, const AttentionOptions& options = {}) {
  TILERY_DETAIL_GIVEN ((Heads<4, Q, K> && FloatArray<V, 4> && FloatOutput<Out, 4>),
                       "tl::ops::attention takes floats, of one type in q and k, all of [batch, heads, length, size]") {
    detail::attend_batches(queries, keys, values, view(output), options);
  }
}

/// Also gives each query's log-sum-exp of the scores that it sees, as [batch, heads, length].
template <class Q, class K, class V, class Out, tilery::detail::Adapted LogSums>
void attention(const Q& queries, const K& keys, const V& values, Out&& output, LogSums&& log_sums,
               const AttentionOptions& options = {}) {
  TILERY_DETAIL_GIVEN ((Heads<4, Q, K> && FloatArray<V, 4> && FloatOutput<Out, 4> && FloatOutput<LogSums, 3>),
                       "tl::ops::attention takes floats, of one type in q and k, all of [batch, heads, length, size], "
                       "and log sums without a size") {
    detail::attend_batches(queries, keys, values, view(output), options, view(log_sums));
  }
}

/// `attention` within each of some sequences that lie end to end in arrays of [tokens, heads, size]. Sequence `i` has
/// the queries [query_starts[i], query_starts[i + 1]), and likewise its keys. Other rows of the output stay as they
/// are.
template <class Q, class K, class V, class QueryStarts, class KeyStarts, class Out>
void packed_attention(const Q& queries, const K& keys, const V& values, const QueryStarts& query_starts,
                      const KeyStarts& key_starts, Out&& output, const AttentionOptions& options = {}) {
  TILERY_DETAIL_GIVEN ((Heads<3, Q, K> && FloatArray<V, 3> && IntegerLists<QueryStarts, KeyStarts> &&
                        FloatOutput<Out, 3>),
                       "tl::ops::packed_attention takes floats, of one type in q and k, all of [tokens, heads, size], "
                       "with integer starts") {
    detail::attend_packed(queries, keys, values, query_starts, key_starts, view(output), options);
  }
}

/// Also gives each query's log-sum-exp, as [tokens, heads].
template <class Q, class K, class V, class QueryStarts, class KeyStarts, class Out, tilery::detail::Adapted LogSums>
void packed_attention(const Q& queries, const K& keys, const V& values, const QueryStarts& query_starts,
                      const KeyStarts& key_starts, Out&& output, LogSums&& log_sums,
                      const AttentionOptions& options = {}) {
  TILERY_DETAIL_GIVEN ((Heads<3, Q, K> && FloatArray<V, 3> && IntegerLists<QueryStarts, KeyStarts> &&
                        FloatOutput<Out, 3> && FloatOutput<LogSums, 2>),
                       "tl::ops::packed_attention takes floats, of one type in q and k, all of [tokens, heads, size], "
                       "with integer starts, and log sums without a size") {
    detail::attend_packed(queries, keys, values, query_starts, key_starts, view(output), options, view(log_sums));
  }
}

}  // namespace tilery::ops
