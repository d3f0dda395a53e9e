// Attention for one new query of each head, against a cache of keys and values. There are too few queries to fill a
// device, so the keys are split among blocks, and a second kernel joins their softmaxes.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <tuple>

#include <tilery/ops/attention.hpp>

namespace tilery::ops {
namespace detail {

/// A cache of bytes is widened to the queries' type.
template <class Q, class Cache>
using Widened =
    std::conditional_t<sizeof(element_t<Cache>) == 1,
                       std::conditional_t<sizeof(element_t<Q>) == 1, element_t<Cache>, element_t<Q>>, element_t<Cache>>;

// The rows of the products are the query heads that share one head of keys. `table` has the pages, if there are any.
// `outputs` are the parts' results and statistics, or the output itself if there is one part.
inline constexpr auto decode_part_kernel =
    named<"decode_part">([](auto q, auto k, auto v, auto outputs, auto scale, AttentionTile t, Scoring scoring,
                            int page, auto lengths, auto... table) {
      using T = element_t<decltype(scale)>;
      using Q = decltype(q);
      hints({.fast_math = scoring.allows_fast_math<Q>()});
      const auto split = block(0);
      const auto group = block(1);
      const auto batch = block(2);
      Index length = k.extent(2);
      ((length = table.extent(1) * page), ...);
      if (const auto given = length_of(lengths, batch)) length = clamp(*given, 0, length);
      const auto fetch = [&]<class Cache>(const Cache& cache, const Index& j, int size) {
        if constexpr (sizeof...(table) == 0) {
          return cast<Widened<Q, Cache>>(load(cache[batch][group].slice(0, 0, length), {j, 0}, {t.keys, size}));
        } else {
          const auto key = expand_dims(j * t.keys + iota(t.keys), 1);
          const auto pages = (gather(table[batch], {key / page}), ...);
          return cast<Widened<Q, Cache>>(gather(cache, {pages, group, key % page, iota(size)}, key < length));
        }
      };
      const auto query = load(q[batch][group], {0, 0}, {t.queries, t.size});

      auto peak = full<T>({t.queries, 1}, std::numeric_limits<T>::lowest());
      auto weight = zeros<T>({t.queries, 1});
      auto result = zeros<T>({t.queries, t.value_size});
      const Index first = scoring.window > 0 ? maximum(length - scoring.window, 0) / t.keys + split : split;
      for (const auto j : range(first, cdiv(length, t.keys), blocks(0))) {
        auto scores = mma(query, tilery::transpose(fetch(k, j, t.size)), zeros<T>({t.queries, t.keys}));
        scores = where(scoring.sees(length - 1, j * t.keys + iota(t.keys), length, false),
                       scoring.capped(scores) * scale, -std::numeric_limits<T>::infinity());
        const auto higher = maximum(peak, max(scores, 1, keep_dims));
        const auto decay = exp2(peak - higher);
        const auto p = exp2(scores - higher);
        weight = weight * decay + sum(p, 1, keep_dims);
        result = mma(cast<Widened<Q, decltype(v)>>(p), fetch(v, j, t.value_size), result * decay);
        peak = higher;
      }
      if constexpr (std::tuple_size_v<decltype(outputs)> == 1) {
        const auto out = std::get<0>(outputs)[batch][group];
        store(out, {0, 0}, cast<element_t<decltype(out)>>(result * where(weight == 0, 0, 1 / weight)));
      } else {
        const auto& [results, statistics] = outputs;
        store(results[batch][group][split], {0, 0}, result);
        store(statistics[0][batch][group], {0, split}, peak);
        store(statistics[1][batch][group], {0, split}, weight);
      }
    });

inline constexpr auto decode_join_kernel =
    named<"decode_join">([](auto results, auto statistics, auto out, int splits, int size) {
      using T = element_t<decltype(results)>;
      const auto head = block(0);
      const auto group = block(1);
      const auto batch = block(2);
      const auto peaks = load(statistics[0][batch][group][head], {0}, {splits}, std::numeric_limits<T>::lowest());
      const auto shares = exp2(peaks - max(peaks));
      const auto weight = sum(shares * load(statistics[1][batch][group][head], {0}, {splits}));
      const auto parts = load(results[batch][group].permute({1, 0, 2})[head], {0, 0}, {splits, size});
      const auto joined = sum(parts * expand_dims(shares, 1), 0) * where(weight == 0, 0, 1 / weight);
      store(out[batch][group][head], {0}, cast<element_t<decltype(out)>>(joined));
    });

template <class Q, class K, class V, class Out>
bool suit_decoding(const Q& q, const K& k, const V& v, const Out& out) {
  const bool are_grouped = q.extent(1) == 0 || (k.extent(1) > 0 && q.extent(1) % k.extent(1) == 0);
  return are_grouped && q.extent(2) == k.extent(3) && share_axes(k, v, 3) && share_axes(q, out, 2) &&
         out.extent(2) == v.extent(3);
}

/// One wave of two blocks to a multiprocessor, if the sequences fit in that. Else enough waves to hide the last one.
inline std::int64_t splits_for(std::int64_t sequences, std::int64_t tiles, Hardware hardware) {
  const std::int64_t wave = 2L * hardware.multiprocessors;
  const std::int64_t wanted = sequences <= wave ? wave / sequences : std::min(cdiv(4 * wave, sequences), tiles / 4);
  return std::clamp<std::int64_t>(std::min(wanted, tiles), 1, 128);
}

/// The kernel that joins the parts reads no input, so with it the output may overlap them.
template <class Q, class K, class V, class Out, class... Lengths, class... Table>
void decode_in_parts(const Q& q, const K& k, const V& v, const Out& out, const AttentionOptions& options,
                     const std::tuple<Lengths...>& lengths, const Table&... table) {
  tilery::detail::require_distinct_elements("tl::ops::decode", out.erased());
  if (out.empty()) return;
  const std::int64_t batch = q.extent(0);
  const std::int64_t groups = k.extent(1);
  const std::int64_t heads = q.extent(1) / groups;
  const std::int64_t size = k.extent(3);
  const std::int64_t value_size = v.extent(3);
  const std::int64_t longest = (k.extent(2) * ... * table.extent(1));
  const std::int64_t length = options.window > 0 ? std::min(longest, options.window) : longest;

  constexpr std::size_t element_bytes = sizeof(Widened<Q, K>);
  const bool is_wide = std::max(size, value_size) * element_bytes > 256;
  const auto rows = static_cast<int>(std::min<std::int64_t>(heads, 128));
  const AttentionTile largest{out.device().hardware().is_cpu() ? rows : padded(rows), is_wide ? 32 : 64, padded(size),
                              padded(value_size), false};
  const AttentionTile t = largest.fitted(element_bytes, out.device().hardware());
  const std::int64_t splits = splits_for(batch * groups, cdiv(length, t.keys), out.device().hardware());
  const int page = sizeof...(table) > 0 ? tilery::detail::fitted<int>("a page's size", k.extent(2)) : 0;

  using T = WideFor<Q, V>;
  const auto grouped = q.reshape({batch, groups, heads, size});
  const auto grouped_out = out.reshape({batch, groups, heads, value_size});
  const auto attend_parts = [&](const auto& outputs_of) {
    for (std::int64_t first = 0; first < heads; first += t.queries) {
      const std::int64_t last = std::min(first + t.queries, heads);
      launch(decode_part_kernel, {splits, groups, batch}, grouped.slice(2, first, last), k, v, outputs_of(first, last),
             binary_scale<T>(options, size), constant(t), constant(Scoring::of(options, size)), constant(page),
             std::tuple{dynamic(std::get<Lengths>(lengths))...}, dynamic(table)...);
    }
  };
  const auto meets_output = [&](const auto&... each) { return (share_memory(each, out) || ...); };
  if (splits == 1 && !meets_output(q, k, v, std::get<Lengths>(lengths)..., table...))
    return attend_parts([&](auto first, auto last) { return std::tuple(grouped_out.slice(2, first, last)); });

  auto results = scratch_beside<T, 5>(out, {batch, groups, splits, heads, value_size});
  auto statistics = scratch_beside<T, 5>(out, {2, batch, groups, heads, splits});
  attend_parts([&](auto first, auto last) {
    return std::tuple(results.slice(3, first, last), dynamic(statistics.slice(3, first, last)));
  });
  launch(decode_join_kernel, {heads, groups, batch}, results, dynamic(statistics), grouped_out,
         constant(static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(splits)))), constant(t.value_size));
}

}  // namespace detail

