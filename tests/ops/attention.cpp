// Attention's masks, caches and gradients, against one definition in `double`.

#include <algorithm>
#include <numeric>

#include <tilery/ops.hpp>

#include "tests/ops/reference.hpp"

namespace {

using test::fails;
using test::near;
using test::random_values;
using test::tensor;
using tl::ops::AttentionOptions;
using Doubles = std::vector<double>;
using Ints = std::vector<int>;

/// Sequences of [tokens, heads, size], whose four query heads share two of keys. Of sequence `i`'s keys, the first
/// `lengths[i]` exist, and the rest are NaN.
template <class T, class Cache = T>
struct Sequences {
  Sequences(Ints of_queries, Ints of_keys, int head_size, const AttentionOptions& given, Ints existing = {})
      : query_starts(std::move(of_queries)),
        key_starts(std::move(of_keys)),
        lengths(std::move(existing)),
        size(head_size),
        options(given) {
    for (std::size_t s = 0; s + 1 < key_starts.size(); ++s) {
      const int count = lengths.empty() ? key_starts[s + 1] - key_starts[s] : lengths[s];
      for (int row = 4 * query_starts[s]; row < 4 * query_starts[s + 1]; ++row)
        attend(row, key_starts[s], count, count - (query_starts[s + 1] - row / 4));
      for (auto* cache : {&k, &v})
        std::fill(cache->begin() + 2 * size * (key_starts[s] + count), cache->begin() + 2 * size * key_starts[s + 1],
                  NAN);
    }
  }

  void attend(int row, int first_key, int count, int place) {
    const double scale = options.scale > 0 ? options.scale : 1 / std::sqrt(size);
    const int at = row * size;
    const auto dot = [&](const double* a, const double* b) { return std::inner_product(a, a + size, b, 0.0); };
    std::vector<std::tuple<int, double, double>> seen;
    double total = 0;
    for (int j = 0; j < count; ++j) {
      if ((options.causal && j > place) || (options.window > 0 && std::abs(j - place) >= options.window)) continue;
      const int key = (2 * (first_key + j) + row % 4 / 2) * size;
      const double score = scale * dot(&wide[0][at], &wide[1][key]);
      const double squashed = options.soft_cap > 0 ? std::tanh(score / options.soft_cap) : 0;
      const double weight = std::exp(options.soft_cap > 0 ? options.soft_cap * squashed : score);
      seen.emplace_back(key, weight, scale * (1 - squashed * squashed));
      total += weight;
    }
    sums[row] = total;
    for (const auto& [key, weight, slope] : seen) {
      for (int d = 0; d < size; ++d) out[at + d] += weight / total * wide[2][key + d];
    }
    for (const auto& [key, weight, slope] : seen) {
      const double change = weight / total * slope * (dot(&wide[3][at], &wide[2][key]) - dot(&wide[3][at], &out[at]));
      for (int d = 0; d < size; ++d) {
        dq[at + d] += change * wide[1][key + d];
        dk[key + d] += change * wide[0][at + d];
        dv[key + d] += weight / total * wide[3][at + d];
      }
    }
  }

  template <class U>
  [[nodiscard]] tl::Tensor<U, 3> by_heads(const std::vector<U>& values, int heads) const {
    return tensor(values, {std::ssize(values) / heads / size, heads, size});
  }

  /// As [batch, heads, length, size], where the sequences have one length.
  [[nodiscard]] auto batched(auto& packed) const {
    return packed.reshape({key_starts.size() - 1, -1, packed.extent(1), size}).permute({0, 2, 1, 3});
  }