/// `attention` for queries and an output of [batch, heads, size], with keys and values as there. The query lines up
/// with the last key, so `options.causal` changes nothing. The cache may hold 8-bit floats while the queries do not.
template <class Q, class K, class V, class Out>
void decode(const Q& queries, const K& keys, const V& values, Out&& output, const AttentionOptions& options = {}) {
  TILERY_DETAIL_GIVEN ((FloatArray<Q, 3> && AnyArray<K, 4> &&
                        (SameElements<Q, K> || (HoldsBytes<K> && !HoldsBytes<Q>)) && AnyArray<V, 4> &&
                        (FloatArray<V> || HoldsBytes<V>) && FloatOutput<Out, 3>),
                       "tl::ops::decode takes floats: queries and an output of [batch, heads, size], and caches of "
                       "rank 4, with keys of the queries' type or of 8 bits") {
    const auto q = detail::input(queries);
    const auto k = detail::input(keys);
    const auto v = detail::input(values);
    const auto out = view(output);
    detail::require_shapes(detail::suit_decoding(q, k, v, out) && detail::share_axes(q, k, 1), "decode",
                           "they must be [B, H, D], [B, G, S, D], [B, G, S, E] and [B, H, E], where G divides H", q, k,
                           v, out);
    detail::require_valid(options, "decode", q, v);
    if (!options.key_lengths) return detail::decode_in_parts(q, k, v, out, options, std::tuple());
    detail::decode_in_parts(q, k, v, out, options, std::tuple(*options.key_lengths));
  }
}

/// `decode` from caches of [pages, heads, keys in a page, size]. Batch `b` has `key_lengths[b]` keys, which lie in the
/// pages `page_table[b]`, in order. Each size of page is compiled.
template <class Q, class K, class V, class Table, class Lengths, class Out>
void paged_decode(const Q& queries, const K& keys, const V& values, const Table& page_table, const Lengths& key_lengths,
                  Out&& output, const AttentionOptions& options = {}) {
  TILERY_DETAIL_GIVEN ((FloatArray<Q, 3> && AnyArray<K, 4> &&
                        (SameElements<Q, K> || (HoldsBytes<K> && !HoldsBytes<Q>)) && AnyArray<V, 4> &&
                        (FloatArray<V> || HoldsBytes<V>) && FloatOutput<Out, 3> && IntegerArray<Table, 2> &&
                        IntegerArray<Lengths, 1>),
                       "tl::ops::paged_decode takes the arrays of decode, and integers in a table of [batch, pages] "
                       "and lengths of [batch]") {
    const auto q = detail::input(queries);
    const auto k = detail::input(keys);
    const auto v = detail::input(values);
    const auto table = detail::input(page_table);
    const auto lengths = detail::input(key_lengths);
    const auto out = view(output);
    detail::require_shapes(detail::suit_decoding(q, k, v, out) && detail::share_axes(q, table, 1) &&
                               detail::share_axes(q, lengths, 1) && k.extent(2) > 0,
                           "paged_decode",
                           "they must be [B, H, D], [P, G, S, D], [P, G, S, E], [B, N], [B] and [B, H, E], where G "
                           "divides H and S is not 0",
                           q, k, v, table, lengths, out);
    detail::require_no_key_lengths(options, "paged_decode");
    detail::require_valid(options, "paged_decode", q, v);
    detail::decode_in_parts(q, k, v, out, options, std::tuple(lengths), table);
  }
}

}  // namespace tilery::ops