  Ints query_starts;
  Ints key_starts;
  Ints lengths;
  int size;
  AttentionOptions options;
  std::vector<T> q = random_values<T>(4 * size * query_starts.back(), 1);
  std::vector<Cache> k = random_values<Cache>(2 * size * key_starts.back(), 2);
  std::vector<Cache> v = random_values<Cache>(std::ssize(k), 3);
  std::vector<T> d_out = random_values<T>(std::ssize(q), 4);
  std::array<Doubles, 4> wide{
      {{q.begin(), q.end()}, {k.begin(), k.end()}, {v.begin(), v.end()}, {d_out.begin(), d_out.end()}}};
  Doubles out = Doubles(q.size());
  Doubles sums = Doubles(q.size() / size);
  Doubles dq = out;
  Doubles dk = Doubles(k.size());
  Doubles dv = dk;
};

template <class T>
void expect_gradients(const Sequences<T>& s, bool is_packed) {
  SCOPED_TRACE(testing::Message() << "size " << s.size << ", causal " << s.options.causal << ", window "
                                  << s.options.window);
  const auto q = s.by_heads(s.q, 4);
  const auto k = s.by_heads(s.k, 2);
  const auto v = s.by_heads(s.v, 2);
  const auto d_out = s.by_heads(s.d_out, 4);
  tl::Tensor<T, 3> out(q.extents());
  tl::Tensor<float, 2> logs({q.extent(0), 4});
  // Whatever is left unwritten shows.
  auto dq = s.by_heads(s.q, 4);
  auto dk = s.by_heads(s.k, 2);
  auto dv = s.by_heads(s.v, 2);
  if (is_packed) {
    const auto of_queries = tensor(s.query_starts);
    const auto of_keys = tensor(s.key_starts);
    tl::ops::packed_attention(q, k, v, of_queries, of_keys, out, logs, s.options);
    tl::ops::packed_attention_backward(d_out, q, k, v, of_queries, of_keys, out, logs, dq, dk, dv, s.options);
  } else {
    const auto lengths = tensor(s.lengths);
    AttentionOptions options = s.options;
    if (!s.lengths.empty()) options.key_lengths = lengths.view();
    const auto rows = logs.reshape({s.key_starts.size() - 1, -1, 4}).permute({0, 2, 1});
    tl::ops::attention(s.batched(q), s.batched(k), s.batched(v), s.batched(out), rows, options);
    tl::ops::attention_backward(s.batched(d_out), s.batched(q), s.batched(k), s.batched(v), s.batched(out), rows,
                                s.batched(dq), s.batched(dk), s.batched(dv), options);
  }
  const double tolerance = 10 * test::tolerance<T>;
  EXPECT_TRUE(near(tl::to_host(out), s.out, tolerance));
  std::vector<float> sums = tl::to_host(logs);
  for (float& x : sums) x = std::exp(x);
  EXPECT_TRUE(near(sums, s.sums, std::min(tolerance, 5e-3)));
  EXPECT_TRUE(near(tl::to_host(dq), s.dq, tolerance));
  EXPECT_TRUE(near(tl::to_host(dk), s.dk, tolerance));
  EXPECT_TRUE(near(tl::to_host(dv), s.dv, tolerance));
}

TEST(Attention, GradientsFollowEachMask) {
  using Halves = Sequences<tl::f16>;
  expect_gradients(Halves({0, 70}, {0, 150}, 128, {}), false);
  expect_gradients(Halves({0, 70}, {0, 128}, 32, {}), false);
  expect_gradients(Halves({0, 150}, {0, 140}, 40, {.causal = true}), false);
  expect_gradients(Halves({0, 140, 280}, {0, 160, 320}, 16, {.window = 30, .soft_cap = 2}, {150, 90}), false);
  expect_gradients(Sequences<float>({0, 40}, {0, 50}, 20, {.causal = true, .scale = 0.1, .window = 9, .soft_cap = 500}),
                   false);
}

TEST(Attention, PackedSequencesHaveAnyLengths) {
  expect_gradients(Sequences<tl::f16>({0, 1, 1, 141, 146, 160}, {0, 70, 73, 213, 213, 220}, 32, {.causal = true}),
                   true);
  expect_gradients(Sequences<tl::f16>({0, 290, 300}, {0, 290, 300}, 16, {.window = 20, .soft_cap = 3}), true);
}

template <class Cache>
void expect_decoded(int page, const AttentionOptions& given) {
  SCOPED_TRACE(testing::Message() << "page " << page << ", window " << given.window);
  constexpr int room = 576;
  const Sequences<tl::f16, Cache> s({0, 1, 2, 3}, {0, room, 2 * room, 3 * room}, 32, given, {room - 5, 0, 70});
  const auto q = s.by_heads(s.q, 4);
  const auto lengths = tensor(s.lengths);
  tl::Tensor<tl::f16, 3> out(q.extents());
  if (page == 0) {
    const auto k = s.by_heads(s.k, 2);
    const auto v = s.by_heads(s.v, 2);
    AttentionOptions options = given;
    options.key_lengths = lengths.view();
    tl::ops::decode(q, s.batched(k), s.batched(v), out, options);
  } else {
    const int pages = 3 * room / page;
    const auto reversed = [&](const std::vector<Cache>& x) {
      std::vector<Cache> result;
      for (auto end = x.end(); end != x.begin(); end -= 64 * page) result.insert(result.end(), end - 64 * page, end);
      return tensor(result, {pages, page, 2, 32});
    };
    const auto k = reversed(s.k);
    const auto v = reversed(s.v);
    tl::ops::paged_decode(q, k.permute({0, 2, 1, 3}), v.permute({0, 2, 1, 3}),
                          tensor(test::sequence<int>(pages, pages - 1, -1), {3, pages / 3}), lengths, out, given);
  }
  EXPECT_TRUE(near(tl::to_host(out), s.out, 10 * test::tolerance<tl::f16>));
}

TEST(Decode, TakesPagesAndCachesOfBytes) {
  expect_decoded<tl::f16>(16, {});
  expect_decoded<tl::f16>(3, {.window = 100, .soft_cap = 2});
  expect_decoded<tl::f8e4m3>(192, {.scale = 0.1});
  expect_decoded<tl::f8e4m3>(0, {.window = 300});
}

TEST(Attention, NamesWhatIsWrong) {
  tl::Tensor<tl::f16, 3> x({10, 4, 16});
  tl::Tensor<float, 2> logs({10, 4});
  const auto run = [&](const Ints& of_queries, const Ints& of_keys, const AttentionOptions& options) {
    const auto queries = tensor(of_queries);
    const auto keys = tensor(of_keys);
    tl::ops::packed_attention(x, x, x, queries, keys, x, logs, options);
    tl::synchronize();
  };
  EXPECT_TRUE(fails([&] { run({0, 10}, {0, 5, 10}, {}); }, {"packed_attention", "[2], [3]", "[N + 1]"}));
  EXPECT_TRUE(fails([&] { run({0, 10}, {0, 10}, {.window = -1}); }, {"window", "0 for none"}));
  EXPECT_TRUE(fails([&] { run({0, 10}, {0, 10}, {.soft_cap = NAN}); }, {"soft cap", "0 for none"}));
  EXPECT_TRUE(fails([&] { run({0, 7, 3}, {0, 5, 10}, {}); }, {"must not fall", "running sums"}));
  EXPECT_TRUE(fails([&] { run({0, 10}, {0, 11}, {}); }, {"outside the rows"}));
}

}  // namespace
